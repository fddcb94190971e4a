"""The example inventories. Their hosts do not exist, and nothing here connects to them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from tests.ansible.checkout import CHECKOUT

EXAMPLES = {path.parent for path in CHECKOUT.glob("inventories/**/hosts.yml")} - {
    CHECKOUT / "inventories/lab"
}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted(EXAMPLES), ids=lambda path: path.name)
def test_an_example_has_no_mistake_and_leads_nowhere(example, cache):
    command = [Path(sys.executable).with_name("ansible-playbook"), "-v", "-i", example]
    command += [
        "-e",
        f"roost_cache_dir={cache} ansible_ssh_executable=/bin/false",
        "playbooks/parts/inventory.yml",
    ]
    environment = os.environ | {"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "has no effect" not in done.stderr
    nodes = json.loads(done.stdout.partition(" => ")[2].splitlines()[0])["nodes"]
    assert any("worker" in node["daemons"] for node in nodes.values())
    assert all(
        name.endswith(".example.org") for host, node in nodes.items() for name in (host, node["address"])
    )
