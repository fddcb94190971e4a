"""Sends jobs' mail. Letters are stored in the commit that moves a submission's position, and kept until sent."""

import asyncio
import logging
import time
from collections import defaultdict
from typing import NoReturn

from msgspec.structs import replace

from roost import service
from roost.config.mail import PASSWORD, MailSettings
from roost.core import mail
from roost.core.ledger import Changes
from roost.head import relay
from roost.head.correspondence import Correspondence, urgent
from roost.head.engine import Engine
from roost.model.errors import RoostError
from roost.model.job import FINAL, Event
from roost.model.mail import Interest, Letter, Occasion

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.5
_TURN_SECONDS = 0.02
_LETTERS_PER_CONNECTION = 20
_LONGEST_PAUSE = 60
#: How long a letter is tried for, as RFC 5321 advises.
_GIVE_UP_SECONDS = 5 * 86400


class Mailer:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._ledger = engine, engine.scheduler.ledger
        self._interests, letters = engine.store.mail()
        self._letters = {letter.id: letter for letter in letters}
        #: Letters that the relay has put off, and until when.
        self._deferred: dict[str, float] = {}
        #: By owner, the submissions with news; and the large ones whose news waits until some time.
        self._due: defaultdict[str, set[int]] = defaultdict(set)
        self._later: dict[int, float] = {}
        #: By owner, when they have their whole allowance of letters again.
        self._rested: dict[str, float] = {}
        self._pause = self._retry_at = 0.0
        self._work = asyncio.Event()
        for id, interest in self._interests.items():
            self._schedule(id, interest, time.time())
        engine.before_commit.append(self._notice)

    async def run(self) -> NoReturn:
        while True:
            if not (self._due or self._later or self._letters):
                self._work.clear()
                await self._work.wait()
            await asyncio.sleep(_ROUND_SECONDS)
            try:
                if settings := self._engine.config.settings.mail:
                    await self._write(settings, time.time())
                    await self._post(settings, time.time())
                else:
                    self._engine.mail_trouble = ""
            except Exception:
                log.exception("mail has failed")
                self._engine.mail_trouble = "the head failed on some mail; its log has the details"
                await asyncio.sleep(_LONGEST_PAUSE)

    def _notice(self, changes: Changes) -> None:
        for submission in changes.submissions if self._engine.config.settings.mail else ():
            if new := mail.interest(submission):
                self._interests[submission.id] = changes.interests[submission.id] = new
        for event in changes.events if self._engine.config.settings.mail else ():
            if (edit := event.jobs.edit) and edit.mail and edit.mail.when:
                self._widen(event, frozenset(edit.mail.when), changes)
        for event in changes.events if self._interests else ():
            if interest := self._interests.get(id := event.jobs.submission):
                occasion = mail.occasion(event)
                is_news = occasion in interest.when and (
                    occasion in urgent(interest) or not self._is_large(interest)
                )
                if is_news or (event.jobs.state in FINAL and id not in self._ledger.entries):
                    self._schedule(id, interest, event.jobs.since)

    def _widen(self, event: Event, when: frozenset[Occasion], changes: Changes) -> None:
        """An edit has asked for mail."""
        id, old = event.jobs.submission, self._interests.get(event.jobs.submission)
        if not old and (entry := self._ledger.entries.get(id)):
            old = Interest(entry.submission.owner, entry.submission.count, frozenset(), event.number - 1)
        if old and not when <= old.when:
            self._interests[id] = changes.interests[id] = replace(old, when=old.when | when)

    def _is_large(self, interest: Interest) -> bool:
        settings = self._engine.config.settings.mail
        return bool(settings and interest.jobs > settings.digest_above)

    def _schedule(self, id: int, interest: Interest, now: float) -> None:
        settings = self._engine.config.settings.mail
        if settings and self._is_large(interest) and id in self._ledger.entries:
            self._later.setdefault(id, now + settings.gather_time)
        else:
            self._later.pop(id, None)
            self._due[interest.owner].add(id)
        self._work.set()

    def _allowance(self, settings: MailSettings, owner: str, now: float) -> int:
        owed = max(self._rested.get(owner, 0) - now, 0)
        return int(settings.per_hour - owed * settings.per_hour / 3600)

    async def _write(self, settings: MailSettings, now: float) -> None:
        """News waits while its owner has letters waiting, or no allowance. It then goes into fewer letters."""
        for id, when in list(self._later.items()):
            if (interest := self._interests.get(id)) and max(when, interest.quiet_until) > now:
                continue
            del self._later[id]
            if interest:
                self._due[interest.owner].add(id)
        waiting = {letter.owner for letter in self._letters.values() if letter.id not in self._deferred}
        for owner in self._due.keys() - waiting:
            if (allowed := self._allowance(settings, owner, now)) > 0:
                await self._correspond(
                    Correspondence(self._engine.store, settings, owner, now), owner, allowed
                )

    async def _correspond(self, correspondence: Correspondence, owner: str, allowed: int) -> None:
        ids = sorted(self._due.pop(owner) & self._interests.keys())
        steps = correspondence.steps(
            [(id, self._interests[id], id not in self._ledger.entries) for id in ids], allowed
        )

        def take_turn(_: object) -> bool:
            deadline = time.monotonic() + _TURN_SECONDS
            return any(time.monotonic() > deadline for _ in steps)

        while await self._engine.query(take_turn):
            pass
        changes = self._ledger.changes
        for id, interest in correspondence.interests.items():
            if interest:  # An edit may have widened it meanwhile.
                self._interests[id] = changes.interests[id] = replace(interest, when=self._interests[id].when)
            else:
                changes.interests[id] = None
                del self._interests[id]
        for letter in correspondence.letters:
            self._letters[letter.id] = changes.letters[letter.id] = letter
        await self._engine.committed()

    async def _post(self, settings: MailSettings, now: float) -> None:
        if now < self._retry_at or not (batch := self._batch(settings, now)):
            return
        try:
            password = self._password(settings)
        except RoostError as error:
            receipt = relay.Receipt(failure=str(error))
        else:
            receipt = await relay.post(settings, password, batch)
        for letter in batch:
            if (left := receipt.left.get(letter.id)) is not None:
                if letter.id not in self._deferred:
                    rested = max(self._rested.get(letter.owner, 0), now)
                    self._rested[letter.owner] = rested + 3600 / settings.per_hour
                self._deferred[letter.id] = now + max((now - letter.written) / 4, _LONGEST_PAUSE)
                self._keep(letter, left)
            if letter.id in self._letters and now - letter.written > _GIVE_UP_SECONDS:
                log.warning("giving up on %s's mail to %s", letter.owner, ", ".join(letter.to))
                self._keep(letter, ())
        self._pause = min(self._pause * 2 or 1, _LONGEST_PAUSE) if receipt.failure else 0
        self._retry_at = time.time() + self._pause
        self._report(settings, receipt)
        await self._engine.committed()

    def _batch(self, settings: MailSettings, now: float) -> list[Letter]:
        """Only a letter's first try counts against its owner's allowance."""
        batch: list[Letter] = []
        taken: defaultdict[str, int] = defaultdict(int)
        for letter in self._letters.values():
            if letter.id in self._deferred:
                batch += [letter] * (self._deferred[letter.id] <= now)
            elif taken[letter.owner] < self._allowance(settings, letter.owner, now):
                taken[letter.owner] += 1
                batch.append(letter)
        return batch[:_LETTERS_PER_CONNECTION]

    def _keep(self, letter: Letter, to: tuple[str, ...]) -> None:
        if to:
            self._letters[letter.id] = self._ledger.changes.letters[letter.id] = replace(letter, to=to)
        else:
            del self._letters[letter.id]
            self._deferred.pop(letter.id, None)
            self._ledger.changes.letters[letter.id] = None

    def _password(self, settings: MailSettings) -> str:
        password = service.read_secrets(self._engine.config).get(PASSWORD, "") if settings.user else ""
        if settings.user and not password:
            raise RoostError(f"the head's roost_secrets has no {PASSWORD}")
        return password

    def _report(self, settings: MailSettings, receipt: relay.Receipt) -> None:
        """Every user sees this, so it names no recipient."""
        cause = receipt.failure or (receipt.denial and f"it refuses to relay, with code {receipt.denial}")
        trouble = f"cannot send through {settings.relay}: {cause}" if cause else ""
        if trouble != self._engine.mail_trouble:
            log.warning("%s", f"mail waits: {trouble}" if trouble else "mail is being sent again")
        self._engine.mail_trouble = trouble
