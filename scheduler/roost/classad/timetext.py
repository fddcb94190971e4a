"""Absolute and relative times as text. The local time zone is always UTC."""

import re
import time

from roost.classad.values import AbsTime, RelTime, truncate

_LONGEST = 100
_ABSOLUTE = r"(?a)\D*+(\d{4})" + r"\D*+(?>(\d\d)?)" * 5 + r"\D*+"
_RELATIVE = r"(?ai)(-?)(?:(\d*)[d+])?(?:(\d*)[h:])??(?:(\d*)[m:])?(\d*\.?\d+|\d+\.)?s?"


def calendar(seconds: int) -> time.struct_time | None:
    """The date and time of day, or None if the year is out of reach."""
    return time.gmtime(seconds) if abs(seconds) < 1 << 55 else None


def epoch_seconds(year: int, month: int, day: int, hours: int, minutes: int, seconds: int) -> int:
    """Fields outside their range carry over, so that month 13 is next January."""
    year, month = divmod(year * 12 + month - 3, 12)
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719469
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def read_absolute(text: str) -> AbsTime | None:
    if len(text) > _LONGEST:
        return None
    offset = 0
    if zone := re.search(r"(?a)(?<=.)([+-])(\d\d):?(\d\d)\Z", text):
        offset = int(zone[1] + "1") * (int(zone[2]) * 3600 + int(zone[3]) * 60)
        text = text[: zone.start()]
    match = re.fullmatch(_ABSOLUTE, text)
    if not match:
        return None
    year, month, day, hours, minutes, seconds = (int(field) for field in match.groups("0"))
    return AbsTime(
        epoch_seconds(year, month if match[2] else 1, day, hours, minutes, seconds) - offset, offset
    )


def read_relative(text: str) -> RelTime | None:
    match = re.fullmatch(_RELATIVE, "".join(text.split())) if len(text) <= _LONGEST else None
    if not match:
        return None
    days, hours, minutes, seconds = (float(field or 0) for field in match.groups()[1:])
    total = days * 86400 + hours * 3600 + minutes * 60 + seconds
    return RelTime(-total if match[1] else total)


def clock_fields(seconds: int) -> tuple[int, int, int, int]:
    """Days, hours, minutes and seconds in a length of time, whatever its sign."""
    minutes, seconds = divmod(abs(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return *divmod(hours, 24), minutes, seconds


def write(value: AbsTime | RelTime) -> str:
    if isinstance(value, AbsTime):
        date = calendar(value.seconds + value.offset)
        hours, minutes = divmod(abs(value.offset) // 60, 60)
        zone = f"{'+' if value.offset > 0 else '-'}{hours:02}:{minutes:02}"
        return (time.strftime(f"{date.tm_year:04}-%m-%dT%H:%M:%S", date) if date else "") + zone
    days, hours, minutes, seconds = clock_fields(truncate(value.seconds))
    text = f"{seconds + abs(value.seconds) % 1:02g}"
    if days or hours or minutes:
        text = f"{minutes:02}:{text}"
    if days or hours:
        text = f"{hours:02}:{text}"
    return ("-" if value.seconds < 0 else "") + (f"{days}+{text}" if days else text)
