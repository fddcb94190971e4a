"""Sizes, durations and times as people write them."""

import re
from functools import lru_cache

from roost.model.errors import RoostError

KIB, MIB, GIB, TIB = 1 << 10, 1 << 20, 1 << 30, 1 << 40

_SIZES = {"": MIB, "k": KIB, "m": MIB, "g": GIB, "t": TIB}
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]+)?"


def parse_size(text: str) -> int:
    """Bytes in `512M`, `1.5 GB` or `2GiB`. Units are powers of 1024; a bare number is MB."""
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgt])(?:i?b)?)?", text.strip().lower())
    if not match:
        raise RoostError(f"{text!r} is not a size; write it like 500MB or 2GB")
    size = round(float(match[1]) * _SIZES[match[2] or ""])
    if size >= 1 << 60:
        raise RoostError(f"{text!r} is larger than any machine")
    return size


def parse_duration(text: str) -> int:
    """Seconds in `90s`, `1h30m`, `2d`, `MM:SS` or `HH:MM:SS`. A bare number is seconds."""
    clean = "".join(text.lower().split())
    if re.fullmatch(r"[0-9]{1,9}(:[0-9]{1,2}){0,2}", clean):
        return sum(int(field) * 60**place for place, field in enumerate(reversed(clean.split(":"))))
    if not re.fullmatch(rf"(?:{_NUMBER}[wdhms]){{1,5}}", clean):
        raise RoostError(f"{text!r} is not a duration; write it like 90s, 30m, 2h or 1:30:00")
    seconds = round(sum(float(n) * _SECONDS[unit] for n, unit in re.findall(rf"({_NUMBER})(.)", clean)))
    if seconds >= 1 << 40:
        raise RoostError(f"{text!r} is longer than any site will last")
    return seconds


def parse_time(text: str) -> float:
    """Seconds since the epoch at `2030-03-04`, `2030-03-04 09:00` or any ISO time. Without a zone it is local."""
    from datetime import datetime  # Most commands start quicker without it.

    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise RoostError(f"{text!r} is not a time; write it like '2030-03-04 09:00'") from None


@lru_cache(maxsize=256)
def format_size(size: float) -> str:
    """A size that `parse_size` reads back, to one decimal."""
    for unit, name in ((TIB, "TB"), (GIB, "GB"), (MIB, "MB")):
        if size >= unit:
            return f"{round(size / unit, 1):.10g}{name}"
    return f"{round(size / KIB, 1):g}KB"


def exact_size(size: int) -> str:
    """In the largest unit that makes it a whole number, after rounding up to a KB."""
    size = -(-size // KIB) * KIB
    units = ((TIB, "TB"), (GIB, "GB"), (MIB, "MB"), (KIB, "KB"))
    return next(f"{size // unit}{name}" for unit, name in units if not size % unit)


def format_duration(seconds: float) -> str:
    """A duration that `parse_duration` reads back, such as `1h30m`."""
    left, text = round(seconds), ""
    for unit in "dhms":
        count, left = divmod(left, _SECONDS[unit])
        text += f"{count}{unit}" if count else ""
    return text or "0s"
