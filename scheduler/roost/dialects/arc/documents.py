"""The documents of requests and replies, which are the same tree in XML and in JSON."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TypeAlias
from xml.etree.ElementTree import Element, ParseError, SubElement, TreeBuilder, tostring

import msgspec
from defusedxml import DefusedXmlException, ElementTree

from roost.dialects.arc import limits
from roost.dialects.arc.elements import Written
from roost.model.errors import RoostError
from roost.model.text import printable

#: A sequence repeats its element, and None leaves it out.
Value: TypeAlias = "str | int | Mapping[str, Value] | Sequence[Value] | None"
Tree: TypeAlias = Mapping[str, Value]

#: What XML cannot hold, or a terminal would act on.
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class _Named(msgspec.Struct):
    id: str


class _Selection(msgspec.Struct):
    job: list[_Named] | _Named


def parse_xml(data: bytes) -> Element:
    def element(tag: str, attributes: dict[str, str]) -> Written:
        made = Written(tag, attributes)
        made.line = parser.parser.CurrentLineNumber
        return made

    parser = ElementTree.XMLParser(target=TreeBuilder(element), forbid_dtd=True)
    try:
        parser.feed(data)
        root: Element = parser.close()
        return root
    except DefusedXmlException:
        raise RoostError("the XML may not have a DOCTYPE or define entities") from None
    except (ParseError, ValueError, LookupError) as error:
        advice = "; it must be UTF-8 or name its encoding, and escape & and <" * (
            "invalid token" in str(error)
        )
        raise RoostError(f"this is not well-formed XML: {error}{advice}") from None


def job_ids(data: bytes, *, is_json: bool) -> list[str]:
    """The jobs that a bulk request names."""
    if is_json:
        try:
            named = msgspec.json.decode(data, type=_Selection).job
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RoostError(f'expected {{"job": [{{"id": ID}}]}}: {error}') from None
        ids = [job.id for job in (named if isinstance(named, list) else [named])]
    else:
        root = parse_xml(data)
        ids = [job.findtext("{*}id", "").strip() for job in root.iterfind("{*}job")]
        if len(ids) != len(root):
            raise RoostError("expected <jobs><job><id>ID</id></job></jobs>")
    if len(ids) > limits.IDS_PER_REQUEST:
        raise RoostError(f"a request is limited to {limits.IDS_PER_REQUEST:,} job ids")
    return ids


def to_xml(root: str, tree: Tree, attributes: Mapping[str, str] = {}) -> bytes:
    element = Element(root, dict(attributes))
    _fill(element, tree)
    return tostring(element, "unicode").encode()


def to_json(tree: Tree) -> bytes:
    """As in ARC, the root has no name and every leaf is a string."""
    return msgspec.json.encode(_as_text(tree))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _fill(element: Element, value: Value) -> None:
    if not isinstance(value, Mapping):
        element.text = _leaf(value)
        return
    for name, content in value.items():
        for item in content if isinstance(content, list | tuple) else [content]:
            if item is not None:
                _fill(SubElement(element, name), item)


def _as_text(value: Value) -> Value:
    if isinstance(value, Mapping):
        return {name: _as_text(item) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    return _leaf(value)


def _leaf(value: Value) -> str:
    return _UNWRITABLE.sub(lambda found: printable(found[0]), str(value))
