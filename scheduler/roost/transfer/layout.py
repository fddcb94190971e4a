"""What a job's files are called within its volume, and when they come back."""

import os

from roost.isolation.folders import IO, SANDBOX
from roost.model.node import Sharing
from roost.model.spec import JobSpec

#: Each job has its own, so they are never shared.
TEMPORARY = Sharing(("/tmp", "/var/tmp", "/dev/shm"))

STDIN, STDOUT, STDERR = f"{IO}/stdin", f"{IO}/stdout", f"{IO}/stderr"
#: The size and time of each input, by which unchanged ones are left behind.
MANIFEST = f"{IO}/inputs"


def is_same(one: str, other: str, folder: str) -> bool:
    return os.path.normpath(os.path.join(folder, one)) == os.path.normpath(os.path.join(folder, other))


def program(spec: JobSpec) -> str:
    """The copy of the script or of the executable."""
    if spec.script:
        return f"{IO}/script-{os.path.basename(spec.executable)[:200]}"
    return f"{SANDBOX}/{input_name(spec, spec.executable)}"


def input_name(spec: JobSpec, path: str) -> str:
    """Relative to the sandbox. Empty for a folder whose contents go there."""
    if spec.files.keep_paths:
        path = os.path.normpath(os.path.join(spec.folder, path))
        if not (relative := os.path.relpath(path, spec.folder)).startswith("../") and relative != "..":
            return "" if relative == "." else relative
    name = os.path.basename(path)
    return "" if name in (".", "..") else name


def in_sandbox(path: str) -> str | None:
    """A declared output's name in the volume, unless it leads out of the sandbox."""
    name = os.path.normpath(os.path.join(SANDBOX, path))
    return name if f"{name}/".startswith(f"{SANDBOX}/") else None


def output_name(spec: JobSpec, path: str) -> str:
    """Of a declared output, relative to the job's folder. Empty for a folder whose contents go there."""
    name, remaps = os.path.basename(path), spec.files.remaps
    return remaps.get(path) or remaps.get(name) or name


def output_streams(spec: JobSpec) -> dict[str, str]:
    """For stdout and stderr, if they are transferred, the file in the volume. They may share one."""
    files = spec.files
    joined = "stderr" in spec.route.moved and is_same(files.stdout, files.stderr, spec.folder)
    names = {"stdout": STDOUT, "stderr": STDOUT if joined else STDERR}
    return {stream: name for stream, name in names.items() if stream in spec.route.moved}


def has_inputs(spec: JobSpec) -> bool:
    route = spec.route
    return (
        "executable" in route.moved
        or "stdin" in route.moved
        or bool(spec.files.inputs and not route.in_place)
    )
