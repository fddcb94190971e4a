"""Plain scripts and commands, which say nothing about the job themselves."""

import os
import re
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from roost.model import template
from roost.model.environment import portable
from roost.model.errors import InputError
from roost.model.files import Files
from roost.model.scripts import clean_script
from roost.model.spec import JobSpec

_INTERPRETERS = {
    ".py": "python3",
    ".r": "Rscript",
    ".pl": "perl",
    ".rb": "ruby",
    ".jl": "julia",
    ".js": "node",
}
_DIRECTIVE = re.compile(rb"#(SBATCH|BSUB|\$)[ \t]+-")


def shell_command(shells: Sequence[str], arguments: Sequence[str] = ()) -> list[str]:
    """Runs the first of the shells that the worker has, or else /bin/sh."""
    from shlex import join

    line = f'for s in {join([*shells, "/bin/sh"])}; do command -v "$s" >/dev/null && exec "$s" "$@"; done'
    return ["/bin/sh", "-c", line, "sh", *arguments]


def command_job(
    command: Sequence[str], folder: str, environ: Mapping[str, str], note: Callable[[str], None]
) -> JobSpec:
    files = Files(collect="tree", keep_paths=True)
    return JobSpec(folder, command[0], tuple(command[1:]), environment=portable(environ, note), files=files)


def with_output_files(spec: JobSpec, *, array: bool) -> JobSpec:
    stem = f"roost-{template.ID}.{template.INDEX}" if array else f"roost-{template.ID}"
    return replace(spec, files=replace(spec.files, stdout=f"{stem}.out", stderr=f"{stem}.err"))


def script_job(
    data: bytes,
    command: Sequence[str],
    folder: str,
    environ: Mapping[str, str],
    note: Callable[[str], None],
    *,
    array: bool,
) -> JobSpec:
    """`data` is the text of the script that the command names, or the start of a binary."""
    file = command[0]
    spec = command_job([os.path.join(folder, file), *command[1:]], folder, environ, note)
    spec = with_output_files(spec, array=array)
    if data.startswith(b"\x7fELF"):
        return spec
    if b"\0" in data[:80]:
        raise InputError(file, 1, "this is neither a program nor UTF-8 text; save the script as UTF-8")
    script = clean_script(data, file)
    _refuse_directives(script, file)
    if not script.strip():
        raise InputError(file, 1, "the file is empty")
    if script.lstrip().startswith(b"#!"):
        script = script.lstrip()
    if not script.startswith(b"#!") and (interpreter := _INTERPRETERS.get(os.path.splitext(file)[1].lower())):
        raise InputError(
            file, 1, f"a shell would run this; start it with the line #!/usr/bin/env {interpreter}"
        )
    if b"python" in script.partition(b"\n")[0]:
        # The copy runs elsewhere, and Python would look for the script's modules beside the copy.
        beside = os.path.relpath(os.path.dirname(spec.executable), folder)
        search = ":".join(filter(None, (beside, spec.environment.get("PYTHONPATH"))))
        spec = replace(spec, environment=spec.environment | {"PYTHONPATH": search})
    return replace(spec, script=script)


def _refuse_directives(script: bytes, file: str) -> None:
    """Those schedulers read directives only before the first command."""
    for number, line in enumerate(map(bytes.strip, script.split(b"\n")), 1):
        if line and not line.startswith(b"#"):
            return
        if found := _DIRECTIVE.match(line):
            raise InputError(
                file,
                number,
                f"#{found[1].decode()} lines are not read; remove them, and give roost submit the options "
                "--cpus, --memory, --disk and --walltime",
            )
