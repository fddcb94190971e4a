"""What must hold for any input."""

import re
from contextlib import contextmanager

from msgspec import msgpack
from tests.support.site import Site, machine, settings_of

from roost.core import vetting
from roost.core.admission import admit
from roost.model.errors import RoostError
from roost.model.job import Submission
from roost.policy.rules import Rules
from roost.wire import calls

_PYTHONS = re.compile(
    "invalid literal|could not convert|cannot convert|values to unpack|substring not found|is not in list"
    "|codec can't|math domain|Exceeds the limit|slice step|empty range|embedded null|Invalid IPv6|Port out of"
)
_RULES = Rules(settings_of())


class Finding(Exception):
    """The message names the kind of fault, and holds nothing of the input."""


def require(condition, fault):
    if not condition:
        raise Finding(fault)


@contextmanager
def located(pattern=r"[^\n]*:[0-9]+: "):
    """A refusal must say where the mistake is."""
    try:
        yield
    except RoostError as error:
        if not re.match(pattern, str(error)):
            raise Finding("a refusal names no file and line") from error
        raise


def survives_storing(value):
    encoded = msgpack.encode(value)
    again = msgpack.decode(encoded, type=type(value))
    require(msgpack.encode(again) == encoded, "what was stored reads back as something else")
    return again


def admitted(arrays):
    """The jobs' way to the head, and from there to its store."""
    request = survives_storing(calls.Submit(arrays, "0" * 32))
    try:
        entry = admit(Submission(1, "ann", "login", 0.0, request.arrays, "ann"), _RULES)
    except RoostError:
        return
    survives_storing(entry.submission)
    if not any(array.spec.after or array.spec.before or array.spec.test_node for array in arrays):
        _placed(entry)


def _placed(entry):
    site = Site(wn1=machine(cpus=2, shared=("/",)))
    try:
        list(vetting.vet(site.scheduler.moves, entry, None, 0.0))
    except RoostError:
        return
    site.scheduler.submit(entry)
    site.scheduler.place(0.0, 4)
    for _, order in site.scheduler.take_orders():
        survives_storing(order)


def however_saved(read, data):
    """`read`'s result, or None if it refuses. A copy saved on Windows must fare the same."""

    def outcome(content):
        try:
            return read(content), ""
        except RoostError as error:
            if words := _PYTHONS.search(str(error)):
                raise Finding(f"a refusal passes on Python's own words, {words[0]}") from error
            return None, re.sub(r"column \d+", "", str(error))

    found = outcome(data)
    if not re.search(b"[\r\0]|\xef\xbb\xbf|^[\xfe\xff]", data):
        windows = outcome(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
        require(windows == found, "a copy with a byte order mark and CRLF has another result")
    return found[0]
