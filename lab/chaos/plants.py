"""Bugs to plant in the lab's installed copy of Roost, to show that the checker would find them."""

import shlex
from typing import NamedTuple

from lab.chaos.site import Site
from lab.shell import LabError, say


class Plant(NamedTuple):
    #: A file of the package, text that it has once, and what takes its place.
    file: str
    old: str
    new: str
    #: The faults that bring it out, and the kind of finding that must follow.
    kinds: tuple[str, ...]
    finding: str
    #: Whether it shows only in jobs that outlast a lease.
    needs_long_jobs: bool = False

    def edited(self, source: str) -> str:
        if source.count(self.old) != 1:
            raise LabError(f"{self.file} no longer has {self.old!r} exactly once")
        return source.replace(self.old, self.new)


_NEXT_COMMIT = "done, self._next_commit = self._next_commit, asyncio.Event()"
_AUTHORISE = "def _authorise(self, host: str, request: Authorise) -> Authorised:"
_REMEMBER = """
        known = vars(self).setdefault("vouched", {})
        for node, placed in self._scheduler.placed.items():
            for attempt in placed.keys() - known.keys():
                try:
                    known[attempt] = self._honestly(host, Authorise(attempt, node))
                except RoostError:
                    pass
        return known.get(request.attempt) or self._honestly(host, request)

    def _honestly(self, host, request):"""
PLANTS = {
    "early-reply": Plant(
        "head/engine.py",
        _NEXT_COMMIT,
        f"{_NEXT_COMMIT}; done.set(); await asyncio.sleep(1)",
        ("kill-head",),
        "lost",
    ),
    "stale-output": Plant(
        "head/requests.py", _AUTHORISE, _AUTHORISE + _REMEMBER, ("cut-from-heads",), "stale output", True
    ),
    "hasty-rerun": Plant(
        "core/attempts.py",
        "if not (spec.route.needs or jobs.remote):",
        "if True:",
        ("cut-from-heads",),
        "overlap",
        True,
    ),
}


def install(site: Site, plant: Plant) -> None:
    say(f"Planting the bug in the heads' copy of {plant.file}")
    path = f"/opt/roost/current/lib/python3*/site-packages/roost/{plant.file}"
    for host in site.heads:
        source = plant.edited(site.on(host, f"cat {path}"))
        site.on(host, f"printf %s {shlex.quote(source)} >{path}")
        site.on(host, f"/opt/roost/current/bin/python -m py_compile {path} && systemctl restart roost-head")
