"""Releases the grid jobs that are held for want of a valid credential, once they have one."""

import errno
import time

from roost import service
from roost.ce.batch import Batch
from roost.ce.delegations import Delegations
from roost.ce.records import Records
from roost.model.activity import Activity, Phase
from roost.model.job import JobId, Jobs, State
from roost.wire import calls

#: A credential that ends sooner than this may have expired by a worker's clock.
_CLOCK_MARGIN_SECONDS = 300


class Renewals:
    def __init__(self, records: Records, batch: Batch, delegations: Delegations) -> None:
        self._records, self._batch, self._delegations = records, batch, delegations
        delegations.on_change.append(self._renewed)

    def heard(self, job: Activity, positions: range) -> None:
        """Of the head's news. The renewal may have come between the failure and the hold."""
        if (jobs := self._records.member(job, positions[0]).jobs) and _awaits_credential(jobs):
            given = filter(None, map(self._delegations.get, job.delegations))
            if job.delegations and all(each.expires > time.time() + _CLOCK_MARGIN_SECONDS for each in given):
                self._release_awaiting(job, positions)

    def _renewed(self, delegation: str) -> None:
        found = self._delegations.get(delegation)
        for job in self._records.of(found.owner) if found else ():
            if job.phase is Phase.SUBMITTED and delegation in job.delegations:
                self._release_awaiting(job, range(job.count))

    def _release_awaiting(self, job: Activity, positions: range) -> None:
        for position in positions:
            if (jobs := self._records.member(job, position).jobs) and _awaits_credential(jobs):
                request = calls.Control("release", JobId(job.submission, position))
                service.spawn(self._batch.call(job, request, calls.Controlled, patient=True))


def _awaits_credential(jobs: Jobs) -> bool:
    return jobs.state is State.HELD and bool(jobs.hold and jobs.hold.subcode == errno.EKEYEXPIRED)
