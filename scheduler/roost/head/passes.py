"""Issues and checks the secrets of links, sessions and tokens, and says what their bearers may ask."""

import asyncio
import hashlib
import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from roost import service
from roost.head import watching
from roost.head.access import Asker, identify
from roost.head.engine import Engine
from roost.model.errors import BadSecret, Denied, RoostError
from roost.model.job import Caller
from roost.model.passes import TOKENS, Pass, PassKind
from roost.model.units import format_duration
from roost.store.passes import FILE, PassStore, Stored
from roost.wire import browsing, calls, passes
from roost.wire.errands import ArrangeErrand
from roost.wire.following import WatchJobs
from roost.wire.messages import Connect
from roost.wire.surveys import SurveyQueues
from roost.wire.usage import AskUsage
from roost.wire.watching import AskReadings

log = logging.getLogger(__name__)

#: What any bearer may ask.
_LOOKS = (
    calls.AskShares,
    calls.Describe,
    calls.ListNodes,
    calls.QueryJobs,
    passes.AskBearer,
    passes.ListPasses,
    passes.SignOut,
    AskUsage,
    SurveyQueues,
    browsing.AskChoices,
    browsing.AskOutline,
    browsing.AskPreview,
    browsing.FindJobs,
    browsing.FindMembers,
    WatchJobs,
    watching.Request,
)
#: What one that is not read-only may also ask.
_CHANGES = (calls.Control, passes.RevokePasses)

_LINK_SECONDS, _TOKEN_SECONDS = 300, 90 * 86400
#: Of each kind, for one user on one host. A further link or session ends the oldest.
_MOST = 50
_NOTE_USE_SECONDS = 300
#: How long a host's word on an account stands, and how long a request waits for a newer one.
_ACCOUNT_SECONDS, _LOOK_UP_SECONDS = 10, 2


def _digest(secret: str) -> bytes:
    """A secret has 256 random bits, so it needs no salt or slow hash."""
    return hashlib.sha256(secret.encode()).digest()


