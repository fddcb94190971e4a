"""Parses EMI ADL, the language in which ARC's clients send every job."""

import os
import re
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

from roost.dialects.arc import limits, xrsl
from roost.dialects.arc.description import PRIORITY, RERUNS, Command, Description, Resources, Software
from roost.dialects.arc.documents import parse_xml
from roost.dialects.arc.elements import Node, local_name
from roost.dialects.arc.periods import seconds_in
from roost.dialects.arc.staging import Staging, file_name
from roost.model.errors import RoostError
from roost.model.limits import NAME_CHARACTERS
from roost.model.mail import OCCASIONS, Mail, Occasion, check_address
from roost.model.spec import NAME
from roost.model.typography import slip

_ADVICE = {
    "ParallelEnvironment": "use NumberOfSlots and SlotsPerHost, and start the ranks from the job's script",
    "Coprocessor": "ask the site for a queue that has one",
    "NetworkInfo": "ask the site for a queue that has it",
    "Benchmark": "give WallTime for the site's own workers",
}
#: By the element that holds them.
_WITHOUT_EFFECT = {
    "Application": {
        "RemoteLogging": "the site does its own accounting",
        "CredentialService": "renew the job's proxy with arcrenew",
        "AccessControl": "only its owner can reach a job",
    },
    "Resources": {"IndividualVirtualMemory": "only physical memory is limited"},
}
_END: tuple[Occasion, ...] = ("success", "failure", "cancel")
_OCCASIONS: dict[str, tuple[Occasion, ...]] = {
    **dict.fromkeys(("ACCEPTED", "PREPROCESSING", "PROCESSING", "PROCESSING-RUNNING"), ("start",)),
    **dict.fromkeys(("POSTPROCESSING", "TERMINAL"), _END),
}


def split(data: bytes) -> list[Element | RoostError]:
    """The descriptions in a request, each still to be parsed, so that one bad job refuses no other."""
    descriptions: list[Element | RoostError]
    if xrsl.is_xrsl(data):
        descriptions = xrsl.to_adl(data)
    elif data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"["):
        raise RoostError("a job description must be EMI ADL or xRSL; send JDL with glite-wms-job-submit")
    else:
        root = parse_xml(data)
        elements = list(root) if local_name(root) == "ActivityDescriptions" else [root]
        if not elements or any(local_name(element) != "ActivityDescription" for element in elements):
            raise RoostError("expected an ActivityDescription, or several inside ActivityDescriptions")
        descriptions = [*elements]
    if len(descriptions) > limits.JOBS_PER_REQUEST:
        raise RoostError(f"a request is limited to {limits.JOBS_PER_REQUEST:,} jobs")
    return descriptions


def parse(element: Element, queue: str = "") -> Description:
    """`queue` is for a job that names none."""
    root = Node(element)
    identification, application = root.one("ActivityIdentification"), root.one("Application")
    command = _command(application.one("Executable"))
    before, after = (tuple(map(_command, application.all(f"{when}Executable"))) for when in ("Pre", "Post"))
    staging = Staging(root.one("DataStaging"), {each.path for each in (command, *before, *after)})
    log_folder, rerun = _stream(application.one("LoggingDirectory")), application.one("Rerun")
    notes = [
        f"{name} has no effect: {why}"
        for parent, names in _WITHOUT_EFFECT.items()
        for name, why in names.items()
        if root.one(parent).skip(name)
    ]
    notes += [f"in an Argument, {remark}" for remark in dict.fromkeys(map(slip, command.arguments)) if remark]
    job = Description(
        command,
        before,
        after,
        dict(map(_variable, application.all("Environment"))),
        identification.one("Name").text,
        _annotations(identification),
        _resources(root.one("Resources"), queue),
        stdin=_stream(application.one("Input")),
        stdout=_stream(application.one("Output")),
        stderr=_stream(application.one("Error")),
        log_folder=log_folder,
        priority=min(application.one("Priority").number(least=1) or PRIORITY, 100),
        reruns=rerun.number() if rerun.text else RERUNS,
        not_before=_moment(application.one("StartTime")),
        not_after=_moment(application.one("ExpirationTime")),
        keep=seconds_in(application.one("WipeTime").text or "0", "WipeTime"),
        mail=_mail(application.all("Notification")),
        dry_run=application.one("DryRun").flag(),
        notes=(*notes, *staging.notes),
        **staging.fields(log_folder),
    )
    root.refuse_unread(_ADVICE)
    _check(job)
    return job


def queue_name(name: str) -> str:
    """The head knows which there are."""
    if name and not re.fullmatch(NAME, name):
        raise RoostError(f"{name[:100]!r} is not the name of a queue")
    return name


