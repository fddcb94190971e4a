import shutil

import pytest
import yaml
from lab import containers


@pytest.fixture(scope="session")
def first_rollout(cluster):
    """One worker is down while it runs."""
    containers.stop(cluster.lab, "roost-w2")
    try:
        rollout = cluster.roll_out("--timeout=2")
    finally:
        containers.start(cluster.lab, "roost-w2")
    assert "failed=1" not in rollout.stdout, rollout.stdout
    return rollout


@pytest.fixture
def site(first_rollout, site):
    return site


@pytest.fixture
def edited(cluster, tmp_path):
    """Returns a copy of the inventory, with these groups added and these hosts' variables."""

    def edit(groups=None, **by_host):
        inventory = shutil.copytree(cluster.inventory, tmp_path / "inventory", dirs_exist_ok=True)
        (inventory / "more.yml").write_text(yaml.safe_dump(groups or {"all": {}}))
        (inventory / "host_vars").mkdir(exist_ok=True)
        for host, variables in by_host.items():
            (inventory / f"host_vars/roost-{host}.yml").write_text(yaml.safe_dump(variables))
        return inventory

    return edit
