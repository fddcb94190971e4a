"""The desk of an operator with two heads: faults to cause, and witnesses that do not take a head's word."""

import json
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

import yaml
from lab import containers
from lab.shell import wait_for
from operations.operating import Desk

HEAD, HEAD2, DB, CE, W1 = "roost-head", "roost-head2", "roost-db", "roost-ce", "roost-w1"
HEADS = (HEAD, HEAD2)
_STREAM = """
printf '#!/bin/sh\\necho "$ROOST_JOB_ID" >>ran\\n' >job
until [ -e enough ]; do
    asked=$(date +%s.%N)
    id=$(roost submit job 2>>refused) && echo "$asked $(date +%s.%N) $id" >>receipts
    sleep 0.2
done
touch over
"""
#: Every commit of a head's updates that table. The database's own log then says who made it, and when.
_WITNESS = """
CREATE FUNCTION public.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    RAISE LOG 'commit % % %', NEW.term, host(inet_client_addr()), extract(epoch FROM clock_timestamp());
    RETURN NEW;
END $$;
CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE ON roost_heads.commits
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.note();
"""


@dataclass
class Reign:
    """Commits that follow each other, from one address in one term."""

    term: int
    address: str
    first: float


@dataclass
class Receipt:
    asked: float
    answered: float
    id: str


class Stream:
    """A user who keeps submitting from one host."""

    def __init__(self, site, host):
        self._shell = site.on(host, "user1")
        self.folder = site.folder()
        self.folder.write("stream", _STREAM)
        self._shell.check_output(f"cd {self.folder.path} && setsid -f sh stream </dev/null >/dev/null 2>&1")
        self._files = site.lab.folder / self.folder.path.lstrip("/")

    def receipts(self):
        path = self._files / "receipts"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [Receipt(float(asked), float(answered), id) for asked, answered, id in map(str.split, lines)]

    def first_after(self, moment):
        return wait_for(
            lambda: next((receipt for receipt in self.receipts() if receipt.asked > moment), None),
            "a submission",
        )

    def finish(self):
        """Returns the ids that it was given, the jobs that ran, and its complaints."""
        (self._files / "enough").touch()
        wait_for((self._files / "over").exists, "the stream to end")
        ids = [receipt.id for receipt in self.receipts()]
        self.folder.output(f"roost wait --timeout 200 {' '.join(ids)}")
        return ids, (self._files / "ran").read_text().split(), (self._files / "refused").read_text()


class Pair(Desk):
    def set_groups(self, **hosts):
        groups = yaml.safe_load((self.inventory / "hosts.yml").read_text())
        groups |= {f"roost_{group}": {"hosts": dict.fromkeys(names)} for group, names in hosts.items()}
        (self.inventory / "hosts.yml").write_text(yaml.safe_dump(groups, sort_keys=False))

    def address(self, host):
        return containers.address(self.site.lab, host)

    def sql(self, text):
        return self.site.on(DB).check_output("cd / && runuser -u postgres -- psql -XAtq roost -c %s", text)

    def leader(self):
        """Once the other stands by."""

        def settled():
            status = json.loads(self.site.on(HEAD).check_output("roost store status --json"))
            return len(status["standbys"]) == 1 and status["leader"]

        return wait_for(settled, "a leader and a standby")

    def await_attendance(self):
        """Until the three daemons' links of the other hosts have reached both heads."""
        links = f"ss -Htn state established 'sport = :7460 and ( dst {self.address(CE)} or dst {self.address(W1)} )'"
        wait_for(
            lambda: all(len(self.site.on(head).check_output(links).splitlines()) >= 3 for head in HEADS),
            "the nodes to reach both heads",
        )

    @contextmanager
    def witnessed(self):
        """Yields a function that lists the reigns so far."""
        since = time.time()

        def reigns():
            log = f"journalctl --sync; journalctl -u roost-database -o cat --since @{since} | grep 'LOG:  commit '"
            commits = [line.split()[-3:] for line in self.site.on(DB).check_output(log).splitlines()]
            commits.sort(key=lambda commit: float(commit[2]))
            runs = groupby(commits, lambda commit: commit[:2])
            return [Reign(int(term), address, float(next(run)[2])) for (term, address), run in runs]

        self.sql(_WITNESS)
        try:
            yield reigns
        finally:
            self.sql("DROP FUNCTION public.note CASCADE")

    @contextmanager
    def cut(self, host, *, incoming=None, outgoing=None):
        """Drops its packets from and to those hosts, in its own network namespace."""
        chains = [
            f"chain {hook} {{ type filter hook {hook} priority 0; "
            f"ip {side} {{ {', '.join(map(self.address, peers))} }} drop; }};"
            for hook, side, peers in (("input", "saddr", incoming), ("output", "daddr", outgoing))
            if peers
        ]
        containers.in_network(self.site.lab, host, "nft", f"table ip cut {{ {' '.join(chains)} }}")
        try:
            yield
        finally:
            containers.in_network(self.site.lab, host, "nft", "delete table ip cut")

    @contextmanager
    def signalled(self, host, signal):
        """systemd would have a killed head back before the standby had its turn, so it is told not to."""
        node, folder = self.site.on(host), "/run/systemd/system/roost-head.service.d"
        node.check_output(f"mkdir {folder} && printf '[Service]\\nRestart=no\\n' >{folder}/dead.conf")
        node.check_output("systemctl daemon-reload")
        try:
            yield lambda: node.check_output(f"systemctl kill --kill-whom=main -s {signal} roost-head")
        finally:
            node.check_output(f"rm -r {folder} && systemctl daemon-reload")
            node.check_output("systemctl kill -s CONT roost-head; systemctl start roost-head")
