"""Bugs to plant in the lab's installed copy of Roost, to show that the checker would find them."""

import shlex
from typing import NamedTuple

from lab.chaos.site import Site
from lab.shell import say


class Plant(NamedTuple):
    #: Each a file of the package, text that it has once, and what takes its place.
    edits: tuple[tuple[str, str, str], ...]
    #: The faults that bring it out, and the kind of finding that must follow.
    kinds: tuple[str, ...]
    finding: str


_COMMIT = "                await self._commit(changes)\n"
PLANTS = {
    # As a controller does that saves its state now and then.
    "early-reply": Plant(
        (("head/engine.py", _COMMIT, f"                done.set(); await asyncio.sleep(1)\n{_COMMIT}"),),
        ("kill-head",),
        "lost",
    ),
    "stale-output": Plant(
        (
            (
                "head/requests.py",
                "        jobs = self._scheduler.placed.get(request.node, {}).get(request.attempt)\n",
                "        seen = vars(self).setdefault('seen', {})\n"
                "        with __import__('contextlib').suppress(RoostError):\n"
                "            seen[request.attempt] = self._honest(host, request)\n"
                "        return seen.get(request.attempt) or self._honest(host, request)\n\n"
                "    def _honest(self, host, request):\n"
                "        jobs = self._scheduler.placed.get(request.node, {}).get(request.attempt)\n",
            ),
        ),
        ("cut-from-heads",),
        "stale output",
    ),
    "hasty-rerun": Plant(
        (("core/attempts.py", "if not (spec.route.needs or jobs.remote):", "if not jobs.remote:"),),
        ("cut-from-heads",),
        "overlap",
    ),
}


def edited(text: str, old: str, new: str) -> str:
    if text.count(old) != 1:
        raise ValueError(f"the source no longer has {old!r} exactly once")
    return text.replace(old, new)


def plant(site: Site, name: str) -> None:
    say(f"Planting {name} in the heads' installed copy")
    for host in site.heads:
        for file, old, new in PLANTS[name].edits:
            path = f"/opt/roost/current/lib/python3*/site-packages/roost/{file}"
            text = edited(site.on(host, f"cat {path}"), old, new)
            site.on(host, f"printf %s {shlex.quote(text)} >{path}")
        site.on(host, "find /opt/roost/ -path '*/site-packages/roost/*.pyc' -delete")
        site.on(host, "systemctl restart roost-head")
