"""Reads an XML element child by child, so that whatever was not read can be refused."""

import re
from xml.etree.ElementTree import Element

from roost.model.errors import RoostError, did_you_mean

_TRUTH = {"true": True, "1": True, "false": False, "0": False}


class Written(Element):
    """One that was read from XML, unlike those that are made of xRSL."""

    __slots__ = ("line",)
    line: int


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


class Node:
    def __init__(self, element: Element, path: str = "", line: int = 0) -> None:
        self._element, self.path = element, path
        self._line = element.line if isinstance(element, Written) else line
        self._read: dict[str, list[Node]] = {}

    def error(self, problem: str) -> RoostError:
        """An element that is absent has its parent's line."""
        return RoostError(f"line {self._line} of the ADL: {problem}" if self._line else problem)

    def all(self, name: str) -> list["Node"]:
        if name not in self._read:
            children = (child for child in self._element if local_name(child) == name)
            self._read[name] = [Node(child, self._path_of(name)) for child in children]
        return self._read[name]

    def one(self, name: str) -> "Node":
        """An element that is absent reads like an empty one."""
        found = self.all(name)
        if len(found) > 1:
            raise found[1].error(f"{self._path_of(name)} is given more than once")
        return found[0] if found else Node(Element(name), self._path_of(name), self._line)

    @property
    def verbatim(self) -> str:
        return self._element.text or ""

    @property
    def text(self) -> str:
        return self.verbatim.strip()

    def required(self) -> str:
        if not self.text:
            raise self.error(f"{self.path} is missing")
        return self.text

    def number(self, least: int = 0) -> int:
        """Zero if it is absent."""
        if self.text and not (re.fullmatch(r"\+?[0-9]{1,18}", self.text) and int(self.text) >= least):
            raise self.error(f"{self.path} must be a whole number from {least} up, not {self.text[:50]!r}")
        return int(self.text or 0)

    def flag(self, default: bool = False) -> bool:
        if self.text and self.text not in _TRUTH:
            raise self.error(f"{self.path} must be true or false, not {self.text[:50]!r}")
        return _TRUTH.get(self.text, default)

    def marked(self, attribute: str) -> bool:
        return _TRUTH.get(self._element.get(attribute, ""), False)

    def skip(self, name: str) -> bool:
        """Take those children as read, whatever they hold. Returns whether there are any."""
        found, self._read[name] = self.all(name), []
        return bool(found)

    def refuse_unread(self, advice: dict[str, str]) -> None:
        """ADL lets a client mark an element `optional`, which allows a service to do without it."""
        if (self._read and self.text) or any((child.tail or "").strip() for child in self._element):
            raise self.error(f"{self.path or 'the description'} holds text where elements are expected")
        for child in self._element:
            name = local_name(child)
            if name not in self._read and not _TRUTH.get(child.get("optional", "")):
                hint = f"; {advice[name]}" if name in advice else did_you_mean(name[:100], list(self._read))
                raise Node(child).error(f"{self._path_of(name[:100])} is not supported{hint}")
        for nodes in self._read.values():
            for node in nodes:
                node.refuse_unread(advice)

    def _path_of(self, name: str) -> str:
        return f"{self.path}/{name}".lstrip("/")
