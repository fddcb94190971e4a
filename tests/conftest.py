import itertools
import os
import shutil
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from tests.support.accounts import require_root, temporary_account
from tests.support.install import public_install
from tests.support.pool import Pool
from tests.support.postgres import Postgres, server
from tests.support.waiting import until


def pytest_configure():
    """Under nohup or a shell's `&` these are ignored, and so they would be in every command under test."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def open_folder(parent):
    """A new folder that every account can write to."""
    folder = Path(tempfile.mkdtemp(prefix="roost-test-", dir=parent))
    folder.chmod(0o777)
    try:
        yield folder
    finally:
        # A job's log may still be written to after its end.
        until(lambda: shutil.rmtree(folder, ignore_errors=True) or not folder.exists(), f"{folder} to go")


@pytest.fixture(scope="session")
def roost_command():
    os.umask(0o022)
    with open_folder("/tmp") as folder:
        yield public_install(folder)


@pytest.fixture(scope="session")
def user1():
    with temporary_account(f"roost-a{os.getpid()}") as account:
        yield account


@pytest.fixture(scope="session")
def user2():
    with temporary_account(f"roost-b{os.getpid()}") as account:
        yield account


@pytest.fixture
def private():
    """A folder that no worker shares, so that files in it are transferred."""
    with open_folder("/tmp") as folder:
        yield folder


@pytest.fixture
def shared():
    """A folder that a pool's jobs use in place."""
    require_root()
    with open_folder("/var/lib") as folder:
        yield folder


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def pools_postgres():
    """With ROOST_TEST_STORE=postgresql, every pool has its stores on this server, which no test stops."""
    if os.environ.get("ROOST_TEST_STORE") != "postgresql":
        yield None
        return
    with Postgres() as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def make_home(request, tmp_path_factory):
    """make_home() is an empty place for a head's stores. A test that uses it runs on each kind."""
    if request.param == "sqlite":
        return lambda: tmp_path_factory.mktemp("home")
    postgres = request.getfixturevalue("postgres")
    return lambda: server(postgres.unused())


@pytest.fixture
def home(make_home):
    return make_home()


@pytest.fixture
def chosen_home(tmp_path, pools_postgres):
    """Of the kind that the pools have."""
    return server(pools_postgres.unused()) if pools_postgres else tmp_path


@contextmanager
def pools(command, postgres=None):
    require_root()
    numbers, databases = itertools.count(), {}
    with ExitStack() as stack:
        parent = stack.enter_context(open_folder("/tmp"))

        def make(variables=None, *options, owner=None, folder=None):
            pool = Pool(command, folder or parent / f"pool{next(numbers)}", owner)
            pool.cwd = stack.enter_context(open_folder("/tmp"))
            if postgres and pool.folder not in databases:
                databases[pool.folder] = postgres.database()
            pool.database = databases.get(pool.folder)
            pool.greeting = pool.start(variables or {}, *options).stdout
            stack.callback(pool.stop)
            return pool

        yield make


@pytest.fixture
def make_pool(roost_command, pools_postgres):
    """make_pool(variables, *options, owner=None) starts a pool for this test alone; root's by default."""
    with pools(roost_command, pools_postgres) as make:
        yield make


@pytest.fixture(scope="module")
def make_module_pool(roost_command, pools_postgres):
    with pools(roost_command, pools_postgres) as make:
        yield make


@pytest.fixture(scope="session")
def _common_pool(roost_command, pools_postgres):
    with pools(roost_command, pools_postgres) as make:
        yield make(
            {"roost_max_processes": 100, "roost_properties": {"site": "test"}}, "--cpus=4", "--memory=4GB"
        )


@pytest.fixture
def pool(_common_pool, private):
    """Root's pool of four CPUs, which tests take turns on, with commands run in a new folder under /tmp."""
    with _common_pool.turn(private) as pool:
        yield pool
