"""What a job asks of placement, with those of its attributes that its expressions use."""

from collections.abc import Collection, Iterable
from itertools import chain

from roost.core import jobad
from roost.core.jobad import Job
from roost.core.ledger import Entry
from roost.model import asked, scratch, template
from roost.model.job import Jobs
from roost.model.requirements import for_matching
from roost.policy.demand import SIZES, Demand, Fact, Gang, names_used

#: Placement supplies the sizes, a waiting job's demand must not change, and workers may have such properties.
_NOT_IN_DEMANDS = SIZES | {"servertime", "queue", "walltime"}


def attributes(entry: Entry, jobs: Jobs) -> dict[str, str]:
    filled = template.fill(entry.template(jobs).attributes, entry.values(jobs))
    return {name.lower(): text for name, text in filled.items() if name.lower() not in asked.VERIFIED}


def _facts(job: Job, names: frozenset[str] | None) -> tuple[tuple[str, Fact], ...]:
    keys = sorted((jobad.GETTERS.keys() if names is None else jobad.GETTERS.keys() & names) - _NOT_IN_DEMANDS)
    values: Iterable[tuple[str, object]] = ((key, jobad.GETTERS[key](job)) for key in keys)
    verified = sorted(asked.VERIFIED if names is None else asked.VERIFIED & names) if job.spec.grid else ()
    values = chain(values, ((key, job.get(key)) for key in verified))
    return tuple((key, value) for key, value in values if isinstance(value, Fact))


def demand(entry: Entry, jobs: Jobs, queue: str, also: Collection[str] = ()) -> Demand:
    """`also` are further expressions that look at the job: those of desktops."""
    spec = entry.template(jobs)
    needs = spec.route.needs
    domain = entry.submission.shared_domain if needs else ""
    is_apart = spec.route.in_place and not (spec.route.moved or spec.attached or spec.checkpointing)
    host = "" if is_apart and not (spec.files.staged_in or spec.files.staged_out) else entry.submission.host
    rest = (needs, domain, host, spec.walltime, queue, scratch.site_wide(spec), spec.reservation)
    requirements = for_matching(spec, jobs.checkpoint)
    request, gang = spec.chunks[0], None
    if spec.is_gang:
        gang = Gang(spec.chunks, spec.placement)
        request, also = gang.total, (*also, *{chunk.requirements for chunk in spec.chunks} - {""})
    if not spec.requirements and not spec.rank and not also and not request.requirements:
        return Demand(request, requirements, "", (), (), *rest, gang=gang)
    requirements, rank = template.fill((requirements, spec.rank), entry.values(jobs))
    own = attributes(entry, jobs)
    names = names_used((requirements, rank, *also), own)
    return Demand(
        request,
        requirements,
        rank,
        tuple(item for item in own.items() if names is None or item[0] in names),
        _facts(Job.of(entry, jobs, jobs.since), names),
        *rest,
        gang=gang,
    )


def members_ask_alike(entry: Entry, jobs: Jobs) -> bool:
    """Whether every job of the range has the demand of its first."""
    spec, wanted = entry.template(jobs), demand(entry, jobs, "")
    used = dict(wanted.attributes)
    texts = [
        spec.requirements,
        spec.rank,
        *(text for name, text in spec.attributes.items() if name.lower() in used),
    ]
    varies = any(template.MARK in text.replace(template.ID, "") for text in texts)
    job = Job.of(entry, jobs, jobs.since)
    _facts(job, frozenset(dict(wanted.facts)))
    return not varies and not job.varies
