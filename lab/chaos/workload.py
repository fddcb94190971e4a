"""The users: what they submit, and their note of all that they are told."""

import json
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import count
from queue import Queue
from random import Random

from lab.chaos import dialects
from lab.chaos.crew import Crew
from lab.chaos.evidence import GRID_DIALECTS, Batch, Diary
from lab.chaos.session import Session
from lab.chaos.site import SUBMIT, USERS, Site
from lab.shell import LabError

#: Each dialect's share of the submissions, and the least and most jobs in one. In a DAG, member 7 would fail.
_MIX = {
    "condor": (22, 1, 50),
    "pbs": (14, 2, 30),
    "roost": (20, 1, 70),
    "python": (6, 1, 40),
    "http": (5, 1, 40),
    "dag": (7, 3, 7),
    "jdl": (7, 2, 20),
    "arc": (19, 1, 1),
}
_SHELLS_OF_A_USER = 3
_POLL_SECONDS = 5
#: The places of the first two users, and of the third. The first of each is shared.
_PLACES, _HANGING_PLACES = ("/home/{}", "/data/{}"), ("/slow/shared", "/slow/transferred")


@dataclass(frozen=True)
class Errand:
    batch: Batch
    #: Submitted next, to wait for it.
    follower: Batch | None = None
    #: Seconds after which it is cancelled.
    cancel_after: float | None = None

    @property
    def size(self) -> int:
        return self.batch.size + (self.follower.size if self.follower else 0)


def errands(chance: Random, *, all_long: bool = False) -> Iterator[Errand]:
    for number in count():
        [dialect] = chance.choices(list(_MIX), [share for share, _, _ in _MIX.values()])
        is_grid = dialect in GRID_DIALECTS
        [user] = USERS[:1] if is_grid else chance.choices(USERS, (3, 5, 1))
        is_shared = not is_grid and chance.random() < 0.5
        place = (_HANGING_PLACES if user == USERS[-1] else _PLACES)[not (is_shared or is_grid)].format(user)
        [seconds] = (20,) if all_long else chance.choices((0, 3, 16, 24), (65, 15, 12, 8))
        batch = Batch(
            f"b{number}", dialect, user, place, is_shared, chance.randint(*_MIX[dialect][1:]), seconds
        )
        fate = chance.random()
        if fate < 0.06 and dialect != "dag":
            yield Errand(replace(batch, seconds=30), cancel_after=chance.uniform(0, 2))
        elif fate < 0.25 and dialect in ("pbs", "roost"):
            yield Errand(batch, replace(batch, name=f"{batch.name}a", size=2, seconds=0, after=batch.name))
        else:
            yield Errand(batch)


class Users:
    def __init__(self, site: Site, diary: Diary, crew: Crew) -> None:
        self._site, self._diary, self._crew = site, diary, crew
        self._errands: dict[str, Queue[Errand]] = {user: Queue() for user in USERS}
        self._lock = threading.Lock()
        #: The ids of grid jobs: all, and those whose output has yet to be fetched.
        self._grid: dict[Batch, str] = {}
        self._unfetched: dict[Batch, str] = {}
        self._cancelled: set[Batch] = set()
        #: How many jobs have been acknowledged, and how many still may be.
        self.acknowledged = self.unanswered = 0

    def arrive(self) -> None:
        for user in USERS:
            with closing(Session(self._site, user)) as session:
                if not (reply := session.run(dialects.SIGN_UP)).succeeded:
                    raise LabError(f"{user} cannot get ready: {reply.said}")
            self._follow(user)
            for _ in range(_SHELLS_OF_A_USER):
                self._crew.start(self._work, user, self._log_in(user))
        self._crew.start(self._poll, self._log_in(USERS[0]))

    def send(self, errand: Errand) -> None:
        with self._lock:
            self.unanswered += errand.size
        self._errands[errand.batch.user].put(errand)

    @property
    def unfetched(self) -> int:
        return len(self._unfetched)

    def leave(self) -> None:
        """Each grid job's state is asked once more."""
        with closing(self._log_in(USERS[0])) as session:
            for batch, job in self._grid.items():
                self._ask_state(session, batch, job)
            self._diary.note("purge", said=session.run(dialects.PURGE).said)

    def _log_in(self, user: str) -> Session:
        session = Session(self._site, user)
        self._crew.at_end(session.close)
        session.run(dialects.LOG_IN)
        return session

    def _follow(self, user: str) -> None:
        command = self._site.lab.ssh(f"{user}@{SUBMIT}", f"{dialects.CLIENT} follow")
        follower = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        self._crew.at_end(follower.kill)
        assert follower.stdout
        follower.stdout.readline()
        self._diary.note("following", user=user)

        def listen() -> None:
            for line in follower.stdout or ():
                self._diary.note("event", **json.loads(line))

        self._crew.start(listen)

    def _work(self, user: str, session: Session) -> None:
        while True:
            errand = self._errands[user].get()
            batch = errand.batch
            if job := self._submit(session, batch):
                if errand.follower:
                    self._submit(session, errand.follower, job)
                if errand.cancel_after is not None:
                    time.sleep(errand.cancel_after)
                    self._cancelled.add(batch)
                    self._diary.note(
                        "cancel", name=batch.name, said=session.run(dialects.cancel(batch, job)).said
                    )
                if batch.dialect in GRID_DIALECTS:
                    self._grid[batch] = self._unfetched[batch] = job
            with self._lock:
                self.unanswered -= errand.size

    def _submit(self, session: Session, batch: Batch, after: str = "") -> str:
        """Only once: without an answer, the user cannot know whether the jobs are there."""
        self._diary.note("submit", batch=asdict(batch))
        reply = session.run(dialects.submit(batch, after, self._site.heads))
        if job := dialects.id_in(batch, reply.output):
            self._diary.note("acknowledged", name=batch.name, id=job, said=reply.said)
            with self._lock:
                self.acknowledged += batch.size
        else:
            self._diary.note("unacknowledged", name=batch.name, said=reply.said or reply.output)
        return job

    def _poll(self, session: Session) -> None:
        while self._crew.rests(_POLL_SECONDS):
            for batch, job in self._unfetched.copy().items():
                has_ended = self._ask_state(session, batch, job)
                if has_ended and (
                    batch in self._cancelled or session.run(dialects.fetch(batch, job)).succeeded
                ):
                    del self._unfetched[batch]

    def _ask_state(self, session: Session, batch: Batch, job: str) -> bool:
        """Whether all its jobs have ended."""
        reply = session.run(dialects.status(batch, job))
        endings = dialects.endings(batch, job, reply.output) if reply.succeeded else {}
        for key, state in endings.items():
            self._diary.note("grid", key=key, state=state)
        return len(endings) == batch.size
