"""Checks a submission, fills in the site's defaults, and divides it into ranges of jobs that ask alike."""

import re
from bisect import bisect_right
from itertools import chain

import msgspec
from msgspec.structs import asdict, replace

from roost import classad
from roost.config.settings import HeadSettings
from roost.core import ads, chunks, containers, mail, storage
from roost.core.ledger import Entry
from roost.core.timetables import deferred_until
from roost.model import labels, limits, scratch, template
from roost.model.errors import RoostError
from roost.model.figures import Counts
from roost.model.files import Route
from roost.model.job import Caller, Hold, HoldCode, Jobs, State, Submission
from roost.model.requirements import for_matching
from roost.model.spec import NAME, Chunk, JobArray, JobSpec
from roost.policy.demand import expression
from roost.policy.rules import Rules

_HEADS_OWN = {"owner", "clusterid", "procid", "qdate", "numjobstarts", "numjobcompletions", "lastremotehost"}
_PLACEHOLDER = re.compile("\0(id|index|label|sandbox|[$]?[0-9]{1,4})\0")


def admit(
    submission: Submission,
    settings: HeadSettings | Rules,
    caller: Caller | None = None,
    *,
    trusted: bool = False,
) -> Entry:
    """Raises RoostError, having changed nothing, unless every job is acceptable.

    Without a caller, only the owner's name counts for membership. If `trusted`, any group or queue will do.
    """
    arrays, owner = submission.arrays, submission.owner
    rules = settings if isinstance(settings, Rules) else Rules(settings)
    caller = None if trusted else caller or Caller(owner, -1)
    if not arrays:
        raise RoostError("there are no jobs to submit")
    if sum(array.count for array in arrays) > limits.JOBS_PER_SUBMISSION:
        raise RoostError(f"a submission is limited to {limits.JOBS_PER_SUBMISSION:,} jobs")
    check_variety(len(arrays))
    for array in arrays:
        if array.spec.awaits and len(arrays) > 1:
            raise RoostError("jobs that await later ones need a submission to themselves")
        if array.spec.labels and (len(arrays) > 1 or labels.read(array.spec.labels).count != array.count):
            raise RoostError("an array with labels needs one for each job, and a submission to itself")
    settled = [replace(array, spec=settle(array.spec, owner, caller, rules)) for array in arrays]
    mail.check(settled)
    entry = Entry(replace(submission, arrays=settled, count=sum(array.count for array in arrays)))
    if any(array.spec.follows for array in arrays):
        _check_order(entry)
    for position, array in enumerate(entry.submission.arrays):
        check_array(array)
        first, stop = entry.firsts[position : position + 2]
        state, reason = (
            (State.HELD, "submitted on hold at user's request") if array.spec.hold else (State.WAITING, "")
        )
        whole = Jobs(submission.id, first, stop, position, state, submission.submitted, reason)
        whole.blocked, whole.throttled = (
            bool(array.spec.after or array.spec.awaits or array.spec.follows),
            bool(arrays[0].spec.throttle),
        )
        until = deferred_until(array.spec, submission.submitted)
        if array.spec.hold:
            whole.hold, whole.holds = Hold(HoldCode.AT_SUBMISSION), 1
        else:
            whole.deferred_until = until
        check_expressions(entry, whole)
        if array.count == 1 or ads.members_ask_alike(entry, whole):
            entry.ranges.append(whole)
            continue
        check_variety(len(entry.ranges) + array.count)
        for index in range(first, stop):
            entry.ranges.append(replace(whole, first=index, stop=index + 1))
            check_expressions(entry, entry.ranges[-1])
    return entry


def _check_order(entry: Entry) -> None:
    from roost.model.graph import Link, find_cycle

    awaited = [array.spec.follows for array in entry.submission.arrays]
    if sum(map(len, awaited)) > limits.DEPENDENCIES:
        raise RoostError(f"a submission is limited to {limits.DEPENDENCIES:,} dependencies")
    if max(chain(*awaited)) >= entry.firsts[-1]:
        raise RoostError("a job can follow only jobs that its submission has")
    links = [
        Link(tuple({bisect_right(entry.firsts, index) - 1 for index in indices}), (position,))
        for position, indices in enumerate(awaited)
    ]
    if cycle := find_cycle(len(links), links):
        raise RoostError(f"job {entry.firsts[cycle[0][0]]} of the submission would wait for itself")


