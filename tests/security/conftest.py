import shutil
import tempfile
from pathlib import Path

import pytest
from tests.support.pool import Pool

from roost.isolation import keyrings

VARIABLES = {
    "roost_min_uid": 1000,
    "roost_ulimits": {"nofile": 512},
    "roost_queues": {"open": {"default": True}, "closed": {"users": ["someone-else"]}},
    "roost_groups": {"all": {"everyone": True}, "theirs": {"users": ["someone-else"]}},
}


@pytest.fixture(scope="session")
def _guarded_pool(roost_command):
    """Outside /tmp, so that jobs see its folder. Like a unit, it has a session keyring and variables of its own."""
    parent = Path(tempfile.mkdtemp(prefix="roost-test-", dir="/var/lib"))
    parent.chmod(0o755)
    pool = Pool(roost_command, parent / "pool")
    try:
        how = {"env": {"OF_THE_DAEMONS": "hush"}, "preexec_fn": keyrings.begin_session}
        pool.start(VARIABLES, "--cpus=4", "--memory=4GB", **how)
        yield pool
    finally:
        pool.stop()
        shutil.rmtree(parent)


@pytest.fixture
def site(_guarded_pool, private):
    with _guarded_pool.turn(private) as pool:
        yield pool
