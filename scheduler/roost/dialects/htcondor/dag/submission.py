"""Turns DAG files into a graph and its job, and readies the files beside them."""

import os
import re
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import msgpack
from msgspec.structs import asdict, replace

from roost.classad import words
from roost.dialects.htcondor.dag.configuration import configure
from roost.dialects.htcondor.dag.parser import Parser, variables
from roost.dialects.htcondor.dag.recipes import DagRecipe, Options
from roost.dialects.htcondor.local import DAGMAN
from roost.dialects.htcondor.places import Notes
from roost.dialects.htcondor.sources import NO_SITE, Host
from roost.dialects.htcondor.submit import translate
from roost.model import template
from roost.model.errors import RoostError
from roost.model.graph import Graph
from roost.model.spec import ExitPolicy, JobSpec

#: What a run leaves behind, and a later one must be told to overwrite.
_LEFT_BEHIND = (".condor.sub", ".lib.out", ".lib.err", ".dagman.log")
_MOST_RESCUES = 999
#: How long a DAG that is held or removed has to wind up, and one that still has its FINAL node to run.
_GRACE, _GRACE_WITH_FINAL = 660, 86400
#: A conductor that is killed carries on where it was. One that meets a fault ends by another signal.
_RECOVERY = ExitPolicy(
    finish_if="!ExitBySignal",
    hold_if=f"ExitBySignal && !member(ExitSignal, {{{signal.SIGHUP}, {signal.SIGKILL}, {signal.SIGTERM}}})",
    hold_reason='strcat("the DAG cannot go on; see ", Err, ", and release it")',
)
_SUBMITTED = re.compile(r"^# Submitted as cluster ([0-9]{1,17})$", re.M)


