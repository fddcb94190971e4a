"""Carries out a submit file's statements in order, and yields the jobs that it queues."""

import os
import re
from collections.abc import Iterator, Sequence

from roost.classad.operators import BINARY
from roost.dialects.htcondor import limits, parallel, templates
from roost.dialects.htcondor.batches import Batch, expand_queue
from roost.dialects.htcondor.evaluation import truth
from roost.dialects.htcondor.macros import Definition, Expansion, Macros
from roost.dialects.htcondor.places import Notes, Place
from roost.dialects.htcondor.queueing import read_queue
from roost.dialects.htcondor.sources import Host, utf8
from roost.dialects.htcondor.statements import Statement, statements
from roost.dialects.htcondor.vocabulary import COMMANDS, command_for
from roost.model import template
from roost.model.errors import did_you_mean
from roost.model.limits import JOBS_PER_SUBMISSION
from roost.model.node import CONDOR_VERSION

COMMAND_LINE = "command line"
#: Looking for the nearest command is slow, so a file with very many unused macros gets few hints.
_HINTS = 20


class Reader:
    def __init__(self, file: str, host: Host, notes: Notes, *, strict: bool = False) -> None:
        self.file, self.host, self.notes, self.strict = file, host, notes, strict
        self.macros = Macros(file, host)
        self.expansion = Expansion(self.macros)
        #: The names of the macros that set commands.
        self.command_macros: dict[str, tuple[str, int]] = {}
        #: The commands set since the last queue statement.
        self.pending: dict[str, Definition] = {}
        self.jobs = self.queues = self.includes = 0
        #: The jobs in each cluster, and the last one's executable as it was written.
        self.clusters, self.executable = [0], ""
        #: Lines to carry out before each queue statement.
        self.appended: Sequence[str] = ()
        self.may_queue = True
        #: The clusters' ids, if the file needs them before submission.
        self.ids: list[int] = []

    def reserve_id(self) -> None:
        assert self.host.site.reserve_id
        self.ids.append(self.host.site.reserve_id())
        self.macros.built_in |= dict.fromkeys(("cluster", "clusterid"), str(self.ids[-1]))

    def batches(
        self, data: bytes, assignments: Sequence[str], appended: Sequence[str], queue: str | None
    ) -> Iterator[Batch]:
        for number, assignment in enumerate(assignments, 1):
            with (place := Place(COMMAND_LINE, number)):
                found = list(statements(self.typed(assignment), COMMAND_LINE))
                if [statement.kind for statement in found] != ["assignment"]:
                    raise ValueError(f"'{assignment}' is not of the form name=value")
                self.assign(found[0]._replace(place=place))
        with Place(self.file, 1):
            text = self.host.text(data, self.file)
        self.appended, self.may_queue = appended, queue is None
        yield from self.run(text, self.file, 0)
        if queue is not None:
            self.may_queue = True
            yield from self.run(self.typed(f"queue {queue}"), "-queue", 0)
        if not self.queues:
            end = Place(self.file, text.rstrip().count("\n") + 1)
            raise end.error("there is no queue statement; end the file with a line that says queue")

    def typed(self, argument: str) -> str:
        with Place(COMMAND_LINE, 1):
            return self.host.text(utf8(argument).encode(), COMMAND_LINE)

    def run(self, text: str, file: str, depth: int) -> Iterator[Batch]:
        conditionals = _Conditionals(self.expansion)
        for statement in statements(text, file):
            self.macros.replenish()
            with statement.place:
                if statement.kind == "keyword" and statement.name != "queue":
                    conditionals.step(statement)
                elif not conditionals.active:
                    continue
                elif statement.kind == "assignment":
                    self.assign(statement)
                elif statement.kind == "keyword":
                    yield from self.queue(statement)
                elif statement.kind == "directive":
                    yield from self.directive(statement, depth)
                else:
                    hint = did_you_mean(
                        re.split(r"[\s:]", statement.text)[0].lower()[:50], ["queue", *COMMANDS]
                    )
                    raise ValueError(
                        f"expected name = value or a queue statement, not '{statement.text}'{hint}"
                    )
        conditionals.finish()

    def assign(self, statement: Statement) -> None:
        name, text = self.expansion.expand(statement.name), statement.text
        key = name.lower()
        former = self.macros.definitions.get(key)
        overrides_caller = former and former.place.file == COMMAND_LINE != statement.place.file
        if former and former.text and statement.option:
            separator = statement.option[1:]
            text = self.macros.join(
                [former.text, f" {separator} " if len(separator) > 1 else separator or " ", text]
            )
        elif overrides_caller and key not in self.macros.used and f"$({key}" not in text.lower():
            self.notes.add(statement.place, f"this replaces the value that the command line gives {name}")
        self.macros.define(name, text, statement.place)
        if command := command_for(key):
            self.command_macros[key] = command
            self.pending[key] = self.macros.definitions[key]

    def queue(self, statement: Statement) -> Iterator[Batch]:
        if not self.may_queue:
            raise ValueError("the command line's options leave no place for a queue statement here")
        self.may_queue = False
        yield from self.run("\n".join(map(self.typed, self.appended)), "-append", 0)
        self.may_queue = True
        queue = read_queue(self.expansion.expand(statement.text), statement.items, self.host)
        count = queue.steps * len(queue.rows)
        self.jobs += count
        self.queues += 1
        if self.jobs > JOBS_PER_SUBMISSION:
            raise ValueError(f"a submission is limited to {JOBS_PER_SUBMISSION:,} jobs")
        if not count:
            self.notes.add(statement.place, "this queue statement makes no jobs")
        elif remark := queue.remark:
            self.notes.add(statement.place, remark)
        candidates = [(command, self.macros.definitions[key]) for key, command in self.command_macros.items()]
        for name in queue.variables:
            if command := command_for(name.lower()):
                candidates.append((command, Definition(name, f"$({name})", statement.place)))
        commands = {
            command[0]: definition for command, definition in sorted(candidates, key=lambda c: c[0][1])
        }
        self.macros.used.update(definition.name.lower() for definition in commands.values())
        self.pending.clear()
        universe = self.expansion.expand(commands["universe"].text) if "universe" in commands else ""
        if (universe.strip().lower() or self.host.site.universe) in parallel.NAMES:
            self.macros.built_in["node"] = template.MEMBER
        else:
            self.macros.built_in.pop("node", None)
        first = self.number(count)
        yield from expand_queue(self.macros, commands, queue, statement.place, first, len(self.clusters) - 1)

    def number(self, count: int) -> int:
        """The number of the first of that many jobs. A change of executable starts a new cluster."""
        executable = "".join(
            item.text for key in ("executable", "cmd") if (item := self.macros.definitions.get(key))
        )
        if count and executable != self.executable:
            self.executable = executable
            if self.strict and self.clusters[-1]:
                self.clusters.append(0)
                if self.ids:
                    self.reserve_id()
        self.clusters[-1] += count
        return self.clusters[-1] - count

    def directive(self, statement: Statement, depth: int) -> Iterator[Batch]:
        text = self.expansion.expand(statement.text)
        if statement.name == "error":
            raise ValueError(text)
        if statement.name == "use" and statement.option.lower() != "template":
            raise ValueError(
                "only use template : NAME is supported; write out the commands, or include a file"
            )
        if statement.name == "warning":
            self.notes.add(statement.place, text)
            return
        self.includes += 1
        if depth >= limits.INCLUDE_DEPTH or self.includes > limits.INCLUDES:
            raise ValueError(
                "files include each other in a circle, too deeply or too often; "
                f"the limits are {limits.INCLUDE_DEPTH} deep and {limits.INCLUDES:,} in all"
            )
        if statement.name == "use":
            for name, lines in templates.used(text, self.host.site.templates):
                yield from self.run(self.typed(lines), f"template {name}", depth + 1)
            return
        yield from self.run(self.included(text, self.expansion.expand(statement.option)), text, depth + 1)

    def included(self, source: str, options: str) -> str:
        match = re.fullmatch(r"(?i)(ifexists?)?\s*(?:(command|output)(?:\s+into\s+(.+))?)?", options)
        if not match:
            raise ValueError("write include : FILE, include ifexist : FILE or include command : COMMAND")
        optional, command, cache = match.groups()
        if not (command or source.endswith("|")):
            return "" if optional and not os.path.exists(self.host.path(source)) else self.host.read(source)
        if cache and os.path.exists(self.host.path(cache)):
            return self.host.read(cache)
        text = self.host.output(source.removesuffix("|"))
        if cache:
            self.host.write(cache, text)
        return text

    def note_unused(self) -> None:
        for definition in self.pending.values():
            self.notes.add(
                definition.place, f"{definition.name} has no effect after the last queue statement"
            )
        used = self.macros.used | self.pending.keys()
        unused = [item for key, item in self.macros.definitions.items() if key not in used and self.jobs]
        for number, item in enumerate(unused):
            hint = did_you_mean(item.name.lower(), COMMANDS) if number < _HINTS else ""
            self.notes.add(item.place, f"nothing uses {item.name}{hint}")


