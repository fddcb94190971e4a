"""Two real heads on one PostgreSQL, for a personal pool's agent and worker. Every way has a gate."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import yaml
from tests.support.gate import Gate
from tests.support.waiting import until

from roost.pool.setup import free_ports
from roost.wire import pki


class Head:
    def __init__(self, pool, name, database, stack):
        self.name, self.folder, self.process = name, pool.folder / name, None
        self.port = next(free_ports([]))
        self.to_database = stack.enter_context(Gate(database["port"]))
        self.from_nodes = stack.enter_context(Gate(self.port))
        self.endpoint = {"name": name, "address": "127.0.0.1", "port": self.from_nodes.port}
        self.folder.mkdir()
        ca_key, ca = ((pool.folder / "keys" / file).read_bytes() for file in ("ca.key", "ca.pem"))
        (self.folder / "key").write_bytes(key := pki.new_key())
        (self.folder / "certificate").write_bytes(
            pki.sign(ca_key, ca, pki.public_key(key), name, ("head",), ())
        )
        config = yaml.safe_load((pool.folder / "config/head.yml").read_text())
        config |= {"name": name, "state_dir": str(self.folder), "port": self.port}
        config["database"] = database | {"port": self.to_database.port}
        config["credentials"] |= {file: str(self.folder / file) for file in ("key", "certificate")}
        for member in config["members"].values():
            member["kinds"].remove("head")
        config["members"] |= {one: {"kinds": ["head"]} for one in ("east", "west")}
        self.config = self.folder / "config"
        self.config.write_text(yaml.safe_dump(config))
        stack.callback(self.kill)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "roost.head", self.config], stderr=log, start_new_session=True
            )

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def terms(self):
        return [int(term) for term in re.findall(r"taking the lead, in term (\d+)", self.log())]


class Pair:
    def __init__(self, pool, heads):
        self.pool, self.heads = pool, heads

    def status(self):
        return json.loads(self.pool.roost("status", "--json", check=False).stdout or "{}")

    def settled(self):
        """The leader and the standby, once there are both and the worker has joined."""
        found = until(
            lambda: (now := self.status()).get("standbys") and now["workers_up"] and now, "both heads", 60
        )
        return self.heads[found["leader"]], self.heads[found["standbys"][0]]


@contextmanager
def two_heads(pool, database):
    """The pool's own head stays, and no node knows of it."""
    with ExitStack() as stack:
        heads = {name: Head(pool, name, database, stack) for name in ("east", "west")}
        for head in heads.values():
            head.start()
        for daemon in ("agent", "worker"):
            path = pool.folder / f"config/{daemon}.yml"
            wiring = {"head": heads["east"].endpoint, "standby": heads["west"].endpoint}
            path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | wiring))
            pool.kill(daemon)
        stack.callback(lambda: [print(f"{name}:\n{head.log()}") for name, head in heads.items()])
        yield Pair(pool, heads)
