"""A job's folder, executable, standard streams and transferred files."""

import os
import re
import stat
from typing import Literal, NamedTuple

from roost.dialects.htcondor.commands import Commands
from roost.dialects.htcondor.evaluation import NeedsCluster
from roost.dialects.htcondor.macro_functions import unquote
from roost.model import limits, template
from roost.model.errors import InputError
from roost.model.files import Files
from roost.model.scripts import as_unix, check_interpreter, clean_script
from roost.model.units import MIB
from roost.transfer import urls

Mode = Literal["auto", "sandbox", "in_place"]
_MODES: dict[str, Mode] = {
    "YES": "sandbox",
    "NO": "in_place",
    "IF_NEEDED": "auto",
    "TRUE": "sandbox",
    "FALSE": "in_place",
}
_MOMENTS = dict.fromkeys(("ON_EXIT", "NEVER", "ON_EXIT_OR_EVICT", "ON_SUCCESS"))
#: Each stream's name in the model, and its command.
_STREAMS: tuple[tuple[Literal["stdin", "stdout", "stderr"], str], ...] = (
    ("stdin", "input"),
    ("stdout", "output"),
    ("stderr", "error"),
)
#: How a script in that encoding starts.
_UTF16 = (b"\xff\xfe", b"\xfe\xff", b"#\0!\0", b"\0#\0!")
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
    if urls.is_url(name):
        raise ValueError(
            "a program cannot be a URL; list that in transfer_input_files, give its file's name here, "
            "and set transfer_executable = false"
        )
    return name


def _url(text: str) -> str:
    if not urls.is_url(url := unquote(text, '"')):
        raise ValueError(f"{text} is not a URL; for a folder, use output_directory")
    return url


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in re.split("[,\n]", unquote(text, '"')) if name.strip())


def _remaps(text: str) -> dict[str, str]:
    remaps = {}
    for entry in re.split(r"(?<!\\);", unquote(text, '"')):
        sides = [
            re.sub(r"\\([=;])", r"\1", side.strip()) for side in re.split(r"(?<!\\)=", entry, maxsplit=1)
        ]
        if len(sides) == 2 and all(sides):
            remaps[sides[0]] = sides[1]
        elif entry.strip():
            raise ValueError(f"'{entry.strip()}' is not of the form name = destination")
    return remaps


def job_files(commands: Commands) -> Files:
    mode: Mode = commands.choice("should_transfer_files", _MODES, "auto")
    commands.choice("when_to_transfer_output", _MOMENTS, None)
    inputs: tuple[str, ...] = commands.read("transfer_input_files", _names, ())
    outputs = commands.read("transfer_output_files", _names, None)
    if any(map(urls.is_url, outputs or ())):
        raise commands.error(
            "transfer_output_files", "name the file here, and its URL in transfer_output_remaps"
        )
    remaps: dict[str, str] = commands.read("transfer_output_remaps", _remaps, {})
    url, folder = (
        commands.read("output_destination", _url, ""),
        unquote(commands.text("output_directory"), '"'),
    )
    if url and folder:
        raise commands.error("output_directory", "give either this or output_destination")
    for key, value in (
        ("transfer_input_files", inputs),
        ("transfer_output_files", outputs),
        ("transfer_output_remaps", remaps),
        ("output_destination", url),
        ("output_directory", folder),
    ):
        if value and mode == "in_place":
            raise commands.error(key, "nothing is transferred with should_transfer_files = NO")
    on_worker = tuple(name for name, key in _STREAMS if not commands.flag(f"transfer_{key}", True))
    paths = {
        name: _stream(commands, name, key, url or folder, stays=name in on_worker) for name, key in _STREAMS
    }
    return Files(
        stdin=paths["stdin"],
        stdout=paths["stdout"],
        stderr=paths["stderr"],
        inputs=inputs,
        outputs=outputs or (),
        collect="files" if outputs is None else "none",
        remaps=remaps,
        mode=mode,
        send_executable=commands.flag("transfer_executable", None),
        relative_paths=commands.flag("preserve_relative_paths", False),
        destination=url or folder,
        streamed=tuple(name for name, key in _STREAMS if commands.flag(f"stream_{key}", False)),
        on_worker=on_worker,
        only_on_success=commands.text("when_to_transfer_output").upper() == "ON_SUCCESS",
        hold_if_missing=bool(outputs),
        max_input=_limit(commands, "max_transfer_input_mb"),
        max_output=_limit(commands, "max_transfer_output_mb"),
    )


def _stream(commands: Commands, name: str, key: str, destination: str, *, stays: bool) -> str:
    """An output's path starts at an output_directory. It goes to an output_destination only if it names that."""
    path = commands.text(key)
    if path in ("", os.devnull):
        return ""
    if not urls.is_url(path):
        return (
            path if stays or key == "input" or urls.is_url(destination) else os.path.join(destination, path)
        )
    if stays or commands.flag(f"stream_{key}", False):
        raise commands.error(key, "a URL is always transferred, and all at once")
    if key != "input" and (path == destination or not urls.file_name(path)):
        return urls.below(path, f"_condor_{name}")
    return path


def _limit(commands: Commands, key: str) -> int | None:
    megabytes = commands.integer(key, -1, -1)
    return None if megabytes < 0 else megabytes * MIB


def locate_executable(name: str, folder: str, files: Files) -> str:
    if files.send_executable is False and name in map(urls.file_name, filter(urls.is_url, files.inputs)):
        return f"./{name}"
    if (
        urls.is_url(name)
        or files.send_executable is not False
        or files.mode != "sandbox"
        or name.startswith("/")
    ):
        return absolute(folder, _local(name))
    # A bare name would be looked up in PATH.
    return f"./{name}" if name in map(os.path.basename, files.inputs) else name


def inspect_executable(path: str) -> Program:
    """Raises ValueError if no job could run the file."""
    if template.MARK in path:
        # Otherwise the name depends on the machine, so no one file can be looked at.
        if template.ID in path:
            raise NeedsCluster
        return Program()
    runnable = os.access(path, os.X_OK)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ValueError(f"{path} is not a file")
        if runnable and not os.access(path, os.R_OK):
            return Program()
        with open(path, "rb") as stream:
            head = stream.read(_HEAD_BYTES)
            if head.startswith(_UTF16):
                raise InputError(
                    path, 1, "this is neither a program nor UTF-8 text; save the script as UTF-8"
                )
            if b"\0" in head and b"#!" not in head[:5]:
                return Program(needs_copy=not runnable)
            data = head + stream.read(limits.SCRIPT_BYTES)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}{_advice(path)}") from None
    if not data:
        raise ValueError(f"{path} is empty")
    if runnable and data.startswith(b"#!") and as_unix(data) == data:
        check_interpreter(data, path)
        return Program()
    return Program(clean_script(data, path))


def _advice(path: str) -> str:
    from shutil import which

    if " " in path and os.path.isfile(path.split(" ")[0]):
        return "; a program's arguments go in the arguments command"
    found = which(os.path.basename(path))
    return f"; PATH is not searched, so write {found} if you mean that" if found and found != path else ""
