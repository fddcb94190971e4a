"""The part of the head's store that holds sums of what finished jobs have used."""

from enum import IntEnum

from roost.model.usage import Dimension, Totals, UsageQuery
from roost.store.sql import Connection


class Series(IntEnum):
    """Each has every job. Hours are in seconds since 1970; days, and months by their first, are dates' ordinals."""

    HOURS = 0
    DAYS = 1
    USER_DAYS = 2
    USER_MONTHS = 3


_FIGURES = Totals.__struct_fields__
_COLUMNS: dict[Dimension, str] = {"user": "owner", "group": "share_group", "queue": "queue", "vo": "vo"}
_KEY = "series, period, owner, share_group, queue, vo"
SCHEMA = f"""
CREATE TABLE rollups (
    series INTEGER, period INTEGER, owner TEXT, share_group TEXT, queue TEXT, vo TEXT,
    {", ".join(f"{name} REAL NOT NULL" for name in _FIGURES)},
    PRIMARY KEY ({_KEY})
) WITHOUT ROWID;
"""
ADD = (
    f"INSERT INTO rollups VALUES ({', '.join('?' * (6 + len(_FIGURES)))})"
    f" ON CONFLICT ({_KEY})"
    f" DO UPDATE SET {', '.join(f'{name} = rollups.{name} + excluded.{name}' for name in _FIGURES)}"
)
_SUMS = ", ".join(
    f"CAST(sum({name}) AS INTEGER)" if kind is int else f"sum({name})"
    for name, kind in Totals.__annotations__.items()
)


def days(reader: Connection) -> range:
    """From the first that has any usage to the last."""
    query = "SELECT (SELECT min(period) {0}), (SELECT max(period) {0})".format(
        "FROM rollups WHERE series = ?1"
    )
    first, last = reader.execute(query, (Series.DAYS,)).fetchone()
    return range(0) if first is None else range(first, last + 1)


def of_periods(
    reader: Connection, query: UsageQuery, periods: dict[Series, list[int]]
) -> list[tuple[tuple[str, ...], Totals]]:
    """The sums over them all, in order of names."""
    condition, values = _filter(query)
    names, count = [_COLUMNS[one] for one in query.by], len(query.by)
    grouped = "GROUP BY {0} ORDER BY {0}".format(", ".join(names)) if names else ""
    parts = " UNION ALL ".join(
        f"SELECT {', '.join((*names, *_FIGURES))} FROM rollups"
        f" WHERE series = {series} AND period IN ({', '.join(map(str, some))}) {condition}"
        for series, some in periods.items()
    )
    rows = reader.execute(f"SELECT {', '.join((*names, _SUMS))} FROM ({parts}) AS parts {grouped}", values)
    return [(row[:count], Totals(*row[count:])) for row in rows if row[count] is not None]


def by_hour(
    reader: Connection, query: UsageQuery, start: float, end: float
) -> list[tuple[int, tuple[str, ...], Totals]]:
    condition, values = _filter(query)
    names, count = ", ".join(("period", *(_COLUMNS[one] for one in query.by))), len(query.by) + 1
    rows = reader.execute(
        f"SELECT {names}, {_SUMS} FROM rollups"
        f" WHERE series = {Series.HOURS} AND period >= :start AND period < :end {condition}"
        f" GROUP BY {names} ORDER BY {names}",
        values | {"start": int(start), "end": int(end)},
    ).fetchall()
    return [(row[0], row[1:count], Totals(*row[count:])) for row in rows]


def _filter(query: UsageQuery) -> tuple[str, dict[str, object]]:
    values: dict[str, object] = {one: name for one in _COLUMNS if (name := getattr(query, one)) is not None}
    conditions = [
        "AND instr(share_group || '/', :group || '/') = 1" if one == "group" else f"AND {column} = :{one}"
        for one, column in _COLUMNS.items()
        if one in values
    ]
    return " ".join(conditions), values
