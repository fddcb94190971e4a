"""Functions of time. The present is the evaluation's `now`, and the local time zone is UTC."""

import re
import time

from roost.classad.functions.numbers import to_integer
from roost.classad.functions.table import function, refusal
from roost.classad.scope import Ad, Attribute, Scope
from roost.classad.timetext import calendar, clock_fields, epoch_seconds
from roost.classad.values import ERROR, AbsTime, Operand, RelTime, truncate

_DATE_FIELDS = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")
_CLOCK_FIELDS = ("Days", "Hours", "Minutes", "Seconds")
_LONGEST_FORMATTED = 1022

function("time", 0)(lambda scope: scope.run.now)
function("currentTime", 0)(lambda scope: AbsTime(scope.run.now))
function("dayTime", 0)(lambda scope: RelTime(float(scope.run.now % 86400)))
function("timeZoneOffset", 0)(lambda _: RelTime(0.0))


def _seconds(value: Operand) -> float | None:
    if type(value) in (AbsTime, RelTime):
        return value.seconds  # type: ignore[no-any-return]
    return value if type(value) in (int, float) else None


@function("absTime", 0, 2)
def _absolute(scope: Scope, value: Operand = None, offset: Operand = 0) -> Operand:
    if value is None:
        return AbsTime(scope.run.now)
    seconds, shift = _seconds(value), _seconds(offset)
    if shift is None or type(offset) is AbsTime:
        return ERROR
    if seconds is None:
        return refusal(value)
    return value if type(value) is AbsTime else AbsTime(truncate(seconds), truncate(shift))


@function("relTime", 1)
def _relative(_: Scope, value: Operand) -> Operand:
    seconds = _seconds(value)
    return refusal(value) if seconds is None else RelTime(float(seconds))


@function("getYear", 1, date_field="tm_year")
@function("getMonth", 1, date_field="tm_mon")
@function("getDayOfYear", 1, date_field="tm_yday")
@function("getDayOfMonth", 1, date_field="tm_mday")
@function("getDayOfWeek", 1, date_field="tm_wday")
@function("getDays", 1, clock_field=0)
@function("getHours", 1, date_field="tm_hour", clock_field=1)
@function("getMinutes", 1, date_field="tm_min", clock_field=2)
@function("getSeconds", 1, date_field="tm_sec", clock_field=3)
def _field(_: Scope, value: Operand, *, date_field: str = "", clock_field: int | None = None) -> Operand:
    if type(value) is RelTime and clock_field is not None:
        return clock_fields(truncate(value.seconds))[clock_field] * (-1 if value.seconds < 0 else 1)
    if type(value) is not AbsTime or not date_field or not (date := calendar(value.seconds)):
        return ERROR
    number = getattr(date, date_field)
    # The week starts on Sunday, and the days of a year count from zero.
    return {"tm_wday": (number + 1) % 7, "tm_yday": number - 1}.get(date_field, number)


@function("splitTime", 1)
def _split(scope: Scope, value: Operand) -> Operand:
    fields: dict[str, Attribute]
    if type(value) is RelTime:
        *whole, seconds = clock_fields(truncate(value.seconds))
        numbers = [*whole, seconds + abs(value.seconds) % 1]
        if value.seconds < 0:
            numbers[next((place for place, number in enumerate(whole) if number), 3)] *= -1
        fields = {"Type": "RelativeTime", **dict(zip(_CLOCK_FIELDS, numbers, strict=True))}
    else:
        moment = _absolute(scope, value)
        if type(moment) is not AbsTime or not (date := calendar(moment.seconds + moment.offset)):
            return refusal(value)
        fields = {
            "Type": "AbsoluteTime",
            "Offset": moment.offset,
            **dict(zip(_DATE_FIELDS, date, strict=False)),
        }
    return Scope(Ad(fields), scope.run)


@function("formatTime", 0, 2)
def _format(scope: Scope, value: Operand = None, layout: Operand = "%c") -> Operand:
    if type(value) is RelTime or type(layout) is not str:
        return ERROR
    fields = value if type(value) is Scope else _split(scope, scope.run.now if value is None else value)
    if type(fields) is not Scope:
        return ERROR
    numbers = [fields.lookup(name.lower()) for name in _DATE_FIELDS]
    origin = (1900, 1, 0, 0, 0, 0)
    date = calendar(
        epoch_seconds(*(n if type(n) is int else o for n, o in zip(numbers, origin, strict=True)))
    )
    # A width such as %999999Y would have the C library fill that much memory.
    if not date or len(layout) > _LONGEST_FORMATTED or re.search(r"%[-_^#0]*[1-9][0-9]{3}", layout):
        return ERROR
    scope.run.spend(20 + 4 * len(layout))
    # These two would be read from the process's own time zone.
    fixed = {"%s": str(epoch_seconds(*date[:6])), "%Z": "UTC"}
    try:
        text = time.strftime(re.sub("%.", lambda code: fixed.get(code[0], code[0]), layout), date)
    except ValueError:
        return ERROR
    return text if len(text) <= _LONGEST_FORMATTED else ERROR


@function("interval", 1)
def _interval(scope: Scope, value: Operand) -> Operand:
    total = to_integer(scope, value)
    if type(total) is not int:
        return ERROR
    days, hours, minutes, seconds = clock_fields(total)
    text = f"{days}+{hours:02}:{minutes:02}:{seconds:02}".lstrip("0+:") or "0"
    return "-" + text if total < 0 else text
