"""Keeps jobs and faults in step. On a slow machine both wait, so a campaign takes longer but is the same."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from lab.chaos import checker, gathering
from lab.chaos.crew import Crew
from lab.chaos.evidence import COULD_NOT_WRITE, Batch, Diary, Evidence
from lab.chaos.faults import Fault, Saboteur
from lab.chaos.operating import Operator
from lab.chaos.site import SHARED, Site
from lab.chaos.workload import Errand, Users
from lab.shell import say

#: From one fault to the next. Jobs come in that many steps meanwhile.
_FAULT_SECONDS, _STEPS = 2.5, 10
#: The campaign waits for a site that is behind by the jobs of this many faults, and by this many jobs.
_LAG_FAULTS, _LAG_JOBS = 10, 100
_SETTLING_ROUNDS, _SETTLING_SECONDS = 6, 10
_REPORT_SECONDS = 30


class Campaign:
    def __init__(self, site: Site, crew: Crew, patience: float) -> None:
        """Slowness is no fault: the site is stuck only if nothing at all has moved for `patience` seconds."""
        self._site, self._crew, self._patience, self._diary = site, crew, patience, Diary()
        self._users = Users(site, self._diary, crew)
        self._saboteur = Saboteur(site, self._diary, crew)
        self._operator = Operator(site, self._diary, crew, self._saboteur.off)
        self._witness = site.seen_here(f"{SHARED}/witness")
        self._reported = time.monotonic()

    def run(self, work: Iterator[Errand], jobs: int, blows: Iterator[Fault], count: int) -> Evidence:
        """With at least `jobs` jobs and `count` faults."""
        self._users.arrive()
        users = self._users
        if self._strike(work, jobs, blows, count):
            say("Waiting for the faults and the jobs to end")
            if self._wait(lambda: not (self._saboteur.is_busy or users.unanswered or users.unfetched)):
                now = time.monotonic()
                self._wait(lambda: self._operator.looked > now and not self._operator.queued)
        users.leave()
        for _ in range(_SETTLING_ROUNDS):
            evidence = gathering.gather(self._site, self._diary)
            found = {finding.kind for finding in checker.check(evidence)}
            if not found or not found.issubset(checker.SETTLING):
                break
            self._crew.pause(_SETTLING_SECONDS)
        return evidence

    def _strike(self, work: Iterator[Errand], jobs: int, blows: Iterator[Fault], count: int) -> bool:
        """Until both numbers are reached. Returns False if the site got stuck first."""
        users, struck, owed = self._users, self._saboteur.struck, 0.0
        lag = max(_LAG_FAULTS * jobs / count, _LAG_JOBS)

        def wants_more() -> bool:
            return users.acknowledged + users.unanswered < jobs or struck.total() < count

        def has_room() -> bool:
            return self._operator.queued + users.unanswered < lag and wants_more()

        while self._wait(lambda: has_room() or not (wants_more() or users.unanswered)):
            if not wants_more():
                return True
            for _ in range(count):
                if self._saboteur.start(next(blows)):
                    break
            for _ in range(_STEPS):
                owed += jobs / count / _STEPS
                while owed > 0 and wants_more():
                    users.send(errand := next(work))
                    owed -= errand.size
                self._crew.pause(_FAULT_SECONDS / _STEPS)
        return False

    def _wait(self, condition: Callable[[], bool]) -> bool:
        """Returns False if the site is stuck."""
        before, since = None, time.monotonic()
        while True:
            if time.monotonic() - self._reported > _REPORT_SECONDS:
                self._reported = time.monotonic()
                print(
                    f"{self._saboteur.struck.total():5} faults, {self._users.acknowledged:6} jobs acknowledged, "
                    f"{self._operator.queued:5} unfinished",
                    flush=True,
                )
            if condition():
                return True
            now = (
                self._witness.stat().st_size,
                self._users.unanswered,
                self._users.unfetched,
                self._operator.queued,
            )
            if now != before:
                before, since = now, time.monotonic()
            elif time.monotonic() - since > self._patience:
                say(f"Nothing has moved for {self._patience} s")
                self._diary.note("stuck")
                return False
            self._crew.pause(0.5)


def summary(evidence: Evidence) -> str:
    batches = {entry["batch"]["name"]: Batch(**entry["batch"]) for entry in evidence.entries("submit")}
    jobs = Counter[str]()
    for entry in evidence.entries("acknowledged"):
        jobs[batches[entry["name"]].dialect] += batches[entry["name"]].size
    tallies = {
        "Faults": Counter(entry["kind"] for entry in evidence.entries("fault")),
        "Jobs acknowledged": jobs,
        "Submissions not acknowledged": Counter(
            batches[entry["name"]].dialect for entry in evidence.entries("unacknowledged")
        ),
        "Jobs in the history": Counter(record["state"] for record in evidence.history),
        "Attempts after a job's first": Counter(
            deed.node for deed in evidence.deeds() if deed.step == "begin" and deed.attempt > 1
        ),
        "Attempts that could not write": Counter(
            deed.node for deed in evidence.deeds() if deed.code == COULD_NOT_WRITE
        ),
        "Releases by the operator": Counter(
            entry["remedy"] or "other" for entry in evidence.entries("release")
        ),
    }
    return "\n".join(
        f"{name + ':':30}{tally.total():7,}  {', '.join(f'{what} {n:,}' for what, n in sorted(tally.items()))}"
        for name, tally in tallies.items()
    )