class Dag:
    """Reading it changes no file, and raises RoostError for any mistake."""

    def __init__(self, files: list[str], options: Options, folder: str, environ: Mapping[str, str]) -> None:
        self._given, self._host, self._notes = options, Host(folder, environ, NO_SITE, None), Notes()
        self._stem = files[0] + "_multi" * (len(files) > 1)
        parser = self._parser = Parser(self._host, self._notes)
        parser.config = options.config
        with self._host.slips:
            parser.read(files, in_own_folders=options.usedagdir)
        recipe = self.recipe = DagRecipe(files, options, parser.descriptions, parser.dot, parser.status)
        with self._host.slips:
            configure(recipe, parser.config, self._host, self._notes)
        self._rescues = self._find_rescues()
        latest = 0 if options.force else max(self._rescues, default=0)
        recipe.rescued_from = options.dorescuefrom or (latest if recipe.options.autorescue else 0)
        if options.rescuefile or recipe.rescued_from:
            parser.rescue(options.rescuefile or self._rescue_name(recipe.rescued_from))
        self._kept_rescues = options.dorescuefrom or latest
        recipe.rescue_file = self._rescue_name(min(self._kept_rescues + 1, _MOST_RESCUES))
        self._note_missing_files()
        self._notes.add_slips(self._host.slips)
        self._description, self._remarks = "", list[str]()

    @property
    def notes(self) -> list[str]:
        return self._notes.lines() + self._remarks

    @property
    def graph(self) -> Graph:
        parser, options = self._parser, self.recipe.options
        for node, recipe in zip(parser.nodes, parser.recipes, strict=True):
            node.recipe = msgpack.encode(recipe)
            node.pre, node.post = "PRE" in recipe.scripts, "POST" in recipe.scripts
        return Graph(
            parser.nodes,
            parser.links,
            msgpack.encode(self.recipe),
            max_queued=options.maxjobs or 0,
            max_idle=options.maxidle or 0,
            max_by_category=parser.max_by_category,
            always_post=bool(options.alwaysrunpost),
        )

    def path(self, suffix: str) -> str:
        return self._host.path(self.recipe.files[0] + suffix)

    def in_the_way(self) -> list[str]:
        """The files of an earlier run that the options do not allow for."""
        given, primary = self._given, self.recipe.files[0]
        if given.force or given.update_submit or given.rescuefile or self.recipe.rescued_from:
            return []
        return [primary + suffix for suffix in _LEFT_BEHIND if os.path.lexists(self.path(suffix))]

    def earlier_id(self) -> int | None:
        """Under which it was last submitted."""
        with suppress(FileNotFoundError), open(self.path(".condor.sub"), errors="replace") as file:
            return next(map(int, reversed(_SUBMITTED.findall(file.read()))), None)
        return None

    def describe(self, commands: Sequence[str]) -> JobSpec:
        """The job that its .condor.sub file is to describe, with these further commands."""
        primary = self.recipe.files[0].replace("$", "$(DOLLAR)")
        arguments = words.join_quoted([*_as_words(self._given), *self.recipe.files])
        arguments = arguments.replace('"', '""').replace("$", "$(DOLLAR)")
        lines = [
            f"# Filename: {primary}.condor.sub",
            f"# Generated by condor_submit_dag {' '.join(self.recipe.files)}",
            "universe    = scheduler",
            f"executable  = {DAGMAN}",
            "transfer_executable = false",
            "getenv      = true",
            f"output      = {primary}.lib.out",
            f"error       = {primary}.lib.err",
            f"log         = {primary}.dagman.log",
            f'arguments = "{arguments}"',
            *(f"My.{name} = {text}" for name, text in self._parser.attributes.items()),
            *commands,
            "queue\n",
        ]
        self._description = "\n".join(lines)
        found = translate(
            self._description.encode(errors="surrogateescape"),
            f"{self.recipe.files[0]}.condor.sub",
            folder=self._host.folder,
            environ=self._host.environ,
        )
        if [array.count for array in found.arrays] != [1]:
            raise RoostError("the commands for the DAG's own job cannot hold a queue statement")
        self._remarks = found.notes
        return found.arrays[0].spec

    def job(self, described: JobSpec) -> JobSpec:
        """The head tells the conductor when to stop, so its stop signal is one that has no effect."""
        try:
            inserted = variables(self._given.insert_env) if self._given.insert_env else {}
        except ValueError as error:
            raise RoostError(f"-insert_env: {error}") from None
        umask = os.umask(0o077)
        os.umask(umask)
        return replace(
            described,
            name=described.name or f"{os.path.basename(self.recipe.files[0])[:200]}+{template.ID}",
            environment=described.environment | self._parser.environment | inserted,
            umask=umask,
            on_exit=_RECOVERY,
            stop_signal=signal.SIGCONT,
            cancel_signal=0,
            hold_signal=0,
            stop_grace=_GRACE if self._parser.final is None else _GRACE_WITH_FINAL,
        )

    def write_description(self) -> None:
        """Also clears away what the options say is outdated."""
        for suffix in (*_LEFT_BEHIND, ".nodes.log", ".metrics") if self._given.force else ():
            with suppress(FileNotFoundError):
                os.unlink(self.path(suffix))
        for outdated in (number for number in self._rescues if number > self._kept_rescues):
            path = self._host.path(self._rescue_name(outdated))
            os.replace(path, f"{path}.old")
        with open(self.path(".condor.sub"), "w", encoding="utf-8") as file:
            file.write(self._description)

    def touch_logs(self) -> None:
        """So that they can be waited on at once."""
        for path in (self.path(".dagman.log"), self._host.path(out_file(self.recipe))):
            open(path, "a").close()

    def note_id(self, number: int) -> None:
        with open(self.path(".condor.sub"), "a") as file:
            file.write(f"# Submitted as cluster {number}\n")

    def _rescue_name(self, number: int) -> str:
        return f"{self._stem}.rescue{number:03}"

    def _find_rescues(self) -> list[int]:
        folder, name = os.path.split(self._host.path(self._stem))
        pattern = re.compile(rf"{re.escape(name)}\.rescue([0-9]{{3}})")
        return [int(match[1]) for match in map(pattern.fullmatch, os.listdir(folder)) if match]

    def _note_missing_files(self) -> None:
        """Of nodes that start at once, so that nothing could write their files first."""
        parser, seen = self._parser, set()
        children = {child for link in parser.links for child in link.children}
        for position, (node, recipe) in enumerate(zip(parser.nodes, parser.recipes, strict=True)):
            waits = position in children or node.final or "PRE" in recipe.scripts
            if isinstance(recipe.source, str) and not (waits or node.done or node.noop):
                path = os.path.join(recipe.folder, recipe.source)
                if path not in seen and not os.path.exists(self._host.path(path)):
                    self._notes.add(
                        parser.places[position], f"{path} does not exist, so node {node.name} will fail"
                    )
                seen.add(path)


def out_file(recipe: DagRecipe) -> str:
    primary, folder = recipe.files[0], recipe.options.outfile_dir
    return f"{os.path.join(folder, os.path.basename(primary)) if folder else primary}.dagman.out"


def nodes_log(recipe: DagRecipe) -> str:
    return f"{recipe.files[0]}.nodes.log"


def _as_words(options: Options) -> list[str]:
    """Those that still matter once the .condor.sub file has been written."""
    found, usual = [], Options(force=options.force, update_submit=options.update_submit)
    for name, value in asdict(options).items():
        if value != getattr(usual, name):
            negation = ("dont_" if "_" in name else "dont") if value is False else ""
            found += [f"-{negation}{name}"] if isinstance(value, bool) else [f"-{name}", str(value)]
    return found
