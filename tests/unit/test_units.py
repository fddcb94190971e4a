import pytest

from roost.model.errors import RoostError
from roost.model.units import GIB, MIB, format_duration, format_size, parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "size"), [("100", 100 * MIB), ("2g", 2 * GIB), (" 1.5 GiB ", 3 * GIB // 2), ("512kB", MIB // 2)]
)
def test_sizes(text, size):
    assert parse_size(text) == parse_size(format_size(size)) == size


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("1H 30m", 5400), ("1:30:00", 5400), ("10:00", 600), ("2d", 172800)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("parse", [parse_size, parse_duration])
@pytest.mark.parametrize("text", ["", "-1", "1,5G", "lots", "1e9", "9" * 40, "\u0663"])
def test_anything_else_is_refused(parse, text):
    with pytest.raises(RoostError, match="is not a"):
        parse(text)
