"""What must hold once the faults have stopped."""

import glob
import os
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from msgspec import msgpack

from roost.dialects.htcondor.eventlog import records
from roost.model.job import FINAL, JobView, State
from roost.store.rollups import Series


class Reckoning:
    def __init__(self, site, oracle):
        self._site, self._world, self._check, self._oracle = site, site.world, site.world.check, oracle

    def leftovers(self):
        site = self._site
        yield from (
            f"job {job}" for job, life in self._oracle.lives.items() if life[-1].jobs.state not in FINAL
        )
        for host in self._world.hosts.values():
            yield from (f"process {one}" for one in host.processes if one not in site.daemons.values())
        yield from (f"record {path}" for name in site.roles for path in site.records(name))
        yield from (f"staged submission {number}" for number in self._oracle.store.unmade())
        yield from (f"logs of {due}" for due in self._oracle.rows("SELECT host, account FROM to_log"))
        yield from (f"file {path}" for path in glob.glob(f"{site.folder}/*/home/.roost-*"))

    def check(self):
        for token, number in self._oracle.acknowledged.items():
            self._check(
                (number, 0) in self._oracle.lives, f"{token} was acknowledged as {number}, and is lost"
            )
        for token, times in self._oracle.rows(
            "SELECT token, count(*) FROM submissions GROUP BY owner, token"
        ):
            self._check(times == 1, f"one submission counts twice, with the token {token}")
        views = [
            msgpack.decode(record, type=JobView)
            for (record,) in self._oracle.rows("SELECT record FROM history")
        ]
        history = [(v.jobs.submission, index) for v in views for index in range(v.jobs.first, v.jobs.stop)]
        self._check(sorted(history) == sorted(self._oracle.lives), "the history does not have each job once")
        self._check_accounting([view for view in views if not view.is_unplaced])
        self._check_files()

    def _check_accounting(self, views):
        jobs = sum(view.jobs.stop - view.jobs.first for view in views)
        ran = sum(program.ran for program in self._oracle.programs.values())
        for series in Series:
            query = "SELECT total(jobs), total(wall_seconds) FROM rollups WHERE series = ?"
            ((counted, wall),) = self._oracle.rows(query, int(series))
            self._check(counted == jobs, f"accounting has {counted} jobs of {jobs}")
            self._check(wall < ran + 5, f"accounting has {wall:.0f} s, and programs ran for {ran:.0f}")
        if not self._oracle.missed_jump:
            ((waited,),) = self._oracle.rows("SELECT total(wait_seconds) FROM rollups WHERE series = 0")
            self._check(waited <= jobs * self._world.now, f"by its clock, jobs waited for {waited:.0f} s")
            for user, amount in self._oracle.rows(
                "SELECT owner, total(amount) / 1000 FROM usage GROUP BY owner"
            ):
                true = self._charge(user)
                self._check(
                    abs(amount - true) < 5, f"by its clock, {user} used {amount:.0f} s, not {true:.0f}"
                )

    def _charge(self, user):
        """For how long the head has truly had the user's jobs on how many CPUs."""
        return sum(
            (later.true_time - one.true_time) * one.cpus[user]
            for one, later in pairwise(self._oracle.moments)
        )

    def _check_files(self):
        folders = [self._site.shared, *glob.glob(f"{self._site.folder}/*/home")]
        files = {name: f"{folder}/{name}" for folder in folders for name in os.listdir(folder)}
        logged = defaultdict(list)
        for path in (path for folder in folders for path in Path(folder).glob("log-*")):
            for code, number, index in re.findall(r"^(\d{3}) \((\d+)\.(\d+)\.", path.read_text(), re.M):
                logged[int(number), int(index)].append(code)
        for job, life in self._oracle.lives.items():
            spec, last = self._oracle.store.spec(*job), life[-1].jobs
            due = [text[:3] for event in life for text, _ in records(event, "")] if spec.log else []
            self._check(logged[job] == due, f"the log of {job} has {logged[job]}, not {due}")
            if last.state is State.COMPLETED and last.attempt and not self._oracle.was_released_in_doubt(job):
                for name in (f"out-{job[0]}.{job[1]}", f"result-{job[0]}.{job[1]}"):
                    text = Path(files[name]).read_text() if name in files else "nothing"
                    self._check(text == f"{last.attempt_id} finished", f"{name} has stale output: {text}")
