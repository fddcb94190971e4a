import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("cluster")

from cluster import Cluster  # noqa: E402


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    inventory = Path(os.environ["MOLECULE_SCENARIO_DIRECTORY"], "inventory")
    return Cluster(inventory, tmp_path_factory.mktemp("modules"))


@pytest.fixture
def site(cluster):
    """The cluster. No job of one test is left for the next."""
    yield cluster
    cluster.cancel_all()


def pytest_runtest_logreport(report):
    """`make test` ends with this list, since Molecule's own output buries a failure."""
    if report.failed and (path := os.environ.get("ROOST_FAILURES")):
        scenario, cause = os.environ["MOLECULE_SCENARIO_NAME"], getattr(report.longrepr, "reprcrash", "")
        with open(path, "a") as failures:
            print(f"{scenario}: {report.nodeid}\n{str(cause)[:600]}", file=failures)
