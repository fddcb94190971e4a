"""Plain scripts and commands, which say nothing about the job themselves."""

import os
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from roost.model import template
from roost.model.errors import InputError
from roost.model.spec import Files, JobSpec
from roost.model.text import clean_script

#: These describe the submit host or the login session, and would mislead on a worker.
_OF_THIS_HOST = re.compile(
    r"_|DBUS_SESSION_BUS_ADDRESS|DISPLAY|HOST|HOSTNAME|OLDPWD|PWD|SHLVL|SSH_.*|TEMP|TMP|TMPDIR|XAUTHORITY"
    r"|XDG_(RUNTIME_DIR|SESSION_.*)"
)
_DIRECTIVE = re.compile(rb"#(PBS|SBATCH|BSUB|\$)[ \t]+-")


def command_job(command: Sequence[str], folder: str, environ: Mapping[str, str]) -> JobSpec:
    environment = {
        name: value
        for name, value in environ.items()
        if name and not _OF_THIS_HOST.fullmatch(name) and _is_utf8(name + value)
    }
    return JobSpec(
        folder, command[0], tuple(command[1:]), environment=environment, files=Files(collect="tree")
    )


def script_job(
    data: bytes, command: Sequence[str], folder: str, environ: Mapping[str, str], *, array: bool
) -> JobSpec:
    """`data` is the text of the script that the command names, or the start of a binary."""
    file = command[0]
    stem = f"roost-{template.ID}.{template.INDEX}" if array else f"roost-{template.ID}"
    files = Files(stdout=f"{stem}.out", stderr=f"{stem}.err", collect="tree")
    spec = command_job([os.path.join(folder, file), *command[1:]], folder, environ)
    if data.startswith(b"\x7fELF"):
        return replace(spec, files=files)
    if b"\0" in data[:80]:
        raise InputError(file, 1, "this is neither a program nor UTF-8 text; save the script as UTF-8")
    script = clean_script(data, file).lstrip()
    if not script:
        raise InputError(file, 1, "the file is empty")
    _refuse_directives(clean_script(data, file), file)
    return replace(spec, script=script, files=files)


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


def _is_utf8(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)
