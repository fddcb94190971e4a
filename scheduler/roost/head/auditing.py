"""Keeps the audit record. Every person's request passes through here, so no handler has to think of it.

An action is on disk as begun before it is taken, and its outcome is committed with its last effect.
"""

import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import takewhile

from msgspec.structs import asdict, replace

from roost import __version__
from roost.config.daemons import HeadConfig
from roost.core.ledger import Changes
from roost.head import deeds, queries
from roost.head.access import Asker
from roost.head.deeds import Intent
from roost.head.engine import Engine
from roost.model.audit import Deed, DeedFilter, Verdict
from roost.model.errors import Denied, NoSuchJob, RoostError
from roost.model.query import Selection
from roost.store import audit
from roost.wire.audit import Deeds, ListDeeds
from roost.wire.calls import Message
from roost.wire.leases import TakeLease

log = logging.getLogger(__name__)

#: In one period, for one user and for one host. Further refusals are only counted.
_USERS_REFUSALS, _HOSTS_REFUSALS, _PERIOD_SECONDS = 20, 200, 3600
_OWNERS_NAMED = 10


class Auditor:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._period = 0.0
        #: In this period: refusals by host and by user on a host, the records that count those beyond, and repeats.
        self._refusals = Counter[tuple[str, str]]()
        self._surplus: dict[str, tuple[str, int]] = {}
        self._seen = set[tuple[str, str, str, str]]()
        self._resting = {scope for scope, pause in engine.scheduler.pauses.items() if pause.ends}
        engine.before_commit.append(self._note_own_drains)

    def started(self, term: int) -> None:
        """The term is zero with SQLite. The log also gets what tools have done since a head last wrote."""
        latest, _ = audit.page(self._engine.store.reader, DeedFilter(), None)
        for deed in [*takewhile(lambda one: one.through == "store", latest)][::-1]:
            log.info("audit: %s", deed)
        self._own("lead" if term else "start", subject=f"Roost {__version__}" + f", term {term}" * bool(term))

    def reloaded(self, old: HeadConfig, new: HeadConfig) -> None:
        """Only names, since a value may be long or secret."""
        before, after = (asdict(one.settings) for one in (old, new))
        names = [f"roost_{name}" for name in after if before[name] != after[name]]
        hosts = [name for name in old.members | new.members if old.members.get(name) != new.members.get(name)]
        self._own("reload", subject=deeds.brief(" ".join([*names, *hosts])))

    def not_reloaded(self, error: RoostError) -> None:
        self._own("reload", outcome="failed", result=deeds.brief(str(error)))

    async def listing(self, asker: Asker, request: ListDeeds) -> Deeds:
        asker.check_operator()
        return Deeds(
            *await self._engine.query(lambda store: audit.page(store.reader, request.filter, request.cursor))
        )

    async def watch(
        self, asker: Asker, request: Message, answer: Callable[[], Awaitable[Message]]
    ) -> Message:
        if not (intent := deeds.intent_of(request)):
            return await answer()
        self._turn_period()
        through = (
            f"{asker.shown.kind} {asker.shown.id} at {asker.via}" if asker.shown else asker.caller.through
        )
        texts = deeds.brief(intent.subject), deeds.brief(intent.detail)
        deed = Deed(time.time(), asker.caller.user, asker.host, intent.action, *texts, through=through)
        if isinstance(request, TakeLease):  # A CE asks again and again until there is an account.
            self._note(replace(deed, result=deeds.result_of(reply := await answer())))
            return reply
        has_rights = asker.may_test if intent.action == "verify" else asker.is_operator
        key = deed.user, deed.host, deed.action, deed.subject
        if not has_rights or intent.is_listing or key in self._seen:
            return await self._unless_refused(deed, answer)
        if intent.jobs is not None:
            if not (others := await self._others(deed.user, intent)):
                return await answer()
            deed = replace(deed, subject=f"{deed.subject} ({others})")
        if intent.action == "read":  # Following a job's output asks again and again.
            self._seen.add(key)
        return await self._on_record(deed, answer)

    async def _on_record(self, deed: Deed, answer: Callable[[], Awaitable[Message]]) -> Message:
        self._engine.write(audit.put(deed := replace(deed, outcome="begun"), id := audit.new_id()))
        try:
            await self._engine.committed()
            reply = await answer()
            deed = replace(deed, outcome="done", result=deeds.brief(deeds.result_of(reply)))
            return reply
        except Exception as error:
            outcome: Verdict = "refused" if isinstance(error, Denied) else "failed"
            deed = replace(deed, outcome=outcome, result=deeds.brief(str(error)))
            raise
        finally:
            self._note(deed, id)

    async def _unless_refused(self, deed: Deed, answer: Callable[[], Awaitable[Message]]) -> Message:
        try:
            reply = await answer()
        except Denied as error:
            self._refused(deed, str(error))
            raise
        if deeds.is_denial(reply):
            self._refused(deed, f"some jobs are another user's; {deeds.result_of(reply)}")
        return reply

    def _refused(self, deed: Deed, why: str) -> None:
        host, user = (deed.host, ""), (deed.host, deed.user)
        if self._refusals[host] < _HOSTS_REFUSALS and self._refusals[user] < _USERS_REFUSALS:
            self._refusals.update((host, user))
            return self._note(replace(deed, outcome="refused", result=deeds.brief(why)))
        id, count = self._surplus.get(deed.host) or (audit.new_id(), 0)
        self._surplus[deed.host] = id, (count := count + 1)
        if count.bit_count() == 1:
            result = f"at least {count:,} more attempts from this host within an hour"
            self._note(Deed(deed.time, deed.user, deed.host, "flood", outcome="refused", result=result), id)
        return None

    async def _others(self, user: str, intent: Intent) -> str:
        """The other users whose jobs are named, or may be among those that are chosen."""
        ledger, owners = self._engine.scheduler.ledger, set[str]()
        for one in intent.jobs or ():
            owners.update(one.owners if one.ids or one.owners else self._everyone())
            for job in one.ids:
                if entry := ledger.entries.get(job.submission) or ledger.lingering.entries.get(
                    job.submission
                ):
                    owners.add(entry.submission.owner)
                elif intent.jobs == [Selection((job,))]:
                    with suppress(NoSuchJob):
                        owners.add(await queries.owner_of(self._engine, job))
        names = sorted(owners - {user})
        more = f" and {len(names) - _OWNERS_NAMED:,} more" if len(names) > _OWNERS_NAMED else ""
        return deeds.brief(", ".join(names[:_OWNERS_NAMED]) + more)

    def _everyone(self) -> list[str]:
        ledger = self._engine.scheduler.ledger
        return [owner for shelf in (ledger, ledger.lingering) for owner, ids in shelf.owned.items() if ids]

    def _turn_period(self) -> None:
        if (period := time.monotonic() // _PERIOD_SECONDS) != self._period:
            self._period = period
            for kept in (self._refusals, self._surplus, self._seen):
                kept.clear()

    def _note_own_drains(self, changes: Changes) -> None:
        """The head drains a node that fails every job, and later tries it again."""
        for scope, pause in changes.pauses.items():
            if pause and pause.ends:
                self._resting.add(scope)
                self._own("drain", str(scope), result=pause.reason)
            elif scope in self._resting:
                self._resting.remove(scope)
                if not pause:
                    self._own("resume", str(scope))

    def _own(self, action: str, subject: str = "", outcome: Verdict = "done", result: str = "") -> None:
        self._note(
            Deed(time.time(), "the head", self._engine.config.name, action, subject, "", outcome, result)
        )

    def _note(self, deed: Deed, id: str = "") -> None:
        self._engine.write(audit.put(deed, id))
        log.info("audit: %s", deed)
