"""What a job's files are called within its volume."""

import os

from roost.isolation.cell import IO, SANDBOX
from roost.model.spec import JobSpec
from roost.transfer.routing import is_same

STDIN, STDOUT, STDERR = f"{IO}/stdin", f"{IO}/stdout", f"{IO}/stderr"
#: The size and time of each input, by which unchanged ones are left behind.
MANIFEST = f"{IO}/inputs"


def program(spec: JobSpec) -> str:
    """The copy of the script or of the executable."""
    name = os.path.basename(spec.executable) or "job"
    return f"{IO}/script-{name[:200]}" if spec.script else f"{SANDBOX}/{name}"


def output_streams(spec: JobSpec) -> dict[str, str]:
    """For stdout and stderr, if they are transferred, the file in the volume. They may share one."""
    files = spec.files
    joined = is_same(files.stdout, files.stderr, spec.folder)
    names = {"stdout": STDOUT, "stderr": STDOUT if joined else STDERR}
    return {stream: name for stream, name in names.items() if stream in spec.route.moved}


def has_inputs(spec: JobSpec) -> bool:
    route = spec.route
    return (
        "executable" in route.moved
        or "stdin" in route.moved
        or bool(spec.files.inputs and not route.in_place)
    )
