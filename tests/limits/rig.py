"""A personal pool with its CE and portal, under a cap on memory, and the clients that knock at its doors."""

import os
import pwd
import resource
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import yaml
from lab.gridca import new_authority
from tests.ce.conftest import grid_accounts, start_grid_site
from tests.ce.grid import GridUser
from tests.support import portal
from tests.support.accounts import as_account
from tests.support.relay import Relay
from tests.support.waiting import until

from roost.client.api import Client
from roost.model.units import GIB
from roost.wire.unix import connect_unix

#: For each command, and for each daemon.
MEMORY, SECONDS = 2 * GIB, 60
DAEMONS = ("head", "agent", "worker", "ce", "portal")
#: More than a daemon has once a crowd has gone.
_DESCRIPTORS = 300


class Attempt(NamedTuple):
    """`memory` is the command's peak, and `cpu` its seconds."""

    answer: str
    seconds: float
    memory: int = 0
    cpu: float = 0


class Rig:
    def __init__(self, pool, authority, relay, user, other):
        self.pool, self.authority, self.relay = pool, authority, relay
        self.user, self.other, self.root = user, other, pwd.getpwuid(0)

    def file(self, name, text):
        (self.pool.cwd / name).write_text(text)
        return name

    def command(self, tool, *arguments, env=()):
        """Run as the user, from a cold start. A command that succeeds has given no answer."""
        limited = ["prlimit", f"--data={MEMORY}", "timeout", str(SECONDS), self.pool.command.with_name(tool)]
        environment = {
            "PATH": "/usr/bin:/bin",
            "ROOST_SOCKET": self.pool.socket,
            "ROOST_COLD": "1",
            "HOME": self.pool.cwd,
        }
        peak = self.pool.cwd / "peak"
        began = time.monotonic()
        done = subprocess.run(
            [
                "/usr/bin/time",
                "--quiet",
                "--format=%M %U %S",
                f"--output={peak}",
                *limited,
                *map(str, arguments),
            ],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=self.pool.cwd,
            env=environment | dict(env),
            check=False,
            **as_account(self.user),
        )
        seconds, said = time.monotonic() - began, (done.stderr or done.stdout).decode(errors="replace")
        memory, *cpu = peak.read_text().split()
        return Attempt(said if done.returncode else "", seconds, int(memory) << 10, sum(map(float, cpu)))

    def submit_file(self, text):
        return self.command("condor_submit", self.file("job.sub", f"executable = /bin/true\n{text}\n"))

    def script(self, *directives):
        return self.command(
            "qsub", self.file("job.sh", "".join(f"#PBS {line}\n" for line in directives) + "true\n")
        )

    def dag(self, text):
        self.file("node.sub", "executable = /bin/true\nqueue\n")
        return self.command("condor_submit_dag", "-force", self.file("job.dag", text))

    def jdl(self, text):
        return self.command("roost", "submit", self.file("job.jdl", text))

    def glite(self, tool, *arguments):
        return self.command(f"glite-{tool}", *arguments, env={"X509_USER_PROXY": self._proxy})

    def glite_says(self, tool, *arguments):
        environment = {"X509_USER_PROXY": self._proxy, "HOME": self.pool.cwd}
        return self.pool.tool(f"glite-{tool}", *arguments, user=self.user, env=environment).stdout

    @cached_property
    def _proxy(self):
        path = self.pool.cwd / "proxy"
        path.write_bytes(self.alice.credential.proxy().file.read_bytes())
        path.chmod(0o600)
        os.chown(path, self.user.pw_uid, -1)
        return str(path)

    @cached_property
    def held(self):
        """A job of the user's."""
        return self.pool.submit("true", "--hold", user=self.user)

    @cached_property
    def alice(self):
        return self.grid_user("user alice")

    def grid_user(self, name):
        return GridUser(self.pool, self.authority.user(name))

    @cached_property
    def api(self):
        return portal.token(self.pool, user=self.user)

    @cached_property
    def ports(self):
        ports = {name: self._config(name)["port"] for name in ("head", "agent")}
        return ports | {"ce": self.pool.ce_port, "portal": urlsplit(self.api.url).port}

    def _config(self, name):
        return yaml.safe_load((self.pool.folder / f"config/{name}.yml").read_text())

    def dial(self, door):
        return socket.create_connection(("127.0.0.1", self.ports[door]), SECONDS)

    def dial_as_worker(self, door):
        keys, tls = self._config("worker")["credentials"], ssl.create_default_context()
        tls.check_hostname = False
        tls.load_verify_locations(keys["ca"])
        tls.load_cert_chain(keys["certificate"], keys["key"])
        return tls.wrap_socket(self.dial(door))

    def connect(self):
        """To the agent's socket, as the user."""
        with acting_as(self.user):
            return connect_unix(self.pool.socket)

    def client(self, account):
        client = Client(self.pool.socket)
        with acting_as(account):
            client.totals()
        return client

    def daemons(self):
        return [pid for name in DAEMONS for pid in self.pool.processes(f"roost.{name}\0")]

    def logged(self, daemon, about):
        """The daemon's latest line that has those words."""
        lines = (self.pool.folder / f"logs/{daemon}.log").read_text().splitlines()
        return next((line for line in reversed(lines) if about in line), "")

    def settle(self):
        """Until the daemons have seen a crowd's connections close, they would count against the next attempt."""
        folders = [f"/proc/{pid}/fd" for pid in self.daemons()]
        until(lambda: all(len(os.listdir(one)) < _DESCRIPTORS for one in folders), "the crowd to be let go")


@contextmanager
def acting_as(account):
    os.seteuid(account.pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)


def timed(work):
    """`work` returns the refusal."""
    began = time.monotonic()
    return Attempt(work(), time.monotonic() - began)


@contextmanager
def rig(make_pool, folder, user, other, *, mails=False, **variables):
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    with ExitStack() as stack:
        authority = new_authority(Path(folder))
        if relay := mails and stack.enter_context(Relay()):
            variables["roost_mail"] = relay.settings | {"gather_time": "0s"}
        pool = start_grid_site(
            make_pool, authority, stack.enter_context(grid_accounts(f"roost-l{os.getpid()}-")), **variables
        )
        made = Rig(pool, authority, relay, user, other)
        assert made.api.get("/api/v1/jobs").status == 200  # This starts the portal.
        for pid in made.daemons():
            resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
        yield made