class Passes:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = PassStore(engine.tenure.home / FILE)
        self._known = {one.digest: one for one in self._store.load()}
        #: Held from deciding on a change until it is on disk.
        self._turn = asyncio.Lock()
        #: By host and user: when the host was last asked, and its answer.
        self._accounts: dict[tuple[str, str], tuple[float, asyncio.Future[passes.LookedUp]]] = {}

    async def bearer(self, secret: str, request: calls.Message, via: str) -> Asker:
        """The user, with the rights that they have now on the host where the pass was made."""
        stored = self._find(secret, "session", *TOKENS)
        _check_request(stored, request)
        asker = await self._asker(stored, via)
        if time.time() - stored.shown.used > _NOTE_USE_SECONDS and not self._turn.locked():
            service.spawn(self._note_use(stored.digest, asker.caller.groups))
        return asker

    def confirm(self, secret: str) -> None:
        """A request may have waited for longer than its pass has lasted."""
        self._find(secret, "session", *TOKENS)

    async def redeem(self, secret: str, via: str) -> passes.Issued:
        asker = await self._asker(self._find(secret, "link"), via)
        async with self._turn:
            link = self._find(secret, "link")
            seconds = self._engine.config.settings.session_lifetime
            return await self._issue(asker, "session", seconds, "", link.shown.read_only, link)

    def looked_up(self, host: str, news: passes.LookedUp) -> calls.Done:
        if (asked := self._accounts.get((host, news.user))) and not asked[1].done():
            asked[1].set_result(news)
        return calls.Done()

    async def answer(self, asker: Asker, request: calls.Message) -> calls.Message:
        match request:
            case passes.MakePass():
                async with self._turn:
                    return await self._make(asker, request)
            case passes.ListPasses():
                if request.everyone:
                    asker.check_operator()
                found = self._current("" if request.everyone else asker.caller.user)
                return passes.Passes([one.shown for one in found])
            case passes.RevokePasses():
                return await self._revoke(asker, request)
            case passes.SignOut() if asker.shown:
                await self._revoke(asker, passes.RevokePasses((asker.shown.id,)))
                return calls.Done()
            case passes.AskBearer() if asker.shown:
                return passes.Bearer(asker.shown, asker.is_operator, asker.caller.groups)
        raise RoostError("that needs a session or a token")

    async def _make(self, asker: Asker, request: passes.MakePass) -> passes.Issued:
        config, user = self._engine.config, asker.caller.user
        if not config.portal_url:
            raise RoostError("this site has no portal, as roost_portal is false")
        if asker.caller.through or self._engine.leases.is_pooled(user):
            raise Denied(f"{user} is a pool account, which passes from one person to another")
        if not (asker.may_submit or asker.is_operator):
            raise Denied(f"{user} is a system account; do this as a user")
        if request.kind == "link":
            return await self._issue(asker, "link", _LINK_SECONDS, "", request.read_only)
        longest = config.settings.max_token_lifetime
        is_metrics = request.kind == "metrics"
        if (
            seconds := request.seconds or (longest if is_metrics else min(_TOKEN_SECONDS, longest))
        ) > longest:
            raise RoostError(
                f"a token may last {format_duration(longest)} at most (roost_max_token_lifetime)"
            )
        return await self._issue(asker, request.kind, seconds, request.name, request.read_only or is_metrics)

    async def _issue(
        self, asker: Asker, kind: PassKind, seconds: int, name: str, read_only: bool, *spent: Stored
    ) -> passes.Issued:
        caller, now = asker.caller, time.time()
        alike = [
            one
            for one in self._current(caller.user)
            if (one.shown.kind, one.shown.host) == (kind, asker.host)
        ]
        if kind in TOKENS and len(alike) >= _MOST:
            raise RoostError(f"a user is limited to {_MOST} tokens from one host; revoke one first")
        secret = f"roost_{secrets.token_urlsafe(32)}"
        made = Pass(
            secrets.token_hex(6),
            kind,
            caller.user,
            caller.uid,
            asker.host,
            now,
            now + seconds,
            name,
            read_only,
        )
        expired = [one for one in self._known.values() if one.shown.expires <= now]
        stored = Stored(_digest(secret), made, caller.groups)
        await self._change([stored], [*spent, *alike[: 1 - _MOST], *expired])
        log.info("%s on %s has a new %s, %s", caller.user, asker.host, kind, made.id)
        return passes.Issued(made, secret, self._engine.config.portal_url)

    async def _revoke(self, asker: Asker, request: passes.RevokePasses) -> passes.Passes:
        user = asker.caller.user
        if request.user not in ("", user):
            asker.check_operator()
        reaches_all = asker.is_operator and (request.ids or request.host)
        async with self._turn:
            doomed = [
                one
                for one in self._current(request.user or ("" if reaches_all else user))
                if (not request.ids or one.shown.id in request.ids)
                and request.host in ("", one.shown.host)
                and not (request.spare_tokens and one.shown.kind in TOKENS)
            ]
            await self._change([], doomed)
        for one in doomed:
            log.info("%s ended %s's %s %s", user, one.shown.user, one.shown.kind, one.shown.id)
        return passes.Passes([one.shown for one in doomed])

    async def _note_use(self, digest: bytes, groups: tuple[str, ...]) -> None:
        async with self._turn:
            if (one := self._known.get(digest)) and time.time() - one.shown.used > _NOTE_USE_SECONDS:
                with suppress(RoostError):  # The head reports a full disk elsewhere.
                    await self._change(
                        [replace(one, shown=replace(one.shown, used=time.time()), groups=groups)], []
                    )

    async def _change(self, put: Sequence[Stored], drop: Sequence[Stored]) -> None:
        """A caller that goes away leaves it whole."""
        writing = asyncio.ensure_future(asyncio.to_thread(self._store.change, put, drop))
        while not writing.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([writing])
        writing.result()
        for one in drop:
            self._known.pop(one.digest, None)
        self._known.update((one.digest, one) for one in put)

    def _current(self, user: str) -> list[Stored]:
        """Oldest first. No user stands for all."""
        now = time.time()
        found = (
            one for one in self._known.values() if user in ("", one.shown.user) and one.shown.expires > now
        )
        return sorted(found, key=lambda one: one.shown.created)

    def _find(self, secret: str, *kinds: PassKind) -> Stored:
        stored = self._known.get(_digest(secret))
        if not stored or stored.shown.kind not in kinds or stored.shown.expires <= time.time():
            if "link" in kinds:
                raise BadSecret("this link has been used or has expired")
            raise BadSecret("the session or token has expired, has been revoked, or never existed")
        return stored

    async def _asker(self, stored: Stored, via: str) -> Asker:
        shown, groups = stored.shown, stored.groups
        if account := await self._look_up(shown.host, shown.user):
            if account.uid != shown.uid:
                raise BadSecret(f"{shown.host} no longer has the account {shown.user}")
            groups = account.groups
        config = self._engine.config
        if shown.host not in config.members:
            raise BadSecret(f"this was made on {shown.host}, which is no longer in the inventory")
        if self._engine.leases.is_pooled(shown.user):
            raise BadSecret(f"{shown.user} has become a pool account")
        asker = identify(
            config, shown.host, Caller(shown.user, shown.uid, groups=groups), shown=shown, via=via
        )
        if asker.is_retired:
            raise BadSecret(str(asker.refusal()))
        return asker

    async def _look_up(self, host: str, user: str) -> passes.LookedUp | None:
        """None if the host does not say."""
        now, asked = time.monotonic(), self._accounts.get((host, user))
        if not asked or now - asked[0] > _ACCOUNT_SECONDS:
            if not (link := self._engine.agents.get(host)):
                return asked[1].result() if asked and asked[1].done() else None
            link.send(passes.LookUp(user))
            asked = self._accounts[host, user] = now, asyncio.get_running_loop().create_future()
        if not asked[1].done():
            await asyncio.wait([asked[1]], timeout=max(asked[0] + _LOOK_UP_SECONDS - now, 0))
        return asked[1].result() if asked[1].done() else None


def _check_request(stored: Stored, request: calls.Message) -> None:
    if stored.shown.kind == "metrics" and not isinstance(request, AskReadings | passes.AskBearer):
        raise Denied("this token reads only /metrics")
    match request:
        case Connect(purpose="tail"):
            return
        case ArrangeErrand() if request.job:
            return
        case ArrangeErrand() if stored.shown.kind != "token":
            raise Denied("submitting needs a token; `roost token create` makes one")
        case _ if isinstance(request, _LOOKS):
            return
        case _ if not isinstance(request, (ArrangeErrand, *_CHANGES)):
            raise Denied("that cannot be done through the portal")
    if stored.shown.read_only:
        raise Denied(f"this {stored.shown.kind} is read-only")