def check_variety(count: int) -> None:
    if count > limits.DISTINCT_JOBS_PER_SUBMISSION:
        raise RoostError(
            f"a submission is limited to {limits.DISTINCT_JOBS_PER_SUBMISSION:,} jobs with different requests"
        )


def settle(spec: JobSpec, owner: str, caller: Caller | None, rules: Rules) -> JobSpec:
    """The job with its request in standard form, and its group, queue and defaults."""
    if not spec.chunks or spec.is_gang:
        chunks.check_number(spec)
        spec = chunks.with_placement(spec)
    if len(spec.name) > limits.NAME_CHARACTERS:
        raise RoostError(f"a job's name is limited to {limits.NAME_CHARACTERS} characters")
    standard = tuple([_standard(chunk, rules) for chunk in spec.chunks])
    if standard != spec.chunks or spec.licences:
        spec = replace(spec, chunks=standard, licences=_counts(spec.licences, "licence"))
    scratch.check(spec.chunks)
    for what in ("queue", "group", "reservation", "unix_group"):
        if len(name := getattr(spec, what)) > limits.NAME_CHARACTERS or template.MARK in name:
            raise RoostError(
                f"the jobs of an array need one {what.replace('_', ' ')}, "
                f"of at most {limits.NAME_CHARACTERS} characters"
            )
    if spec.local:
        _check_local(spec, caller, rules)
        return replace(spec, queue="", group="", route=Route(in_place=True))
    spec = mail.with_default(spec, caller, rules.settings)
    if spec.arch:
        _name(spec.arch, "processor architecture")
    if template.MARK in spec.gpu_requirements:
        raise RoostError("the jobs of an array must all require the same of their GPUs")
    return spec if spec.test_node else rules.accept(spec, owner, caller)


def _standard(chunk: Chunk, rules: Rules) -> Chunk:
    if chunk.gpu_type or chunk.resources:
        gpu_type = _name(chunk.gpu_type, "type of GPU") if chunk.gpu_type and chunk.gpus else ""
        chunk = replace(chunk, gpu_type=gpu_type, resources=_counts(chunk.resources, "resource"))
    if template.MARK in chunk.requirements:
        raise RoostError("the jobs of an array must all require the same for each chunk")
    return chunks.with_conditions(chunk, rules.full_names) if chunk.host or chunk.properties else chunk


def _check_local(spec: JobSpec, caller: Caller | None, rules: Rules) -> None:
    if not rules.settings.max_local_jobs or (caller and caller.through):
        who = "grid users" if rules.settings.max_local_jobs else "users, as roost_max_local_jobs is 0"
        raise RoostError(f"this site runs nothing on a submit host for {who}")
    if (
        spec.attached
        or spec.test_node
        or spec.licences
        or spec.reservation
        or spec.chunks[0].gpus
        or scratch.of(spec.chunks[0])
    ):
        raise RoostError(
            "a job that runs on its submit host can have no terminal, licence, reservation, GPU or scratch"
        )


def _counts(counts: Counts, what: str) -> Counts:
    found = {_name(name, what): count for name, count in counts}
    if len(found) < len(counts) or len(found) > limits.COUNTED_NAMES:
        raise RoostError(f"a job may name each {what} once, and at most {limits.COUNTED_NAMES} of them")
    return tuple(sorted(found.items()))


def _name(name: str, what: str) -> str:
    if not re.fullmatch(NAME, name):
        raise RoostError(f"{name[:100]!r} is not the name of a {what}")
    return name.lower()


