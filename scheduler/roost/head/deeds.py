"""Puts requests and their answers into the words of the audit record."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct, json, to_builtins

from roost.head import browsing, watching
from roost.model.job import JobId
from roost.model.query import Selection
from roost.wire import calls, passes
from roost.wire.audit import ListDeeds
from roost.wire.errands import ArrangeErrand
from roost.wire.following import Follow, WatchJobs
from roost.wire.graphs import AskGraph, Conduct, SubmitGraph
from roost.wire.leases import Leased, ListLeases, SettleLeases, TakeLease
from roost.wire.messages import Connect
from roost.wire.scratch import ListKept
from roost.wire.site import AskSite
from roost.wire.surveys import SurveyJobs, SurveyQueues
from roost.wire.usage import AskEfficiency, AskRecords, AskUsage

#: These only list, or concern only the caller's own. Any other request is on record, be it new and forgotten here.
_ORDINARY = (
    *(calls.Wait, calls.ListJobs, calls.ListHistory, calls.QueryJobs, calls.AskTotals, calls.Describe),
    *(calls.ListNodes, calls.AskStatus, calls.AskShares, calls.ListReservations, calls.AwaitLogged),
    *(calls.ReserveId, SubmitGraph, AskGraph, Conduct, Follow, WatchJobs, ListKept, SettleLeases),
    *(SurveyJobs, SurveyQueues, AskSite, AskUsage, AskEfficiency, AskRecords),
    *(browsing.Request, watching.Request, passes.AskBearer, passes.SignOut),
)
_PURPOSES = {"discard": "discard", "stdout": "read", "stderr": "read", "tail": "read"}
_CHARACTERS = 1000


class Intent(NamedTuple):
    action: str
    subject: str = ""
    detail: str = ""
    #: If it is about jobs, which. It is then administrative only if some are another user's.
    jobs: list[Selection] | None = None
    #: It only lists, and is on record only if it is refused.
    is_listing: bool = False


def intent_of(request: calls.Message) -> Intent | None:
    match request:
        case calls.Submit():
            nodes = {array.spec.test_node for array in request.arrays} - {""}
            return Intent("verify", " ".join(sorted(nodes))) if nodes else None
        case _ if isinstance(request, _ORDINARY):
            return None
        case calls.SetPause(scope):
            action = "resume" if request.lift else "drain" if scope.kind == "node" else "pause"
            return Intent(action, str(scope), _fields(request, "scope", "lift"))
        case calls.SetReservation(name, reservation):
            return Intent("reserve" if reservation else "unreserve", name, _fields(request, "name"))
        case calls.Wake(nodes):
            return Intent("wake", " ".join(nodes), _fields(request, "nodes"))
        case calls.Control(action, job):
            return _on_jobs(action, [Selection((job,))])
        case calls.ControlJobs(command, selections):
            return _on_jobs(command.verb, selections, _fields(command, "verb"))
        case calls.EditJobs(edit, job, constraint):
            return _on_jobs("edit", [Selection((job,) if job else (), (), constraint)], _fields(edit))
        case calls.SetAttributes(selection, assignments):
            return _on_jobs("edit", [selection], _text(dict(assignments)))
        case calls.Depend(submission):
            return _on_jobs("edit", [Selection((JobId(submission),))], _fields(request, "submission"))
        case Connect(job=job, purpose=purpose):
            return _on_jobs(_PURPOSES.get(purpose, "enter"), [Selection((job,))])
        case ArrangeErrand(job=job):
            return _on_jobs("read", [Selection((job,))]) if job else None
        case passes.MakePass(kind):
            return Intent("issue", kind, _fields(request, "kind"))
        case passes.RevokePasses(ids):
            return Intent("revoke", " ".join(ids), _fields(request, "ids"))
        case TakeLease(holder):
            return Intent("lease", str(holder), holder.pool)
        case passes.ListPasses() | ListLeases() | ListDeeds():
            what = {ListLeases: "leases", ListDeeds: "the audit record"}.get(type(request), "tokens")
            return Intent("list", what, is_listing=True)
    return Intent(type(request).__name__, detail=_fields(request, "secret"))


def result_of(reply: calls.Message) -> str:
    match reply:
        case calls.Tallies(tallies):
            problem = next((f"; {one.problem}" for one in tallies if one.problem), "")
            return f"jobs changed: {sum(one.changed for one in tallies)}{problem}"
        case calls.Controlled(changed):
            return f"jobs changed: {changed}"
        case calls.Edited(changed):
            return "; ".join([f"jobs changed: {changed}", *reply.reasons])
        case calls.Submitted(id):
            return f"job {id}"
        case passes.Issued(made):
            return f"{made.id}, until {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(made.expires))}"
        case passes.Passes(ended):
            return ", ".join(f"{one.user}'s {one.kind} {one.id}" for one in ended) or "there was none"
        case Leased(account):
            return account
    return ""


def is_denial(reply: calls.Message) -> bool:
    """Whether the answer says that some jobs were someone else's."""
    if isinstance(reply, calls.Tallies):
        return any(one.denied for one in reply.tallies)
    return isinstance(reply, calls.Edited) and bool(reply.denied)


def brief(text: str) -> str:
    return text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}... ({len(text):,} characters)"


def _on_jobs(action: str, selections: Iterable[Selection], detail: str = "") -> Intent:
    def words(one: Selection) -> str:
        named = [
            *(f"job {job}" for job in one.ids[:_CHARACTERS]),
            *(f"jobs of {owner}" for owner in one.owners),
        ]
        return (", ".join(named) or "all jobs") + (f" where {one.constraint}" if one.constraint else "")

    chosen = list(selections)
    return Intent(action, ", ".join(map(words, chosen[:_CHARACTERS])), detail, chosen)


def _fields(struct: Struct, *without: str) -> str:
    """An edit can hold a user's environment and program, which are no other operator's business."""
    fields = to_builtins(struct, builtin_types=(bytes,))
    hidden = {name: "..." for name in ("environment", "script") if name in fields}
    return _text(
        {name: value for name, value in (fields | hidden).items() if name not in ("type", "token", *without)}
    )


def _text(fields: dict[str, object]) -> str:
    return json.encode(fields).decode() if fields else ""
