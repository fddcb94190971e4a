"""The site's operator, who does only what the manual says to do."""

import json
import re
import time
from collections import Counter
from collections.abc import Collection

from lab.chaos.crew import Crew
from lab.chaos.evidence import Diary, Json
from lab.chaos.session import Session
from lab.chaos.site import Site

_ROUND_SECONDS = 4
#: Of one job, or a site that holds it each time would never count as stuck.
_MOST_RELEASES = 10
#: The reasons for which the manual has a job held, and then released.
_REMEDIES = {
    "held for a full disk": r"No space left on device",
    "held with its output on a silent worker": r"has been silent for .*, and has the job's output",
    "a DAG held for its own files": r"the DAG cannot go on",
    "held after ten interruptions": r"interrupted \d+ times in a row",
}
_RERUN = "lost on a worker that was off"


class Operator:
    def __init__(self, site: Site, diary: Diary, crew: Crew, off: Collection[str]) -> None:
        """`off` holds the workers that have no power at the moment."""
        self._diary, self._crew, self._off = diary, crew, off
        self._session, self._releases = Session(site, "root"), Counter[str]()
        #: How many jobs were unfinished at the last look, and when that began.
        self.queued, self.looked = 0, 0.0
        crew.at_end(self._session.close)
        crew.start(self._keep_watch)

    def _keep_watch(self) -> None:
        while self._crew.rests(_ROUND_SECONDS):
            now = time.monotonic()
            if (reply := self._session.run("roost jobs --all --json")).succeeded:
                jobs = json.loads(reply.output)
                self.queued, self.looked = len(jobs), now
                self._release([job for job in jobs if job["state"] == "lost" and job["node"] in self._off])
                self._release([job for job in jobs if job["state"] == "held"])

    def _release(self, jobs: list[Json]) -> None:
        self._releases.update(job["id"] for job in jobs)
        if jobs := [job for job in jobs if self._releases[job["id"]] <= _MOST_RELEASES]:
            self._session.run(f"roost release {' '.join(job['id'] for job in jobs)}")
        for job in jobs:
            remedies = (name for name, pattern in _REMEDIES.items() if re.search(pattern, job["reason"]))
            remedy = _RERUN if job["state"] == "lost" else next(remedies, "")
            self._diary.note("release", id=job["id"], reason=job["reason"], remedy=remedy)