def _command(node: Node) -> Command:
    path, code = node.one("Path"), node.one("FailIfExitCodeNotEqualTo")
    return Command(
        path.text if path.required().startswith("/") else file_name(path),
        tuple(argument.verbatim for argument in node.all("Argument")),
        code.number() if code.text else None,
    )


def _annotations(identification: Node) -> tuple[str, ...]:
    if (kind := identification.one("Type").text) not in ("", "single"):
        raise identification.one("Type").error(f"jobs of the type {kind[:100]!r} are not supported")
    names = ("Description", "Annotation", "ActivityOldID")
    return tuple(node.text for name in names for node in identification.all(name))


def _variable(node: Node) -> tuple[str, str]:
    name = node.one("Name").required()
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise node.error(f"{name[:100]!r} is not a name for an environment variable")
    return name, node.one("Value").verbatim


def _resources(node: Node, queue: str) -> Resources:
    slots, system = node.one("SlotRequirement"), node.one("OperatingSystem")
    per_host = slots.one("SlotsPerHost").number(least=1)
    count = slots.one("NumberOfSlots").number(least=1) or per_host or 1
    if node.one("NodeAccess").text not in ("", "outbound"):
        raise node.one("NodeAccess").error(
            "NodeAccess can only be outbound: the site promises no way in to its workers"
        )
    node.one("RemoteSessionAccess").flag()  # A running job's files can always be read.
    family, name = system.one("Family").text, system.one("Name").text
    cpu_times = (node.one("TotalCPUTime").number(), node.one("IndividualCPUTime").number() * count)
    return Resources(
        count,
        count if slots.one("SlotsPerHost").marked("useNumberOfSlots") else per_host,
        slots.one("ExclusiveExecution").flag(),
        node.one("IndividualPhysicalMemory").number(),
        node.one("DiskSpaceRequirement").number(),
        node.one("WallTime").number(),
        min(filter(None, cpu_times), default=0),
        queue_name(node.one("QueueName").text) or queue,
        node.one("Platform").text,
        name or family,
        system.one("Version").text,
        # The second spelling is that of some releases of HTCondor.
        tuple(map(_software, (*node.all("RuntimeEnvironment"), *node.all("RunTimeEnvironment")))),
    )


def _software(node: Node) -> Software:
    name = "-".join(filter(None, (node.one("Name").required(), node.one("Version").text)))
    return Software(name, tuple(option.verbatim for option in node.all("Option")), node.marked("optional"))


def _mail(notifications: list[Node]) -> Mail | None:
    when: set[Occasion] = set()
    to: dict[str, None] = {}
    for node in notifications:
        if node.one("Protocol").text not in ("", "email"):
            raise node.error(f"{node.path}/Protocol can only be email")
        for state in [each.text for each in node.all("OnState")] or ["TERMINAL"]:
            if state not in _OCCASIONS:
                raise node.error(f"{node.path}/OnState must be one of {', '.join(_OCCASIONS)}")
            when.update(_OCCASIONS[state])
        to |= dict.fromkeys(check_address(each.required()) for each in node.all("Recipient"))
    return Mail(tuple(name for name in OCCASIONS if name in when), tuple(to)) if to else None


def _moment(node: Node) -> int:
    """ARC's clients write 20270104120000Z. A time without a zone is UTC."""
    try:
        found = datetime.fromisoformat(re.sub(r"^(\d{8})(?=\d{6})", r"\1T", node.text or "1970-01-01"))
        return max(int(found.replace(tzinfo=found.tzinfo or UTC).timestamp()), 0)
    except ValueError:
        raise node.error(
            f"{node.path} must be a time like 2030-01-31T12:00:00Z, not {node.text[:50]!r}"
        ) from None


def _stream(node: Node) -> str:
    return "" if node.text in ("", os.devnull) else file_name(node)


def _check(job: Description) -> None:
    inputs = {*job.awaited, *(download.name for download in job.downloads)}
    if len(job.name) > NAME_CHARACTERS:
        raise RoostError(f"a job's name is limited to {NAME_CHARACTERS} characters")
    if sum(map(len, (inputs, job.outputs, job.uploads, job.listings, job.folders))) > limits.FILES_PER_JOB:
        raise RoostError(f"a job is limited to {limits.FILES_PER_JOB:,} inputs, outputs and folders for them")
    if max(job.resources.walltime, job.resources.cpu_time) > limits.SECONDS:
        raise RoostError("the job asks for more than a hundred years")
    if not (job.command.path.startswith("/") or job.command.path in inputs or job.before):
        raise RoostError(
            f"the executable {job.command.path!r} is not an InputFile; "
            "declare it, or give the absolute path of a program on the workers"
        )
    if job.stdin and job.stdin not in inputs:
        raise RoostError(f"the standard input {job.stdin!r} is not an InputFile")
    if both := {*inputs, job.stdout, job.stderr}.intersection(job.folders):
        raise RoostError(f"{min(both)!r} is used both as a file and as a folder")
