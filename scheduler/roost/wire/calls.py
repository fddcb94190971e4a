"""What clients ask, and the answers. Unknown fields are ignored, so versions can mix."""

from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Raw, Struct, msgpack

from roost.model.control import Command, Tally
from roost.model.edit import Edit
from roost.model.errors import BadSecret, Denied, NoSuchJob, RoostError, Unreachable
from roost.model.figures import Amount
from roost.model.job import Action, Event, Explanation, JobId, JobView, Share, State
from roost.model.node import Endpoint, NodeView, Reservation, Scope, Sharing
from roost.model.query import Projection, Row, Selection
from roost.model.readings import Heads
from roost.model.spec import Dependency, JobArray, JobSpec

T = TypeVar("T")

_ERRORS: dict[str, type[RoostError]] = {
    "unreachable": Unreachable,
    "no such job": NoSuchJob,
    "denied": Denied,
    "bad secret": BadSecret,
}
_decoder = cache(msgpack.Decoder)

Token = Annotated[str, Meta(max_length=64)]
#: Of a sign-in link, a session or an API token.
Secret = Annotated[str, Meta(max_length=128)]
#: The live streams of an attached job, or what a running job has written so far. `visits` has the others.
Purpose = Literal[
    "console", "stdout", "stderr", "process", "hangup", "tail", "peek", "task", "scratch", "discard"
]
#: The client's name for a process that it starts in a job. "hangup" ends that process.
Session = Annotated[str, Meta(pattern=r"^[0-9a-f]{0,32}\Z")]


class Message(Struct, tag=True, omit_defaults=True):
    pass


class Refusal(Message):
    """The answer to any request that fails."""

    reason: str
    #: A key of `_ERRORS`, for the failures that callers tell apart.
    kind: str = ""


class Done(Message):
    pass


def refusal(error: RoostError) -> Refusal:
    return Refusal(
        str(error), next((kind for kind, known in _ERRORS.items() if isinstance(error, known)), "")
    )


def decode_reply(reply: bytes | Raw, expected: type[T]) -> T:
    """Raises what a Refusal stands for."""
    either: Any = expected | Refusal
    decoded: T | Refusal = _decoder(either).decode(reply)
    if isinstance(decoded, Refusal):
        raise _ERRORS.get(decoded.kind, RoostError)(decoded.reason)
    return decoded


# Requests that the agent answers.


class Call(Message):
    """A request for the head. The agent adds who is asking."""

    request: Raw
    #: An account that the caller is allowed to act for.
    on_behalf: str = ""
    #: Wait for the head however long it is away.
    patient: bool = False
    #: With `on_behalf`, the grid user's verified subject and attributes.
    identities: tuple[str, ...] = ()


class AskHost(Message):
    pass


class Host(Message):
    name: str
    sharing: Sharing
    #: For submit files.
    default_universe: str = "vanilla"
    templates: dict[str, str] = {}
    #: The site's name.
    site: str = ""
    #: The socket for each site that the host reaches, its own first, and hosts' names that stand for those sites.
    sockets: dict[str, str] = {}
    aliases: dict[str, str] = {}
    #: The URLs of the site's compute elements, and the site's CA in PEM, which may have signed for them.
    compute_elements: tuple[str, ...] = ()
    ca: str = ""


class AskHostKey(Message):
    """Only the CE may, or for its own key the portal."""

    for_portal: bool = False


class HostKey(Message):
    #: The grid host certificate and its key.
    pem: bytes


class Tether(Message):
    """Cancel these jobs, in place of any that were named earlier, if this connection closes first."""

    job: JobId | None
    others: tuple[JobId, ...] = ()


class Attach(Message):
    """Once the answer says that the job is running, the connection leads to its worker."""

    job: JobId
    purpose: Purpose
    offset: Amount = 0
    session: Session = ""
    #: As in `Call`.
    on_behalf: str = ""
    #: Ask as the user whose this is.
    secret: Secret = ""


class Attached(Message):
    #: The job's worker; empty if the job is not on one.
    node: str = ""


# Requests that the head answers.


class ReserveId(Message):
    """For a submission that must know its id beforehand. The answer is `Submitted`."""


class Submit(Message):
    arrays: list[JobArray]
    token: Token
    #: A reserved id, or zero.
    id: Amount = 0
    #: Make every check, and queue nothing. The answer has the id that the jobs would have got.
    trial: bool = False


class Submitted(Message):
    id: int
    #: Why some of the jobs cannot run on any worker that the site has now.
    warning: str = ""
    #: What else the submitter should know, such as that no mail will come.
    notes: tuple[str, ...] = ()
    #: For a grid job, the queue of the jobs from each of these indices on. The answer to a repeat has none.
    queues: dict[int, str] = {}


class Control(Message):
    action: Action
    job: JobId
    token: Token = ""


class Controlled(Message):
    changed: int
    #: Why some of the released jobs cannot run on any worker that the site has now.
    warning: str = ""


