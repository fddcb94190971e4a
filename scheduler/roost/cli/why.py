"""`roost why`."""

import shlex
import time

from roost.cli import options, output
from roost.cli.listing import run_time
from roost.client.api import Client
from roost.model import template
from roost.model.job import Event, JobView
from roost.model.spec import JobSpec
from roost.model.text import printable
from roost.model.units import format_duration, format_size

_STEPS = {
    "submit": "submitted",
    "start": "started",
    "stop": "told to stop",
    "hold": "held",
    "release": "released",
    "redeliver": "released",
    "cancel": "cancelled",
    "complete": "completed",
    "fail": "failed",
    "retry": "queued for a retry",
    "requeue": "queued again",
    "lose": "lost",
    "find": "found running",
}


def why(arguments: list[str]) -> int:
    parser = options.parser("why")
    parser.add_argument(
        "id", type=options.job_id, metavar="ID", help="without an index, its first unfinished job"
    )
    with Client() as client:
        found = client.describe(parser.parse_args(arguments).id)
    jobs, explanation = found.view.jobs, found.explanation
    verdict = f"waiting: {explanation.reason}" if explanation else output.state_and_reason(jobs)
    print(printable(f"{output.label(jobs)} {verdict}"))
    if explanation:
        print("\nWorkers that")
        output.table((), ((condition, str(left)) for condition, left in explanation.steps), "  ")
    print()
    output.table((), _facts(found.view, found.spec))
    if found.events:
        print()
        output.table((), map(_step, found.events))
    return 0


def _facts(view: JobView, spec: JobSpec | None) -> list[tuple[str, str]]:
    jobs, request, usage = view.jobs, view.request, view.jobs.usage

    def amount(asked: int, used: int | None) -> str:
        given = format_size(asked) if asked else "a core's share for each CPU"
        return given if used is None else f"{given}, used {format_size(used)}"

    limit = format_duration(view.walltime) if view.walltime else "no limit"
    facts = [
        ("Owner", view.owner),
        (
            "CPUs",
            f"{request.cpus}, used {format_duration(usage.cpu_seconds)}" if usage else str(request.cpus),
        ),
        ("Memory", amount(request.memory, usage.memory if usage else None)),
        ("Disk", amount(request.disk, usage.disk if usage else None)),
        (
            "Walltime",
            f"{limit}, ran {format_duration(run_time(jobs, time.time()))}" if jobs.attempt else limit,
        ),
    ]
    if spec:
        command = shlex.join((spec.executable, *spec.arguments)).replace(template.SANDBOX, "$ROOST_SANDBOX")
        where = (
            "used in place" if spec.route.in_place else "the job runs in a sandbox, and files are transferred"
        )
        facts += [("Command", command), ("Folder", f"{spec.folder} ({where})")]
    return facts


def _step(event: Event) -> tuple[str, str]:
    jobs = event.jobs
    step = _STEPS.get(event.cause, event.cause)
    if event.cause == "start":
        step += f" on {jobs.node}, attempt {jobs.attempt}"
    elif jobs.reason:
        step = jobs.reason if jobs.reason.startswith(step) else f"{step}: {jobs.reason}"
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(jobs.since)), step
