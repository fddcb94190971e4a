"""JDL text as records and lists that know their lines. The ClassAd library parses every expression in them."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import islice
from typing import TypeAlias

from roost import classad
from roost.dialects.jdl import limits
from roost.model.errors import InputError

_STRING = r'"(?:[^"\\]++|\\.)*+"'
#: All that is dropped, and strings, in which nothing is.
_NOISE = re.compile(rf'{_STRING}|(#[^\n]*|//[^\n]*|/\*.*?\*/|\\(?=[ \t]*\n)|\xa0)|("|/\*)', re.DOTALL)
_NAME = re.compile(r"[\s;]*+(?:([A-Za-z_]\w*)\s*(=(?![=?]|!=))?)?", re.ASCII)
#: A value that needs no ClassAd parser, or the start of one with parts.
_START = re.compile(r'\s*+(?:(?:"([^"\\\n]*)"|(0|-?[1-9][0-9]{0,17}))\s*(?=[;,\]}]|\Z)|([\[{]))?')
_MARK = re.compile(rf"{_STRING}|=[?!]=|[=!<>]=|[][(){{}};,=]", re.DOTALL)
#: The ClassAd language would join them, and so make one name of two.
_TWO_STRINGS = re.compile(rf'({_STRING})\s*"', re.DOTALL)
_RECORD = re.compile(r"[=,{]\s*\[")
_NEXT = re.compile(r"\s*(.?)")
#: So many of a record's repeated names are told of.
_MOST_REPEATS = 50
_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"


class Source:
    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        self.text = _NOISE.sub(self._blank, text)

    def _blank(self, found: re.Match[str]) -> str:
        if found[2]:
            raise self.error(
                found.start(), f"this {'comment' if found[2] == '/*' else 'quote'} is never closed"
            )
        return re.sub("[^\n]", " ", found[1]) if found[1] else found[0]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def error(self, offset: int, problem: str) -> InputError:
        """A string that runs over a line's end may be meant, but is the likely cause of what follows."""
        for found in _NOISE.finditer(self.text):
            if found.start() > offset:
                break
            if (
                found[0].startswith('"')
                and "\n" in found[0]
                and found[0].partition("\n")[0].rstrip()[-1] in ";,}"
            ):
                return InputError(self.file, self.line(found.start()), "a quote is missing on this line")
        return InputError(self.file, self.line(offset), problem)


class Formula:
    """Any value but a plain string, number, list or record."""

    def __init__(self, source: Source, offset: int, text: str) -> None:
        self.source, self.offset, self.text = source, offset, text

    @cached_property
    def expr(self) -> classad.Expr:
        try:
            return classad.parse(self.text.replace("\n", " "), new_syntax=True)
        except classad.ClassAdSyntaxError as error:
            rest = self.text[error.position :].partition("\n")[0][:30]
            problem = re.sub(r" \(at (the end|character .*)\)$", "", str(error)) + (rest and f", at {rest}")
            if rest[:1] in tuple(_CURLY_QUOTES):
                problem = f'{rest[0]} is a typographic quote; type " in its place'
            raise self.source.error(self.offset + error.position, problem) from None

    def error(self, problem: str) -> InputError:
        return InputError(self.source.file, self.source.line(self.offset), problem)


class Record:
    """What stands between square brackets. Its keys are its attributes' names in lower case."""

    __slots__ = ("offset", "places", "repeats", "source", "values")

    def __init__(self, source: Source, offset: int) -> None:
        self.source, self.offset = source, offset
        self.values: dict[str, Value] = {}
        #: Each name as it is written, and where.
        self.places: dict[str, tuple[str, int]] = {}
        self.repeats: tuple[str, ...] = ()

    def line(self, key: str = "") -> int:
        return self.source.line(self.places[key][1] if key in self.places else self.offset)

    def name(self, key: str) -> str:
        return self.places[key][0]

    def error(self, key: str, problem: str) -> InputError:
        return InputError(self.source.file, self.line(key), problem)


Value: TypeAlias = str | int | Formula | Record | list["Value"]