class _Conditionals:
    """The open `if` statements of one file."""

    def __init__(self, expansion: Expansion) -> None:
        self.expansion = expansion
        #: For each: where it is, whether its branch is sought, running or past, and whether `else` was seen.
        self.open: list[tuple[Place, str, bool]] = []

    @property
    def active(self) -> bool:
        return not self.open or self.open[-1][1] == "running"

    def step(self, statement: Statement) -> None:
        keyword = statement.name
        if keyword == "if":
            self.open.append((statement.place, "sought" if self.active else "past", False))
        if not self.open:
            raise ValueError(f"this {keyword} has no if")
        if keyword in ("else", "endif") and statement.text[:1] not in ("", "#"):
            raise ValueError(f"nothing may follow {keyword}; for another condition write elif")
        place, state, after_else = self.open.pop()
        if keyword == "endif":
            return
        if after_else:
            raise ValueError(f"{keyword} cannot come after else")
        if state != "sought":
            state = "past"
        elif keyword == "else" or self.holds(self.expansion.expand(statement.text).strip()):
            state = "running"
        self.open.append((place, state, keyword == "else"))

    def finish(self) -> None:
        if self.open:
            raise self.open[-1][0].error("this if has no endif")

    def holds(self, condition: str) -> bool:
        negated, test = condition.startswith("!"), condition.removeprefix("!").strip()
        if match := re.fullmatch(r"(?is)defined(?:\s+(.*))?", test):
            name = match[1] or ""
            # Anything but a name is the value of a macro that was expanded already.
            is_name = re.fullmatch(r"(?i)(?!(?:true|false|yes|no|[\d.]+)$)[\w.]+", name)
            return bool(self.expansion.lookup(name) if is_name else name) != negated
        if match := re.fullmatch(r"(?i)version\s*([<>=!]=|[<>])\s*v?(\d{1,9}(?:\.\d{1,9}){1,2})", test):
            wanted = tuple(map(int, match[2].split(".")))
            ours = CONDOR_VERSION[: len(wanted)]
            return bool(BINARY[match[1]]((ours > wanted) - (ours < wanted), 0)) != negated
        if re.fullmatch(r"\w*", test):
            return truth(test or "false") != negated
        return truth(condition)