class ControlJobs(Message):
    """A selection that names no id or owner stands for the caller's jobs; an operator's for everyone's."""

    command: Command
    selections: list[Selection]
    #: A repeat of the request counts what was done before as its own doing.
    token: Token = ""


class Tallies(Message):
    #: One for each selection.
    tallies: list[Tally]
    #: Why some of the released jobs cannot run on any worker that the site has now.
    warning: str = ""
    queue_is_empty: bool = False


class EditJobs(Message):
    """The unfinished jobs under an id, or else all that the caller may control, that meet the constraint."""

    edit: Edit
    job: JobId | None = None
    constraint: str = ""


class SetAttributes(Message):
    """Edits by the names of the job's ad. Each value is an expression, which is worked out for each job."""

    selection: Selection
    assignments: list[tuple[str, str]]
    #: A value may build on the old one, so a repeat of the request must be known as one.
    token: str = ""


class Depend(Message):
    """Those of the submission's jobs that have yet to start are to wait for other jobs."""

    submission: int
    #: In place of those that have the same conditions.
    after: tuple[Dependency, ...]


class Edited(Message):
    changed: int
    refused: int = 0
    #: The first few refusals, each naming its job.
    reasons: list[str] = []
    #: Why some of the changed jobs cannot run on any worker that the site has now.
    warning: str = ""
    #: Running jobs that keep their size until they next start.
    postponed: int = 0
    #: The first few that are someone else's.
    denied: list[JobId] = []
    #: How values were understood, where that could be in doubt.
    notes: list[str] = []


class AwaitLogged(Message):
    """Answered once this host's agent has written what is now due in the caller's job logs."""


class ListJobs(Message):
    """With an id, its jobs in any state. Without, the unfinished ones."""

    job: JobId | None = None
    everyone: bool = False
    #: Where the last page stopped.
    cursor: tuple[Amount, Amount] | None = None


class ListHistory(Message):
    everyone: bool = False
    cursor: tuple[Amount, Amount] | None = None
    most: Annotated[int, Meta(ge=1)] = 100


class JobPage(Message):
    views: list[JobView]
    #: None on the last page.
    cursor: tuple[int, int] | None = None


class QueryJobs(Message):
    """The unfinished jobs of a selection, in order of id."""

    selection: Selection
    projection: Projection
    #: Of jobs, not of rows.
    most: Annotated[int, Meta(ge=1)] | None = None
    cursor: tuple[Amount, Amount] | None = None
    #: Also those that their submission's throttle has yet to let into the queue.
    with_throttled: bool = False
    #: Say where to go on even once `most` is reached.
    keeps_cursor: bool = False


class QueryHistory(QueryJobs):
    """The finished ones, latest first."""

    oldest_first: bool = False
    #: The search ends just before it reaches one of these.
    until: Selection | None = None


class Rows(Message):
    rows: list[Row]
    #: None on the last page.
    cursor: tuple[int, int] | None = None


class AskTotals(Message):
    pass


class Totals(Message):
    #: An owner, a JobStatus, and how many unfinished jobs have both.
    counts: list[tuple[str, int, int]]
    #: Who asked.
    user: str
    is_operator: bool
    head: Endpoint


class Describe(Message):
    """One job in full. An id without an index stands for its first unfinished job, or else its first."""

    job: JobId


class Description(Message):
    view: JobView
    events: list[Event]
    #: Only for the owner and operators.
    spec: JobSpec | None = None
    #: The submit host.
    host: str = ""
    explanation: Explanation | None = None


class Wait(Message):
    job: JobId
    #: Answer also when a job is held.
    until_held: bool = False


class Waited(Message):
    #: How many of the jobs have finished in each state.
    tally: dict[State, int]
    #: The first few that did not succeed, or are held.
    failures: list[JobView]


class SetPause(Message):
    scope: Scope
    reason: Annotated[str, Meta(max_length=1000)] = ""
    #: Seconds until the jobs that still run on a node are queued again. None lets them finish.
    grace: Amount | None = None
    lift: bool = False
    #: As in `Pause`.
    kill: bool = False
    until_empty: bool = False


class Wake(Message):
    """Start elastic workers, and keep them on for that long."""

    nodes: list[str]
    seconds: Amount


class AskStatus(Message):
    pass


class Status(Message):
    #: How many unfinished jobs are in each state.
    jobs: dict[State, int]
    #: What needs attention: a subject, and what is wrong with it.
    problems: list[tuple[str, str]]
    heads: Heads = Heads()


class AskShares(Message):
    pass


class Shares(Message):
    #: Each group is followed by what is within it.
    shares: list[Share]


class SetReservation(Message):
    name: str
    #: None removes it.
    reservation: Reservation | None = None
    #: Make it even if running jobs must then be queued again.
    force: bool = False


class ListReservations(Message):
    pass


class Reservations(Message):
    reservations: dict[str, Reservation]


class ListNodes(Message):
    pass


class Nodes(Message):
    nodes: list[NodeView]