def parse(text: str, file: str) -> Record:
    if text.count("[") > limits.RECORDS and any(islice(_RECORD.finditer(text), limits.RECORDS, None)):
        raise InputError(file, 1, f"JDL is limited to {limits.NODES:,} nodes, and {limits.RECORDS:,} records")
    source = Source(file, text)
    parser = _Parser(source)
    first, after = parser.peek(0)
    if not first:
        raise source.error(0, "the file describes no job")
    record, end = parser.record(after if first == "[" else after - 1, 0, "]" if first == "[" else "")
    if rest := re.compile(r"[^\s;]").search(source.text, end):
        raise source.error(
            rest.start(), "text follows the closing ]; several jobs go in a collection's Nodes"
        )
    return record


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source, self._text = source, source.text

    def peek(self, at: int) -> tuple[str, int]:
        """The next character that is no space, and where it ends."""
        found = _NEXT.match(self._text, at)
        assert found
        return found[1], found.end()

    def record(self, start: int, depth: int, closer: str = "]") -> tuple[Record, int]:
        record, at = Record(self._source, start), start
        while found := _NAME.match(self._text, at):
            name, at = found[1], found.end()
            if not name:
                break
            if not found[2]:
                raise self._source.error(found.start(1), f"expected = after {name[:60]}")
            if (key := name.lower()) in record.values and len(record.repeats) < _MOST_REPEATS:
                record.repeats += (key,) * (key not in record.repeats)
            value, at = self._value(at, depth)
            if type(value) is Formula:
                _ = value.expr
            record.values[key], record.places[key] = value, (name, found.start(1))
            if (mark := self._text[at : at + 1]) not in ";]":
                advice = "; a list needs { } around it" if mark == "," else ""
                raise self._source.error(at, f"expected ; after the value of {name}{advice}")
        mark = self._text[at : at + 1]
        if mark == "[" and not record.values:  # Tutorials double a node's brackets.
            record, at = self.record(at + 1, self._deeper(depth, at))
            at = _NAME.match(self._text, at).end()  # type: ignore[union-attr]
            mark = self._text[at : at + 1]
        if mark != closer:
            problem = f"expected an attribute's name, not {mark}" if mark else "this [ is never closed"
            raise self._source.error(at if mark else start, problem)
        return record, at + 1

    def _list(self, start: int, depth: int) -> tuple[list[Value], int]:
        items: list[Value] = []
        mark, at = ",", start
        while mark == ",":
            if (ahead := self.peek(at))[0] == "}":
                return items, ahead[1]
            item, at = self._value(at, depth)
            if type(item) is Formula and (found := _TWO_STRINGS.match(item.text)):
                raise self._source.error(item.offset + found.end(1), f"a , is missing after {found[1][:60]}")
            items.append(item)
            mark, at = self._text[at : at + 1], at + 1
        if mark != "}":
            raise self._source.error(at - 1 if mark else start, "expected , or } in this list")
        return items, at

    def _deeper(self, depth: int, at: int) -> int:
        if depth >= limits.NESTING:
            raise self._source.error(at, f"lists and records may be nested {limits.NESTING} deep")
        return depth + 1

    def _value(self, start: int, depth: int) -> tuple[Value, int]:
        """Also returns the place of the first character after it that is no space."""
        found = _START.match(self._text, start)
        assert found
        at = found.end()
        if found.lastindex is None:
            return self._formula(at)
        if not found[3]:
            return found[1] if found[2] is None else int(found[2]), at
        value, end = (self.record if found[3] == "[" else self._list)(at, self._deeper(depth, at))
        mark, after = self.peek(end)
        if mark in ";,]}":
            return value, after - len(mark)
        raise self._source.error(
            end, f"a {',' if mark in '[{' else ';'} is missing after this {self._text[end - 1]}"
        )

    def _formula(self, start: int) -> tuple[Formula, int]:
        opened, end = 0, len(self._text)
        for found in _MARK.finditer(self._text, start):
            mark = found[0]
            if mark == "=" and not opened:
                self._check_semicolon(start, found.start())
            elif mark in "([{":
                opened += 1
            elif mark in ")]}" and opened:
                opened -= 1
            elif mark in "]};," and not opened:
                end = found.start()
                break
        if not (text := self._text[start:end].rstrip()):
            raise self._source.error(start, "a value is missing")
        return Formula(self._source, start, text), end

    def _check_semicolon(self, start: int, equals: int) -> None:
        before = self._text[max(start, equals - 300) : equals]
        if found := re.search(r'(?<=[\w")\]}])(?:\s+|(?<="))([A-Za-z_]\w*)\s*\Z', before):
            raise self._source.error(
                equals - len(before) + found.start(), f"a ; is missing before {found[1]}"
            )
