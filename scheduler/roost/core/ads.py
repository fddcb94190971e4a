"""A job as its own expressions see it."""

from roost.core.ledger import Entry
from roost.model import template
from roost.model.job import Jobs
from roost.policy.demand import Demand, Fact, names_used


def facts(entry: Entry, jobs: Jobs) -> dict[str, Fact]:
    """What the head knows of the range's first job, under HTCondor's names in lower case."""
    known: dict[str, Fact] = {
        "owner": entry.submission.owner,
        "clusterid": jobs.submission,
        "procid": jobs.first,
        "qdate": int(entry.submission.submitted),
        "jobprio": entry.template(jobs).priority,
        "jobuniverse": 5,
        "numjobstarts": jobs.attempt,
        "numjobcompletions": jobs.completions,
        "filesystemdomain": entry.submission.shared_domain,
    }
    if jobs.node:
        known["lastremotehost"] = f"slot1@{jobs.node}"
    return known


def attributes(entry: Entry, jobs: Jobs) -> dict[str, str]:
    filled = template.fill(entry.template(jobs).attributes, entry.values(jobs))
    return {name.lower(): text for name, text in filled.items()}


def demand(entry: Entry, jobs: Jobs) -> Demand:
    spec = entry.template(jobs)
    needs = spec.route.needs
    domain = entry.submission.shared_domain if needs else ""
    host = "" if spec.route.in_place and not spec.route.moved and not spec.attached else entry.submission.host
    if not spec.requirements and not spec.rank:
        return Demand(spec.chunks[0], needs=needs, shared_domain=domain, host=host)
    requirements, rank = template.fill((spec.requirements, spec.rank), entry.values(jobs))
    own = attributes(entry, jobs)
    names = names_used((requirements, rank), own)
    return Demand(
        spec.chunks[0],
        requirements,
        rank,
        tuple(item for item in own.items() if names is None or item[0] in names),
        tuple(item for item in facts(entry, jobs).items() if names is None or item[0] in names),
        needs,
        domain,
        host,
    )


def members_ask_alike(entry: Entry, jobs: Jobs) -> bool:
    """Whether every job of the range has the demand of its first."""
    spec, asked = entry.template(jobs), demand(entry, jobs)
    used = dict(asked.attributes)
    texts = [
        spec.requirements,
        spec.rank,
        *(text for name, text in spec.attributes.items() if name.lower() in used),
    ]
    varies = any(template.MARK in text.replace(template.ID, "") for text in texts)
    return not varies and "procid" not in dict(asked.facts)
