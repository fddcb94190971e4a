"""A job's folder, executable, standard streams and transferred files."""

import os
import re
import stat
from typing import Literal, NamedTuple

from roost.dialects.htcondor.commands import Commands
from roost.dialects.htcondor.macro_functions import unquote
from roost.model import limits, template
from roost.model.spec import Files
from roost.model.text import clean_script

Mode = Literal["auto", "sandbox", "in_place"]
_MODES: dict[str, Mode] = {
    "YES": "sandbox",
    "NO": "in_place",
    "IF_NEEDED": "auto",
    "TRUE": "sandbox",
    "FALSE": "in_place",
}
_MOMENTS = {
    "ON_EXIT": "",
    "NEVER": "",
    "ON_EXIT_OR_EVICT": "acts as ON_EXIT: files do not come back from a job that is stopped",
    "ON_SUCCESS": "acts as ON_EXIT: files come back from a job that failed, too",
}
_URL = re.compile(r"[\w\0+.-]+://")
_HEAD_BYTES = 4096


class Program(NamedTuple):
    #: The text to run in place of the file, if the file would not run as it is.
    script: bytes = b""
    #: It is a binary that only a transferred copy can make executable.
    needs_copy: bool = False


def absolute(folder: str, name: str) -> str:
    """`..` is left to the file system, since what comes before it may be a link."""
    path = os.path.join(folder, name)
    if ".." not in path.split("/"):
        return os.path.normpath(path)
    parent, base = os.path.split(path)
    return path if template.MARK in parent else os.path.normpath(os.path.join(os.path.realpath(parent), base))


def _local(name: str) -> str:
    if _URL.match(name):
        raise ValueError(f"{name} is a URL, which Roost does not transfer; copy it in the job's script")
    return name


def _stream(name: str) -> str:
    return "" if name == os.devnull else _local(name)


def _names(text: str) -> tuple[str, ...]:
    return tuple(_local(name.strip()) for name in re.split("[,\n]", unquote(text, '"')) if name.strip())


def _remaps(text: str) -> dict[str, str]:
    remaps = {}
    for entry in re.split(r"(?<!\\);", unquote(text, '"')):
        sides = [
            re.sub(r"\\([=;])", r"\1", side.strip()) for side in re.split(r"(?<!\\)=", entry, maxsplit=1)
        ]
        if len(sides) == 2 and all(sides):
            remaps[sides[0]] = _local(sides[1])
        elif entry.strip():
            raise ValueError(f"'{entry.strip()}' is not of the form name = destination")
    return remaps


def job_files(commands: Commands) -> Files:
    mode: Mode = commands.choice("should_transfer_files", _MODES, "auto")
    if remark := commands.choice("when_to_transfer_output", _MOMENTS, ""):
        commands.note("when_to_transfer_output", remark)
    for key in ("stream_input", "stream_output", "stream_error"):
        if commands.flag(key, False) and mode != "in_place":
            commands.note(key, "has an effect only in a shared folder; elsewhere the whole file is copied")
    inputs: tuple[str, ...] = commands.read("transfer_input_files", _names, ())
    outputs = commands.read("transfer_output_files", _names, None)
    remaps: dict[str, str] = commands.read("transfer_output_remaps", _remaps, {})
    for key, value in (("input_files", inputs), ("output_files", outputs), ("output_remaps", remaps)):
        if value and mode == "in_place":
            raise commands.error(f"transfer_{key}", "nothing is transferred with should_transfer_files = NO")
    return Files(
        stdin=commands.read("input", _stream, ""),
        stdout=commands.read("output", _stream, ""),
        stderr=commands.read("error", _stream, ""),
        inputs=inputs,
        outputs=outputs or (),
        collect="files" if outputs is None else "none",
        remaps=remaps,
        mode=mode,
        send_executable=commands.flag("transfer_executable", None),
    )


def locate_executable(name: str, folder: str, files: Files) -> str:
    if files.send_executable is not False or files.mode != "sandbox" or name.startswith("/"):
        return absolute(folder, _local(name))
    # A bare name would be looked up in PATH.
    return f"./{name}" if name in map(os.path.basename, files.inputs) else name


def inspect_executable(path: str) -> Program:
    """Raises ValueError if no job could run the file."""
    if template.MARK in path:
        raise ValueError(f"{path} cannot exist yet, because $(Cluster) is chosen after submission")
    runnable = os.access(path, os.X_OK)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ValueError(f"{path} is not a file")
        if runnable and not os.access(path, os.R_OK):
            return Program()
        with open(path, "rb") as stream:
            head = stream.read(_HEAD_BYTES)
            if b"\0" in head and b"#!" not in head[:5]:
                return Program(needs_copy=not runnable)
            data = head + stream.read(limits.SCRIPT_BYTES)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}{_advice(path)}") from None
    if not data:
        raise ValueError(f"{path} is empty")
    if runnable and data.startswith(b"#!") and (b"\r\n" not in data or b"\0" in data):
        return Program()
    return Program(clean_script(data, path))


def _advice(path: str) -> str:
    from shutil import which

    if " " in path and os.path.isfile(path.split(" ")[0]):
        return "; a program's arguments go in the arguments command"
    found = which(os.path.basename(path))
    return f"; PATH is not searched, so write {found} if you mean that" if found and found != path else ""
