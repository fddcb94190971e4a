"""The hosts of a simulated site, and what systemd does for their daemons."""

import os

from tests.simulation import database
from tests.simulation.world import Host, Process

from roost.agent import server as agent
from roost.config.base import PREFIX
from roost.config.daemons import AgentConfig, HeadConfig, WorkerConfig
from roost.config.parse import convert
from roost.config.settings import Mechanism
from roost.config.sites import HEAD_PORT
from roost.head import server as head
from roost.store import queue
from roost.worker import server as worker

LEASE_SECONDS = 10
WORKERS = {"w1": 2, "w2": 2, "w3": 4}
SUBMIT_HOSTS = ("s1", "s2")
_POLICY = {
    "lease": f"{LEASE_SECONDS}s",
    "black_hole_rest": "30s",
    "half_life": "10000d",
    "default_memory": "512MB",
    "default_disk": "8GB",
    "groups": {"all": {"everyone": True}},
    "queues": {
        "normal": {"default": True},
        "spare": {"priority": -1, "when_preempted": "suspend", "routed": False},
        "urgent": {"priority": 1, "preempts": ["normal", "spare"], "routed": False},
    },
}
_DAEMONS = {
    "head": (head.serve, HeadConfig),
    "agent": (agent.serve, AgentConfig),
    "worker": (worker.serve, WorkerConfig),
}


class Site:
    def __init__(self, world, folder, disk):
        self.world, self.folder, self.shared = world, folder, f"{folder}/shared"
        self.heads = ("h1", "h2") if world.seed % 3 == 2 else ("h1",)
        self.database = database.Database(world, folder, disk) if len(self.heads) > 1 else None
        self.store = f"{folder}/{database.HOST if self.database else 'h1'}/{queue.FILE}"
        self.roles = dict.fromkeys(self.heads, "head") | dict.fromkeys(SUBMIT_HOSTS, "agent")
        self.roles |= dict.fromkeys(WORKERS, "worker")
        self.daemons = {}
        os.mkdir(self.shared)
        for name, role in self.roles.items():
            Host(world, name, (role,))
            os.makedirs(f"{folder}/{name}/home")

    def start(self, name):
        host, role = self.world.hosts[name], self.roles[name]
        if host.is_up and not (name in self.daemons and self.daemons[name].is_alive):
            serve, schema = _DAEMONS[role]
            process = self.daemons[name] = Process(host, role)
            self.world.note(f"{process} starts")
            config = self._config(name, role)
            config["settings"] = {PREFIX + key: value for key, value in config["settings"].items()}
            process.start(serve(convert(config, schema)))

    def kill(self, name, seconds):
        """It starts again after that long."""
        self.daemons[name].end()
        self.world.after(seconds, self.start, name)

    def records(self, name):
        folder = f"{self.folder}/{name}/attempts"
        return [f"{folder}/{file}" for file in os.listdir(folder)] if os.path.isdir(folder) else []

    def _config(self, name, role):
        config = {
            "name": name,
            "state_dir": f"{self.folder}/{name}",
            "credentials": dict.fromkeys(("key", "certificate", "ca"), "/unused"),
        }
        if role == "head":
            members = {name: {"kinds": [role], "operators": True} for name, role in self.roles.items()}
            server = {"hosts": [database.HOST], "tls": "disable"} if self.database else None
            return config | {"members": members, "database": server, "settings": _POLICY}
        for key, host in zip(("head", "standby"), self.heads, strict=False):
            config[key] = {"name": host, "address": host, "port": HEAD_PORT}
        settings = {"shared_paths": [self.shared]}
        if role == "agent":
            return config | {"socket": f"{self.folder}/{name}/agent.sock", "settings": settings}
        size = {"cpus": WORKERS[name], "memory": "8GB", "disk": "200GB", "gpus": []}
        return config | {"settings": settings | size | {"waive_isolation": list(Mechanism.__args__)}}
