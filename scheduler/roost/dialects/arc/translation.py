"""From a grid job's description to the job model."""

import glob
import shlex
from contextlib import nullcontext, suppress
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from roost import classad
from roost.dialects.arc.description import PRIORITY, QUEUE, Command, Description, Resources
from roost.model import software
from roost.model.errors import RoostError
from roost.model.files import Files
from roost.model.job import IDLE
from roost.model.scripts import CLEAN_IN_SHELL
from roost.model.site import Site
from roost.model.spec import Chunk, ExitPolicy, JobSpec, Periodic, Placement

_REMEDIES = {
    "memory": "raise memory in the job's description",
    "disk": "raise disk in the job's description",
    "walltime": "raise walltime in the job's description",
    "cpu_time": "raise cputime in the job's description",
}


def needs_site(job: Description) -> bool:
    asked = job.resources
    return bool(asked.software or asked.queue == QUEUE or (asked.slots > 1 and not asked.slots_per_host))


def translate(job: Description, session: str, url: str, site: Site | None) -> JobSpec:
    """The sandbox starts as a copy of the session folder, and outputs return to the same paths in it.

    `url` is the job's own. `site` is None if the job needs none, or the head has not been heard yet.
    """
    asked, program = job.resources, _program(job.command)
    chunks = _chunks(asked, site)
    is_spread = len(chunks) > 1 or chunks[0].count > 1
    is_real = asked.queue != QUEUE or (site and any(queue.name == QUEUE for queue in site.queues))
    facts = {
        "GRID_GLOBAL_JOBID": url.rpartition("/")[2],
        "GRID_GLOBAL_JOBURL": url,
        "GRID_GLOBAL_JOBHOST": urlsplit(url).hostname or "",
        "GRID_GLOBAL_JOBINTERFACE": "org.nordugrid.arcrest",
    }
    expiry = f"JobStatus == {IDLE} && time() > {job.not_after}"
    return JobSpec(
        session,
        program,
        (program, *job.command.arguments),
        script=_launcher(job),
        environment=job.environment | facts,
        name=job.name,
        chunks=chunks,
        placement=Placement("scatter" if is_spread and asked.slots_per_host else "free", asked.exclusive),
        walltime=asked.walltime or -(-asked.cpu_time // asked.slots),
        cpu_time=asked.cpu_time,
        requirements=_requirements(asked),
        queue=asked.queue if is_real else "",
        runtimes=_runtimes(asked, site),
        priority=job.priority - PRIORITY,
        not_before=job.not_before,
        periodic=Periodic(cancel_if=expiry) if job.not_after else None,
        mail=job.mail,
        on_exit=ExitPolicy(job.command.success_code or 0),
        files=_files(job),
        remedies=_REMEDIES,
        input_retries=0,
    )


def _program(command: Command) -> str:
    return command.path if command.path.startswith("/") else f"./{command.path}"


def _launcher(job: Description) -> bytes:
    """The program is only an argument to this, so that its path is never looked up on the CE's host."""
    failure = 2 if job.command.success_code == 1 else 1

    def extra(command: Command) -> str:
        line = f"{shlex.join((_program(command), *command.arguments))} </dev/null"
        if command.success_code is None:
            return line
        complaint = f'echo {shlex.quote(command.path)} "exited with code $code" >&2'
        return f'{line}; code=$?; [ "$code" = {command.success_code} ] || {{ {complaint}; exit {failure}; }}'

    own = [_program(command) for command in (*job.before, job.command, *job.after)]
    cleaning = [f"_clean {shlex.quote(path)}" for path in dict.fromkeys(own) if not path.startswith("/")]
    lines = ["#!/bin/sh", *([CLEAN_IN_SHELL, *cleaning] if cleaning else [])]
    lines += [*map(extra, job.before), '"$@"; status=$?' if job.after else 'exec "$@"']
    if job.after:
        if (code := job.command.success_code) is not None:
            lines.append(f'[ "$status" = {code} ] || exit "$status"')
        lines += [*map(extra, job.after), 'exit "$status"']
    return "".join(f"{line}\n" for line in lines).encode()


def _chunks(asked: Resources, site: Site | None) -> tuple[Chunk, ...]:
    """Slots are on one host if the job does not say, unless no worker has that many."""
    largest = max((kind.machine.total.cpus for kind in site.kinds), default=0) if site else 0
    size = min(asked.slots_per_host, asked.slots) or (1 if 0 < largest < asked.slots else asked.slots)
    whole, rest = divmod(asked.slots, size)
    hosts = whole + bool(rest)
    wanted = [
        {
            "cpus": cpus,
            "count": count,
            "memory": asked.memory * cpus,
            "disk": asked.disk if asked.slots_per_host else -(-asked.disk // hosts),
            "mpiprocs": cpus if hosts > 1 else 1,
        }
        for cpus, count in ((size, whole), (rest, 1))
        if cpus
    ]
    try:
        return msgspec.convert(wanted, tuple[Chunk, ...])
    except msgspec.ValidationError:
        raise RoostError("the job asks for more than any machine has") from None


def _requirements(asked: Resources) -> str:
    wanted = {"Arch": {"amd64": "x86_64", "arm64": "aarch64"}.get(asked.platform.lower(), asked.platform)}
    if asked.system.lower() == "linux":
        wanted["OpSys"] = asked.system
    elif asked.system_version:
        wanted["os"] = asked.system + asked.system_version.partition(".")[0]
    else:
        wanted["osfamily"] = asked.system
    return " && ".join(f"TARGET.{name} == {classad.quote(value)}" for name, value in wanted.items() if value)


def _runtimes(asked: Resources, site: Site | None) -> tuple[software.Runtime, ...]:
    """The site's tags only describe it, so a job that names one needs nothing set up."""
    if not site:
        return tuple(software.Runtime((one.name,), one.options) for one in asked.software if not one.optional)
    published = {name for kind in site.kinds for name in software.offered(kind.machine.attributes)}
    chosen = []
    for one in asked.software:
        if one.name in published or one.name not in site.tags:
            with suppress(RoostError) if one.optional else nullcontext():
                chosen.append(software.choose(one.name, published, one.options))
    return tuple(chosen)


def _files(job: Description) -> Files:
    """As at any ARC site, an output that the client is to fetch need not be made."""
    kept = {glob.escape(name): name for name in job.outputs if name not in ("", job.stdout, job.stderr)}
    files = Files(
        job.stdin,
        job.stdout,
        job.stderr,
        inputs=("./",) if job.awaited or job.folders else (),
        patterns=tuple(kept),
        remaps=kept,
        collect="tree" if "" in job.outputs else "none",
        downloads=job.downloads,
        uploads=job.uploads,
        listings=job.listings,
        mode="sandbox",
        send_executable=False,
    )
    return replace(files, on_worker=("stdin",)) if job.stdin and job.stdin not in job.awaited else files
