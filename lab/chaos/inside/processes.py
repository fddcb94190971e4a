"""Runs on a node, and tells its processes apart.

processes.py KIND SEED           kills one of that kind
processes.py KIND SEED SECONDS   stops one for that long
processes.py strays              lists those that an idle site should not have
"""

import os
import random
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_DAEMONS = {
    "roost.head": "head",
    "roost.agent": "agent",
    "roost.worker": "worker",
    "roost.ce": "ce",
    "roost.portal": "portal",
    "roost.isolation.keeper": "keeper",
}
_FORKED = {"roost.isolation.init": "init", "roost.transfer.helper": "helper"}
#: Most helpers live for milliseconds.
_SEARCH_SECONDS = 5


def pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def command(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/cmdline").read_text().split("\0")


def kind(pid: int) -> str:
    """Empty for a process that is not the site's, or has gone."""
    with suppress(OSError):
        words = command(pid)
        module = words[3] if words[2:3] == ["-m"] else ""
        if module in _FORKED:
            parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
            if (above := kind(parent)) == "init":  # A job's program, on its way to being executed.
                return ""
            return "fork-server" if above in _DAEMONS.values() else _FORKED[module]
        if os.path.basename(words[0]).startswith("postgres"):
            return "database"
        if module == "roost.cli.condor.dagman":
            return "dagman"
        return _DAEMONS.get(module, "")
    return ""


def strike(wanted: str, chance: random.Random, seconds: float | None) -> None:
    """Prints the id of the process, if one was found."""
    deadline, seen = time.monotonic() + _SEARCH_SECONDS, set[int]()
    while time.monotonic() < deadline:
        new = [pid for pid in pids() if pid not in seen]
        seen.update(new)
        for pid in chance.sample(new, len(new)):
            with suppress(ProcessLookupError):
                if kind(pid) == wanted:
                    process = os.pidfd_open(pid)
                    signal.pidfd_send_signal(process, signal.SIGKILL if seconds is None else signal.SIGSTOP)
                    print(pid, flush=True)
                    if seconds is not None:
                        time.sleep(seconds)
                        with suppress(ProcessLookupError):
                            signal.pidfd_send_signal(process, signal.SIGCONT)
                    return
        time.sleep(0.003)


def strays() -> None:
    """A daemon has at most one fork server of each sort."""
    servers = set()
    for pid in pids():
        with suppress(OSError):
            words, own = tuple(command(pid)), kind(pid)
            is_spare = own == "fork-server" and words in servers
            servers.add(words)
            is_in_unit = "/roost-" in Path(f"/proc/{pid}/cgroup").read_text()
            if is_spare or (is_in_unit and own not in (*_DAEMONS.values(), "fork-server", "database")):
                print(pid, *words)


if __name__ == "__main__":
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if sys.argv[1] == "strays":
        strays()
    else:
        strike(sys.argv[1], random.Random(sys.argv[2]), float(sys.argv[3]) if sys.argv[3:] else None)
