import os
import pwd
import socket
from contextlib import ExitStack, contextmanager

import pytest
from lab.gridca import new_authority
from tests.ce.grid import GridUser
from tests.support.accounts import temporary_account

POOL, ACCOUNTS = f"roost-g{os.getpid()}-", 2


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return new_authority(tmp_path_factory.mktemp("grid"))


@contextmanager
def grid_accounts(pool=POOL):
    taken = {account.pw_uid for account in pwd.getpwall()}
    # Above those that useradd hands out, since other tests are making accounts meanwhile.
    candidates = range(60600 + os.getpid() % 250 * ACCOUNTS, 61180, ACCOUNTS)
    first = next(uid for uid in candidates if taken.isdisjoint(range(uid, uid + ACCOUNTS)))
    with ExitStack() as stack:
        yield [
            stack.enter_context(temporary_account(f"{pool}{n + 1:03}", f"--uid={first + n}"))
            for n in range(ACCOUNTS)
        ]


def start_grid_site(make, authority, pool_accounts, cpus=4, **variables):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    trusted = authority.file.with_name("trusted.pem")
    trusted.write_bytes(authority.pem())
    name = pool_accounts[0].pw_name.removesuffix("001")
    defaults = {
        "roost_ce_port": port,
        "roost_ce_trusted_cas": [str(trusted)],
        "roost_ce_rules": [{"subject": "/DC=test/O=Grid/CN=user [a-z]+", "pool": name}],
        "roost_pool_accounts": {name: {"count": ACCOUNTS, "first_uid": pool_accounts[0].pw_uid}},
        "roost_ce_max_upload": "4MB",
        "roost_default_disk": "100MB",
    }
    pool = make(defaults | variables, f"--cpus={cpus}", "--memory=2GB")
    pool.ce_port, pool.sessions = port, pool.folder / "ce/sessions"
    return pool


@pytest.fixture(scope="session")
def pool_accounts():
    with grid_accounts() as accounts:
        yield accounts


@pytest.fixture(scope="session")
def start_site(authority, pool_accounts):
    """start_site(make_pool, **variables) is a pool whose CE maps /DC=test/O=Grid/CN=user... to two accounts."""

    return lambda make, **variables: start_grid_site(make, authority, pool_accounts, **variables)


@pytest.fixture(scope="module")
def site(start_site, make_module_pool):
    return start_site(make_module_pool)


@pytest.fixture(scope="module")
def alice(site, authority):
    return GridUser(site, authority.user("user alice"))


@pytest.fixture(scope="module")
def bob(site, authority):
    return GridUser(site, authority.user("user bob"))
