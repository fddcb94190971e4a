"""The tests run on a later SQLite than the oldest that a supported system has, which is 3.34."""

import re
from pathlib import Path

import roost

_LATER = re.compile(
    r"ON CONFLICT\s+DO UPDATE|DROP COLUMN|AS (NOT )?MATERIALIZED|\) STRICT\b|->>"
    r"|(RIGHT|FULL)( OUTER)? JOIN|DISTINCT FROM|\b(unixepoch|octet_length|string_agg)\("
)


def test_no_statement_has_syntax_that_came_later():
    sources = {
        path: text
        for path in Path(roost.__file__).parent.rglob("*.py")
        if "INSERT " in (text := path.read_text()) or "SELECT " in text
    }
    assert sources
    assert not [(path.name, found[0]) for path, text in sources.items() if (found := _LATER.search(text))]
