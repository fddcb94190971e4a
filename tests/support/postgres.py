"""A real PostgreSQL server on loopback, from lab/unpack-postgresql.sh, with its data in a temporary folder."""

import gc
import itertools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
import psycopg
from tests.support.accounts import as_account
from tests.support.waiting import until

from roost.config.database import Database
from roost.pool.setup import free_ports
from roost.store.postgres import Server

_PROGRAMS = Path("/var/cache/roost-lab/postgresql/bin")
#: Roost must not depend on a server's defaults, so these are against it.
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "shared_buffers": "32MB",
    "synchronous_commit": "off",
    "default_transaction_isolation": "serializable",
}


class Postgres:
    def __init__(self):
        assert _PROGRAMS.exists(), "run lab/unpack-postgresql.sh, as `make test-slow` does"
        self.folder = Path(tempfile.mkdtemp(prefix="roost-test-postgres-", dir="/tmp"))
        self.port, self._password = next(free_ports([])), secrets.token_hex(16)
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._process, self._numbers, self._lent = None, itertools.count(), []

    def __enter__(self):
        (password := self.folder / "password").write_text(self._password)
        password.chmod(0o644)
        self.folder.chmod(0o711)
        (self.folder / "data").mkdir(0o700)
        if self._account:
            os.chown(self.folder / "data", self._account.pw_uid, self._account.pw_gid)
        # The collation is not that of bytes, as on most servers.
        options = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        options += ["--username=admin", "--auth=scram-sha-256", f"--pwfile={password}", "--no-sync"]
        assert self._run("initdb", *options).wait() == 0, self.log()
        self.start()
        self.sql(f"CREATE ROLE roost LOGIN PASSWORD '{self._password}'")
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def start(self, **settings):
        options = [f"--{name}={value}" for name, value in (_SETTINGS | settings).items()]
        self._process = self._run("postgres", f"--port={self.port}", *options)
        until(self._answers, "PostgreSQL to start")

    def stop(self, number=signal.SIGINT):
        """SIGQUIT is as a crash: nothing more is written."""
        self._process.send_signal(number)
        self._process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def connect(self, name="postgres"):
        """As the superuser."""
        where = {"host": "127.0.0.1", "port": self.port, "sslmode": "disable", "gssencmode": "disable"}
        return psycopg.connect(**where, dbname=name, user="admin", password=self._password, autocommit=True)

    def sql(self, statement, name="postgres"):
        with self.connect(name) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def database(self, options=""):
        """A new, empty one, as a head's configuration names it."""
        self.sql(f"CREATE DATABASE {(name := f'site{next(self._numbers)}')} OWNER roost {options}")
        where = {"hosts": ["127.0.0.1"], "port": self.port, "tls": "disable"}
        return where | {"name": name, "password_file": str(self.folder / "password")}

    def unused(self):
        """As `database`, and much quicker: an earlier one that nothing is connected to, or else a new one."""
        gc.collect()
        busy = {name for (name,) in self.sql("SELECT datname FROM pg_stat_activity")}
        database = next((one for one in self._lent if one["name"] not in busy), None)
        if not database:
            self._lent.append(database := self.database())
        with self.connect(database["name"]) as connection:
            for (schema,) in connection.execute("SELECT nspname FROM pg_namespace WHERE nspname ~ '^roost_'"):
                connection.execute(f"DROP SCHEMA {schema} CASCADE")
        return database

    def _run(self, program, *options):
        with (self.folder / "log").open("a") as log:
            command = [(_PROGRAMS / program).resolve(), "-D", self.folder / "data", *options]
            return subprocess.Popen(
                command, cwd="/", env={}, stdout=log, stderr=log, **as_account(self._account)
            )

    def _answers(self):
        assert self._process.poll() is None, self.log()
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")


def server(database, **changes):
    return Server(msgspec.convert(database | changes, Database))
