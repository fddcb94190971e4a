"""Usage by period, from the store's sums. The number of jobs does not matter."""

import time
from calendar import monthrange
from collections import defaultdict
from datetime import date, datetime, timedelta

from roost.model.errors import RoostError
from roost.model.usage import Period, UsageQuery, UsageReport, UsageRow
from roost.store import rollups
from roost.store.rollups import Series
from roost.store.sql import Connection

#: A page ends with the period that takes it past this.
_PAGE_ROWS = 5000
_DAY = timedelta(1)
_LABELS: dict[Period, str] = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y", "all": ""}


def report(reader: Connection, query: UsageQuery, today: date) -> UsageReport:
    """A page, from the query's first day on."""
    until = query.until or today
    since = query.since or date.fromordinal(
        min(max(until.toordinal() - query.days + 1, 1), until.toordinal())
    )
    if since > until:
        raise RoostError(f"the report would start on {since}, after it ends on {until}")
    if query.period == "hour" and _has_users(query):
        raise RoostError("users' usage is kept by the day; hours are for groups, queues and VOs")
    if len(set(query.by)) < len(query.by):
        raise RoostError(f"{', '.join(query.by)} names something twice")
    page, known = UsageReport(since, until, time.strftime("%Z"), []), rollups.days(reader)
    if not known:
        return page
    day, last = max(since, date.fromordinal(known[0])), min(until, date.fromordinal(known[-1]))
    while day <= last:
        if len(page.rows) >= _PAGE_ROWS:
            page.more = day
            break
        end = min(_last_day(day, query.period), last)
        page.rows += _hours(reader, query, day) if query.period == "hour" else _days(reader, query, day, end)
        day = end + _DAY
    return page


def _has_users(query: UsageQuery) -> bool:
    return "user" in query.by or query.user is not None


def _last_day(day: date, period: Period) -> date:
    match period:
        case "hour" | "day":
            return day
        case "week":
            return day + timedelta(6 - day.weekday())
        case "month":
            return day.replace(day=monthrange(day.year, day.month)[1])
        case "year":
            return day.replace(month=12, day=31)
    return date.max


def _days(reader: Connection, query: UsageQuery, first: date, last: date) -> list[UsageRow]:
    periods: defaultdict[Series, list[int]] = defaultdict(list)
    day, has_users = first, _has_users(query)
    while day <= last:
        end = _last_day(day, "month")
        if has_users and day.day == 1 and end <= last:
            periods[Series.USER_MONTHS].append(day.toordinal())
        else:
            some = range(day.toordinal(), min(end, last).toordinal() + 1)
            periods[Series.USER_DAYS if has_users else Series.DAYS] += some
        day = end + _DAY
    label = first.strftime(_LABELS[query.period])
    return [UsageRow(label, *found) for found in rollups.of_periods(reader, query, periods)]


def _hours(reader: Connection, query: UsageQuery, day: date) -> list[UsageRow]:
    rows = rollups.by_hour(reader, query, time.mktime(day.timetuple()), time.mktime((day + _DAY).timetuple()))
    labels = {
        hour: datetime.fromtimestamp(hour).astimezone().isoformat(timespec="minutes")
        for hour in {row[0] for row in rows}
    }
    return [UsageRow(labels[hour], names, totals) for hour, names, totals in rows]
