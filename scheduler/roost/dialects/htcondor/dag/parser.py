"""Reads DAG files, with all that they include and splice, into nodes and links."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from roost.classad import words as classad_words
from roost.dialects.htcondor import limits
from roost.dialects.htcondor.commands import check_expression
from roost.dialects.htcondor.dag import census
from roost.dialects.htcondor.dag.lines import Line, lines
from roost.dialects.htcondor.dag.properties import PROPERTIES, Property, number, shaped
from roost.dialects.htcondor.dag.recipes import Description, Dot, NodeRecipe, StatusFile
from roost.dialects.htcondor.places import Notes, Place
from roost.dialects.htcondor.sources import Host
from roost.model.errors import RoostError, did_you_mean
from roost.model.graph import Link, Node, find_cycle
from roost.model.limits import GRAPH_LINK_ENDS, GRAPH_NODES

_DEFINING = ("JOB", "NODE", "FINAL", "SUBDAG")
_OTHERS = (
    *("PARENT", "SPLICE", "INCLUDE", "SUBMIT-DESCRIPTION", "CATEGORY", "MAXJOBS"),
    *("CONFIG", "DOT", "NODE-STATUS-FILE", "ENV", "SET-JOB-ATTR"),
)
_REFUSED = {
    "SERVICE": "submit that job beside the DAG, and remove it in a FINAL node",
    "PROVISIONER": "make it a JOB that is the parent of the first nodes",
    "JOBSTATE-LOG": "read the DAG's .nodes.log, or use NODE_STATUS_FILE",
    "SAVE-POINT-FILE": "copy a rescue file, and give it to -rescuefile",
    "WEAK": "give the parent a POST script that exits with 0",
    "TOLERANCE": "have the node's jobs exit with 0, and judge their results in a POST script",
    "DATA": "move the files in a JOB",
    "REJECT": "this file is marked as one that must not be run",
    **dict.fromkeys(("CONNECT", "PIN-IN", "PIN-OUT"), "use PARENT and CHILD between the splices"),
}
_NOT_FOR_FINAL = ("RETRY", "ABORT-DAG-ON", "PRIORITY", "CATEGORY", "DONE")
_RESERVED = ("PARENT", "CHILD", "ALL_NODES")
_CYCLE_SHOWN = 10


@dataclass
class _Scope:
    """A DAG file or a splice, with the files that it includes."""

    prefix: str
    folder: str
    depth: int
    nodes: list[int] = field(default_factory=list)
    #: Each splice's first nodes and last nodes.
    splices: dict[str, tuple[list[int], list[int]]] = field(default_factory=dict)
    descriptions: dict[str, int] = field(default_factory=dict)


class Parser:
    def __init__(self, host: Host, notes: Notes) -> None:
        self._host, self._notes, self._census = host, notes, census.Census(host)
        self.nodes: list[Node] = []
        self.recipes: list[NodeRecipe] = []
        self.places: list[Place] = []
        self.links: list[Link] = []
        self.max_by_category: dict[str, int] = {}
        self.descriptions: list[Description] = []
        self.dot: Dot | None = None
        self.status: StatusFile | None = None
        self.config = ""
        #: For the DAG's own job.
        self.environment: dict[str, str] = {}
        self.attributes: dict[str, str] = {}
        self.final: int | None = None
        self._positions: dict[str, int] = {}
        self._link_places: list[Place] = []
        self._files = self._link_ends = 0

    def read(self, files: list[str], *, in_own_folders: bool) -> None:
        for position, file in enumerate(files):
            prefix = f"{position}." if len(files) > 1 else ""
            scope = _Scope(prefix, os.path.dirname(file) if in_own_folders else "", 0)
            self._census.check(file, scope.folder)
            self._scope(file, scope)
        if not self.nodes:
            raise Place(files[0], 1).error("the DAG has no nodes; add a line such as JOB A a.sub")
        if cycle := find_cycle(len(self.nodes), self.links):
            names = [self.nodes[node].name for node, _ in cycle]
            shown = names if len(names) <= _CYCLE_SHOWN else [*names[:_CYCLE_SHOWN], "..."]
            place = self._link_places[max(link for _, link in cycle)]
            raise place.error(f"this makes a cycle: {' -> '.join([*shown, names[0]])}")

    def rescue(self, file: str) -> None:
        for line in self._lines(file, _Scope("", "", 0), 0):
            with line.place:
                if line.keyword not in ("DONE", "RETRY"):
                    raise ValueError("a rescue file holds only DONE and RETRY lines")
                name, apply = PROPERTIES[line.keyword](line)
                if (at := self._positions.get(name)) is None:
                    self._notes.add(line.place, f"the DAG no longer has a node {name}")
                elif at != self.final:
                    apply(self.nodes[at], self.recipes[at])

    def _lines(self, file: str, scope: _Scope, depth: int) -> Iterator[Line]:
        self._files += 1
        if depth > limits.INCLUDE_DEPTH or self._files > limits.DAG_FILES:
            raise RoostError(census.TOO_MANY_FILES)
        for line in lines(self._census.text(file), file):
            if line.keyword != "INCLUDE":
                yield line
                continue
            with line.place:
                (name,), _ = shaped(line, 1, "INCLUDE FILE")
                included = list(self._lines(os.path.join(scope.folder, name), scope, depth + 1))
            yield from included

    def _scope(self, file: str, scope: _Scope) -> None:
        """A node may be named before the line that defines it."""
        later = []
        for line in self._lines(file, scope, scope.depth):
            with line.place:
                if line.keyword in _DEFINING:
                    self._define(line, scope)
                elif line.keyword == "SPLICE":
                    self._splice(line, scope)
                elif line.keyword == "SUBMIT-DESCRIPTION":
                    (name, _), _ = shaped(line, 2, "SUBMIT-DESCRIPTION NAME {, the commands, and }")
                    scope.descriptions[name] = self._describe(line)
                else:
                    later.append(line)
        for recipe in (self.recipes[at] for at in scope.nodes if scope.descriptions):
            if isinstance(recipe.source, str) and not recipe.is_dag:
                recipe.source = scope.descriptions.get(recipe.source, recipe.source)
        for line in later:
            with line.place:
                self._command(line, scope)

    def _describe(self, line: Line) -> int:
        if line.block is None:
            raise ValueError("the { of a description must end its line")
        self.descriptions.append(Description(line.block, *line.place))
        return len(self.descriptions) - 1

    def _define(self, line: Line, scope: _Scope) -> None:
        words, is_dag = line.words, line.keyword == "SUBDAG"
        form = f"write {'SUBDAG EXTERNAL' if is_dag else line.keyword} NAME FILE [DIR FOLDER] [NOOP] [DONE]"
        if len(words) < 2 + is_dag or (is_dag and words.pop(0).upper() != "EXTERNAL"):
            raise ValueError(form)
        name, source, *rest = words
        node = Node(self._new_name(name, scope), final=line.keyword == "FINAL")
        recipe = NodeRecipe(self._describe(line) if source[:1] == "{" else source, scope.folder, is_dag)
        while rest:
            option = rest.pop(0)
            if option.upper() == "DIR" and rest:
                recipe.folder = os.path.join(scope.folder, rest.pop(0))
            elif option.upper() == "NOOP" or (option.upper() == "DONE" and not node.final):
                setattr(node, option.lower(), True)
            else:
                raise ValueError(f"'{option}' is out of place; {form}")
        if len(self.nodes) == GRAPH_NODES:
            raise ValueError(census.TOO_MANY_NODES)
        if node.final and (self.final is not None or scope.depth):
            raise ValueError("a DAG has at most one FINAL node, and none in a splice")
        self._positions[node.name] = position = len(self.nodes)
        self.final = position if node.final else self.final
        scope.nodes.append(position)
        self.nodes.append(node)
        self.recipes.append(recipe)
        self.places.append(line.place)

    def _new_name(self, name: str, scope: _Scope) -> str:
        if name.upper() in _RESERVED or not re.fullmatch(r"\S{1,255}", name) or not name.isprintable():
            raise ValueError(
                f"'{name}' cannot be a name: it is a keyword, or not one word of up to 255 characters"
            )
        if name in scope.splices or scope.prefix + name in self._positions:
            raise ValueError(f"there already is a node or splice {name}")
        return scope.prefix + name

    def _splice(self, line: Line, scope: _Scope) -> None:
        words = line.words
        if len(words) != 2 and (len(words) != 4 or words[2].upper() != "DIR"):
            raise ValueError("write SPLICE NAME FILE [DIR FOLDER]")
        inner = _Scope(
            f"{self._new_name(words[0], scope)}+", os.path.join(scope.folder, *words[3:]), scope.depth + 1
        )
        first_node, first_link = len(self.nodes), len(self.links)
        self._scope(os.path.join(inner.folder, words[1]), inner)
        if not (span := range(first_node, len(self.nodes))):
            raise ValueError(f"{words[1]} has no nodes")
        children = {child for link in self.links[first_link:] for child in link.children}
        parents = {parent for link in self.links[first_link:] for parent in link.parents}
        scope.splices[words[0]] = (
            [n for n in span if n not in children],
            [n for n in span if n not in parents],
        )

    def _command(self, line: Line, scope: _Scope) -> None:
        keyword = line.keyword
        if keyword == "PARENT":
            self._link(line, scope)
        elif keyword in PROPERTIES:
            self._apply(PROPERTIES[keyword](line), keyword, scope)
        elif keyword == "CATEGORY":
            (name, category), _ = shaped(line, 2, "CATEGORY NODE NAME")
            category = _category(category, scope)
            self._apply(Property(name, lambda node, _: setattr(node, "category", category)), keyword, scope)
        elif keyword == "MAXJOBS":
            (category, most), _ = shaped(line, 2, "MAXJOBS CATEGORY COUNT")
            self.max_by_category[_category(category, scope)] = number(most, 1)
        elif keyword in _OTHERS:
            self._about_dag(line, scope)
        elif keyword in _REFUSED:
            raise ValueError(f"{keyword.replace('-', '_')} is not supported; {_REFUSED[keyword]}")
        else:
            hint = did_you_mean(keyword[:50], [*_DEFINING, *PROPERTIES, *_OTHERS])
            raise ValueError(f"{keyword} is not a command of DAG files{hint}")

    def _apply(self, change: Property, keyword: str, scope: _Scope) -> None:
        if change.node.upper() == "ALL_NODES":
            positions = [position for position in scope.nodes if position != self.final]
        elif change.node in scope.splices:
            raise ValueError(f"{change.node} is a splice, and {keyword} is for nodes; make it a SUBDAG")
        else:
            positions = [self._find(change.node, scope, may_be_final=keyword not in _NOT_FOR_FINAL)]
        for position in positions:
            change.apply(self.nodes[position], self.recipes[position])

    def _find(self, name: str, scope: _Scope, *, may_be_final: bool = False) -> int:
        position = self._positions.get(scope.prefix + name)
        if position is None:
            near = [self.nodes[at].name.removeprefix(scope.prefix) for at in scope.nodes[:1000]]
            raise ValueError(f"there is no node {name}{did_you_mean(name[:255], near)}")
        if position == self.final and not may_be_final:
            raise ValueError(f"{name} is the FINAL node, which this command cannot name")
        return position

    def _link(self, line: Line, scope: _Scope) -> None:
        words = line.words
        at = next((at for at, word in enumerate(words) if word.upper() == "CHILD"), 0)
        if not 0 < at < len(words) - 1:
            raise ValueError("write PARENT NODE... CHILD NODE...")

        def ends(names: list[str], side: int) -> tuple[int, ...]:
            found = (
                scope.splices[name][side] if name in scope.splices else (self._find(name, scope),)
                for name in dict.fromkeys(names)
            )
            return tuple(position for positions in found for position in positions)

        link = Link(ends(words[:at], 1), ends(words[at + 1 :], 0))
        self._link_ends += len(link.parents) + len(link.children)
        if self._link_ends > GRAPH_LINK_ENDS:
            raise ValueError(census.TOO_MANY_NAMES)
        self.links.append(link)
        self._link_places.append(line.place)

    def _about_dag(self, line: Line, scope: _Scope) -> None:
        if line.keyword == "CONFIG":
            self.set_config(os.path.join(scope.folder, shaped(line, 1, "CONFIG FILE")[0][0]))
        elif line.keyword == "ENV":
            if not (match := re.fullmatch(r"(?is)(get|set)\s+(.+)", line.text)):
                raise ValueError("write ENV GET NAME... or ENV SET NAME=VALUE;...")
            self.environment |= variables(match[2]) if match[1].upper() == "SET" else {}
        elif line.keyword == "SET-JOB-ATTR":
            if not (match := re.fullmatch(r"(?a)([A-Za-z_]\w*)\s*=\s*(.+)", line.text)):
                raise ValueError("write SET_JOB_ATTR NAME = VALUE")
            check_expression(match[2])
            self.attributes[match[1]] = match[2]
        elif scope.depth or (self.dot if line.keyword == "DOT" else self.status):
            self._notes.add(line.place, "this has no effect in a splice, or after another such line")
        elif line.keyword == "DOT":
            self.dot = _dot(line.words)
        else:
            self.status = _status_file(line.words)

    def set_config(self, file: str) -> None:
        if self.config and os.path.normpath(self._host.path(self.config)) != os.path.normpath(
            self._host.path(file)
        ):
            raise RoostError(f"a DAG has one configuration file, not both {self.config} and {file}")
        self.config = file


def variables(text: str) -> dict[str, str]:
    """NAME=VALUE pairs between semicolons, or between a | with which the text starts."""
    return classad_words.variables(classad_words.split_delimited(text if text[:1] == "|" else f";{text}"))


def _category(name: str, scope: _Scope) -> str:
    """One that starts with + is the same in every splice."""
    return name if name.startswith("+") else scope.prefix + name


def _dot(words: list[str]) -> Dot:
    form = "write DOT FILE [UPDATE|DONT-UPDATE] [OVERWRITE|DONT-OVERWRITE] [INCLUDE FILE]"
    if not words:
        raise ValueError(form)
    dot = Dot(words.pop(0))
    while words:
        option = words.pop(0).upper().replace("_", "-")
        if option == "INCLUDE" and words:
            dot.header = words.pop(0)
        elif (name := option.removeprefix("DONT-")) in ("UPDATE", "OVERWRITE"):
            setattr(dot, name.lower(), name == option)
        else:
            raise ValueError(form)
    return dot


def _status_file(words: list[str]) -> StatusFile:
    rest = [word for word in words[1:] if word.upper().replace("_", "-") != "ALWAYS-UPDATE"]
    if not words or len(rest) > 1:
        raise ValueError("write NODE_STATUS_FILE FILE [SECONDS] [ALWAYS-UPDATE]")
    return StatusFile(words[0], number(rest[0], 0) if rest else 60, len(rest) < len(words) - 1)
