"""`roost audit`."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from msgspec import structs

from roost.cli import options, output
from roost.client.api import Client
from roost.model.audit import Deed, DeedFilter, Verdict
from roost.model.errors import RoostError
from roost.model.units import parse_duration, parse_time
from roost.wire.audit import Deeds, ListDeeds

_EXAMPLES = """\
  roost audit
  roost audit --action drain --about wn07
  roost audit --outcome refused --since 7d --json"""
_HEADER = ("TIME", "USER", "HOST", "THROUGH", "ACTION", "OUTCOME", "SUBJECT", "RESULT", "DETAIL")


def audit(arguments: list[str]) -> int:
    parser = options.parser("audit", _EXAMPLES)
    add, moment = parser.add_argument, options.checked(_moment, zero=True)
    add("--user", default="", metavar="NAME", help="who asked")
    add("--host", default="", metavar="NAME", help="from where")
    add("--action", default="", metavar="WORD", help="such as drain, cancel, edit or reload")
    add("--outcome", default="", choices=get_args(Verdict), help="how it ended")
    add("--about", default="", metavar="TEXT", help="a part of the subject or the detail")
    add("--since", type=moment, metavar="WHEN", help="a date and time, or how long ago, such as 7d")
    add("--until", type=moment, metavar="WHEN", help="likewise")
    add("--limit", type=options.count, metavar="N", help="the latest N; default: 50, or all as JSON")
    add("--json", action="store_true", help="an array with one object for each action")
    given = parser.parse_args(arguments)
    filter = DeedFilter(*(getattr(given, name) for name in DeedFilter.__struct_fields__))
    with Client() as client:
        deeds = islice(_read(client, filter), given.limit or (None if given.json else 50))
        if given.json:
            output.json_array(map(structs.asdict, deeds))
        else:
            output.table(_HEADER, map(_row, deeds), optional=("THROUGH", "RESULT", "DETAIL"))
    return 0


def _moment(text: str) -> float:
    try:
        return parse_time(text) if "-" in text else time.time() - parse_duration(text)
    except RoostError:
        raise RoostError(f"{text!r} is not a time; write it like '2030-03-04 09:00' or 7d") from None


def _read(client: Client, filter: DeedFilter) -> Iterator[Deed]:
    page = client.call(ListDeeds(filter), Deeds)
    yield from page.deeds
    while page.cursor:
        page = client.call(ListDeeds(filter, page.cursor), Deeds)
        yield from page.deeds


def _row(deed: Deed) -> list[str]:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(deed.time))
    return [when, *(getattr(deed, name.lower()) or "-" for name in _HEADER[1:])]
