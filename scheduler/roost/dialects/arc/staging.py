"""Reads ADL's DataStaging: the files that a client uploads or fetches, and those in storage."""

import re
from typing import Any

from roost.dialects.arc.elements import Node
from roost.model.activity import Awaited
from roost.model.confined import confined
from roost.model.errors import RoostError, did_you_mean
from roost.model.files import CHECKSUMS, Download, Ending, Upload
from roost.model.locations import split_options

#: These tune ARC's own cache and transfers.
_TUNING = (
    *("cache", "readonly", "threads", "secure", "blocksize", "tcpnodelay", "autodir", "encryption"),
    *("httpgetpartial", "httpputpartial", "transferprotocol", "protocol", "relativeuri", "accesslatency"),
)
_CHECKSUM = ("checksum", "checksumtype", "checksumvalue")
_ENDINGS: dict[Ending, tuple[str, bool]] = {
    "success": ("UseIfSuccess", True),
    "failure": ("UseIfFailure", False),
    "cancel": ("UseIfCancel", False),
}


def file_name(node: Node) -> str:
    if not (path := confined(node.required())):
        raise node.error(f"{node.path} must name a file")
    return path


class Staging:
    def __init__(self, node: Node, programs: set[str]) -> None:
        """`programs` are made executable, whether or not the description says so."""
        self._awaited: dict[str, Awaited] = {}
        self._downloads: dict[str, Download] = {}
        self._outputs: dict[str, None] = {}
        self._listings: dict[str, None] = {}
        self._uploads: list[Upload] = []
        self._delegations = [node.one("DelegationID").text]
        self._idle: set[str] = set()
        for file in node.all("InputFile"):
            self._input(file, programs)
        for file in node.all("OutputFile"):
            self._output(file)
        if node.one("ClientDataPush").flag() and not self._awaited:
            raise RoostError("with ClientDataPush, name each file to upload in an InputFile")

    @property
    def notes(self) -> list[str]:
        return [f"the option {name} of a URL has no effect" for name in sorted(self._idle)]

    def fields(self, log_folder: str) -> dict[str, Any]:
        """Those of `Description`."""
        return {
            "awaited": self._awaited,
            "downloads": tuple(self._downloads.values()),
            "outputs": tuple(name for name in self._outputs if not name or name != log_folder),
            "uploads": tuple(self._uploads),
            "listings": tuple(self._listings),
            "delegations": tuple(dict.fromkeys(filter(None, self._delegations))),
        }

    def _input(self, file: Node, programs: set[str]) -> None:
        name = file_name(file.one("Name"))
        earlier = self._awaited.get(name)
        is_program = (
            file.one("IsExecutable").flag() or name in programs or bool(earlier and earlier.executable)
        )
        places = [self._place(source, ("exec", "location", *_CHECKSUM)) for source in file.all("Source")]
        if name in self._downloads or (places and earlier):
            raise RoostError(f"two different inputs are called {name!r}")
        if places:
            options = {key: value for _, found in places for key, value in found.items()}
            is_program |= _is_yes(options.get("exec", ""))
            urls = tuple(url for found, _ in places for url in found)
            self._downloads[name] = Download(name, urls, _checksum(options), is_program)
        else:
            size, crc = file.one("FileSize"), file.one("Checksum")
            checksum = f"cksum:{crc.number():x}" if crc.text else ""
            self._awaited[name] = Awaited(is_program, size.number() if size.text else None, checksum)

    def _output(self, file: Node) -> None:
        given, targets = file.one("Name").required(), file.all("Target")
        name = "" if given == "/" else confined(given.removeprefix("@"))
        if given.startswith("@"):
            if targets or not name:
                raise RoostError(
                    f"{given[:100]!r} must name a list of outputs, which gives their URLs itself"
                )
            self._listings[name] = None
        elif not targets:
            self._outputs[name] = None
        for target in targets:
            urls, options = self._place(
                target, ("overwrite", "preserve", "location", "mandatory", *_CHECKSUM)
            )
            self._idle.update(options.keys() & _CHECKSUM)
            always = _is_yes(options.get("preserve", ""))
            when = tuple(e for e, (flag, usual) in _ENDINGS.items() if target.one(flag).flag(usual) or always)
            flag = target.one("CreationFlag").text.lower()
            if flag not in ("", "overwrite", "dontoverwrite"):
                raise target.error(f"{target.path}/CreationFlag must be overwrite or dontOverwrite")
            overwrite = flag == "overwrite" or _is_yes(options.get("overwrite", ""))
            optional = not (target.one("Mandatory").flag() or _is_yes(options.get("mandatory", "")))
            self._uploads += [Upload(name or "*", url, when, optional, overwrite) for url in urls]

    def _place(self, node: Node, known: tuple[str, ...]) -> tuple[list[str], dict[str, str]]:
        """The URL and its other locations, without their options, and those options."""
        url, options = split_options(node.one("URI").required())
        urls = [url]
        for option in node.all("Option"):
            name, value = option.one("Name").required().lower(), option.one("Value").text
            if name == "location":
                urls.append(split_options(value)[0])
            options[name] = value
        self._delegations.append(node.one("DelegationID").text)
        for name in options.keys() - known:
            if name not in _TUNING:
                hint = did_you_mean(name[:100], [*known, *_TUNING])
                raise RoostError(f"the option {name[:100]!r} of a URL is not supported{hint}")
            self._idle.add(name)
        return urls, options


def _is_yes(text: str) -> bool:
    return text.lower() in ("yes", "true", "1")


def _checksum(options: dict[str, str]) -> str:
    """`checksum` with no value only asks ARC to compare what storage itself reports."""
    kind, _, value = options.get("checksum", "").lower().partition(":")
    kind, value = options.get("checksumtype", kind).lower(), options.get("checksumvalue", value).lower()
    if value and not (kind in CHECKSUMS and re.fullmatch("[0-9a-f]{1,128}", value)):
        raise RoostError(f"a checksum is TYPE:HEX, with one of the types {', '.join(CHECKSUMS)}")
    return f"{kind}:{value}" if value else ""