def check_array(array: JobArray) -> None:
    spec, rows = array.spec, array.rows
    limits.check_job_size(size := len(msgspec.msgpack.encode(spec)))
    width = len(rows[0]) if rows else 0
    if rows and (len(rows) != array.count or any(len(row) != width for row in rows)):
        raise RoostError("an array needs one row for each job, all of one length")
    if any(template.MARK in value for row in rows for value in row):
        raise RoostError("a job's values cannot hold a NUL character")
    text = "\n".join(_texts(spec))
    names = _PLACEHOLDER.findall(text)
    taken = [int(name[1:]) for name in names if name[0] == "$"]
    is_unknown = any(n.isdigit() and int(n) >= width for n in names) or max(taken, default=-1) >= len(
        spec.from_machine
    )
    if text.count(template.MARK) != 2 * len(names) or is_unknown or ("label" in names and not spec.labels):
        raise RoostError("a job's text cannot hold a NUL character")
    if len(spec.from_machine) > limits.MACHINE_VALUES or len(taken) > limits.MACHINE_VALUE_USES:
        raise RoostError(
            f"a job may take {limits.MACHINE_VALUES} values from its machine, in {limits.MACHINE_VALUE_USES:,} places"
        )
    widest = max((len(value) for row in rows for value in row), default=0)
    limits.check_job_size(size + widest * len(names))
    if spec.container:
        containers.check(spec)
    if not (spec.executable or spec.container) or not spec.folder.startswith(("/", template.MARK)):
        raise RoostError("a job needs an executable and an absolute folder")
    if any(not name or "=" in name for name in spec.environment):
        raise RoostError("the name of an environment variable cannot be empty or hold =")
    if claimed := next((name for name in spec.attributes if name.lower() in _HEADS_OWN), None):
        raise RoostError(f"the head sets the attribute {claimed}; a job cannot")
    if template.MARK in "".join(spec.route.needs):
        raise RoostError("the jobs of an array must all need the same shared paths")
    if not all(re.fullmatch(r"[\w+.-]+", scheme) for scheme in spec.route.schemes):
        raise RoostError("the jobs of an array must all use the same kind of URL for a file")
    policy = spec.on_exit
    again = policy.retries or policy.finish_if or policy.retry_memory or policy.retry_disk
    if spec.attached and (array.count > 1 or spec.hold or again):
        raise RoostError("a job that is attached to its client runs at once, alone and only once")
    if len(spec.after) + len(spec.before) > limits.DEPENDENCIES or (
        (spec.after or spec.awaits) and spec.test_node
    ):
        raise RoostError(f"a job is limited to {limits.DEPENDENCIES:,} dependencies, and a test job to none")
    storage.check(spec)
    if spec.checkpointing and (spec.attached or spec.local or spec.test_node):
        raise RoostError("only a batch job on a worker can be checkpointed")
    if spec.test_node and (spec.throttle or spec.not_before or spec.timetable):
        raise RoostError("a test job runs at once")
    if spec.test_node and (array.count > 1 or spec.hold or spec.route.needs or not spec.walltime):
        raise RoostError("a test job runs at once and alone, has a walltime, and needs no shared path")


def _texts(spec: JobSpec) -> list[str]:
    files = spec.files
    return [
        *(
            spec.folder,
            spec.executable,
            spec.name,
            spec.log,
            spec.shared_log,
            spec.start_in,
            *spec.arguments,
            *_expressions(spec).values(),
        ),
        *((spec.checkpointing and spec.checkpointing.files) or ()),
        *(files.proxy, *spec.from_machine, *spec.wording.texts.values(), *spec.wording.expressions.values()),
        *((spec.container.image, spec.container.folder_at) if spec.container else ()),
        *((*spec.java.options, *spec.java.files) if spec.java else ()),
        *(files.token, *storage.texts(spec)),
        *(files.stdin, files.stdout, files.stderr, *files.inputs, *files.outputs, *files.patterns),
        *(path for pair in (*files.staged_in, *files.staged_out) for path in (pair.on_worker, pair.stored)),
        *(text for mapping in (spec.environment, files.remaps) for item in mapping.items() for text in item),
    ]


def _expressions(spec: JobSpec) -> dict[str, str]:
    policy = spec.on_exit
    built_in = {
        "requirements": spec.requirements,
        "requirements, with the clauses that Roost adds,": spec.requirements and for_matching(spec),
        "rank": spec.rank,
        "require_gpus": spec.gpu_requirements,
        "retry_until": policy.retry_until,
        "on_exit_remove": policy.finish_if,
        "on_exit_hold": policy.hold_if,
        "on_exit_hold_reason": policy.hold_reason,
        "on_exit_hold_subcode": policy.hold_subcode,
    }
    for at, chunk in enumerate(spec.chunks):
        if chunk.requirements:
            built_in[f"the requirements of chunk {at + 1}"] = chunk.requirements
    if spec.periodic:
        built_in |= {f"the periodic {name}": text for name, text in asdict(spec.periodic).items()}
    own = {f"the attribute {name}": text for name, text in spec.attributes.items()}
    return {name: text for name, text in built_in.items() if text} | own


def check_expressions(entry: Entry, jobs: Jobs) -> None:
    for name, text in _expressions(entry.template(jobs)).items():
        try:
            expression(template.fill(text, entry.values(jobs)))
        except classad.ClassAdSyntaxError as error:
            raise RoostError(f"{name} is not a valid expression: {error}") from None
