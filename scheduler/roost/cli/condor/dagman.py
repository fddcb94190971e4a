"""The program of a DAG's own job. It takes the steps that the head says are due, and writes the DAG's files.

It decides nothing and keeps nothing, so another one can carry on wherever it was stopped.
"""

import os
import signal
import sys
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, islice
from typing import NoReturn

from roost.cli.condor.dag_records import ScriptRecords
from roost.cli.condor.dag_scripts import Scripts, Task
from roost.client.api import Client
from roost.client.graphs import insist
from roost.client.reading import read_file
from roost.dialects.htcondor.dag import documents
from roost.dialects.htcondor.dag.nodes import Nodes
from roost.dialects.htcondor.dag.progress import Progress
from roost.dialects.htcondor.dag.recipes import Kind
from roost.dialects.htcondor.dag.submission import nodes_log, out_file
from roost.dialects.htcondor.submit import Site
from roost.model.errors import RoostError, Unreachable
from roost.model.graph import NodeState, Phase, Report
from roost.model.job import JobId
from roost.model.text import printable
from roost.transfer.routing import route
from roost.wire import calls
from roost.wire.graphs import AskGraph, Conduct, News, Plan

_NODES_PER_REQUEST = 50
#: Between tables of progress, and between tries while the owner has too many jobs waiting.
_PAUSE_SECONDS = 1
#: Seconds for the scripts that are running when the DAG is held, and for HOLD scripts when it has ended.
_PATIENCE_ON_HOLD, _PATIENCE_AT_END = 60, 5
_SCRIPTS = (Phase.PRE, Phase.POST)


class Conductor:
    def __init__(self, number: int, attempt: int) -> None:
        self._id, self._attempt = number, attempt
        self._client, self._scripts_client = Client(), Client()
        self._progress = Progress(number, insist(self._client, AskGraph(number), Plan).graph)
        own = insist(self._client, calls.Describe(JobId(number, 0)), calls.Description)
        assert own.spec
        self._submitted, self._parent = own.view.submitted, own.spec.attributes.get("DAGManJobId", "")
        host, self._recipe = self._client.host, self._progress.recipe
        self._sharing, site = host.sharing, Site(host.default_universe, host.templates, self._reserve_id)
        self._nodes = Nodes(self._progress, own.spec, os.environ, site)
        options = self._recipe.options
        self._scripts = Scripts(
            {"PRE": options.maxpre, "POST": options.maxpost, "HOLD": options.maxhold}, self._deliver
        )
        self._records = ScriptRecords(nodes_log(self._recipe))
        #: By position, the nodes whose jobs are wanted, and the scripts that have been started.
        self._wanted: dict[int, NodeState] = {}
        self._tasks: dict[int, Task] = {}
        #: The nodes whose PRE scripts are yet to be started.
        self._unstarted: dict[int, NodeState] = {}
        self._was_paused = False
        self._out = open(out_file(self._recipe), "a", encoding="utf-8")  # noqa: SIM115
        #: When each periodic file may next be written, and those for which there is something new.
        self._next = dict.fromkeys(("table", "status") if self._recipe.status else ("table",), 0.0)
        self._outdated: set[str] = set()
        self._dot_numbers = count()

    def run(self) -> int:
        progress, cursor, no_room_until = self._progress, (0, 0), 0.0
        is_rescued = False
        progress.say(f"** condor_scheduniv_exec.{self._id}.0 (CONDOR_DAGMAN) STARTING UP")
        if self._attempt > 1:
            progress.say("Running in RECOVERY mode...")
        elif os.path.isfile(log := nodes_log(self._recipe)):
            os.unlink(log)
        if self._recipe.dot:
            self._draw()
        while True:
            if (self._wanted or self._unstarted) and self._is_paused():
                no_room_until = time.monotonic() + _PAUSE_SECONDS
            else:
                for position in list(self._unstarted):
                    self._start_script(self._unstarted.pop(position), "PRE")
            self._flush()
            has_room = time.monotonic() >= no_room_until
            reports = [
                self._supply(node) for node in islice(self._wanted.values(), _NODES_PER_REQUEST * has_room)
            ]
            wakes = [self._next[name] for name in self._outdated] + [no_room_until] * bool(
                self._wanted or self._unstarted
            )
            patience = max(min([3600, *(wake - time.monotonic() for wake in wakes)]), 0)
            news = insist(self._client, Conduct(self._id, self._attempt, reports, cursor, patience), News)
            if news.dismissed or not news.state:
                self._scripts.close(_PATIENCE_ON_HOLD)
                self._records.close()
                progress.say("The DAG is held, or runs elsewhere; its jobs go on.")
                self._flush()
                _end_by(signal.SIGTERM)
            for report in reports[: news.taken]:
                del self._wanted[report.position]
            if news.taken < len(reports):
                no_room_until = time.monotonic() + _PAUSE_SECONDS
            cursor, progress.state, progress.counts, progress.held = (
                news.cursor,
                news.state,
                news.counts,
                news.held,
            )
            for node in sorted(news.nodes, key=lambda node: -progress.graph.nodes[node.position].priority):
                self._follow(node)
            if news.state.code is not None:
                return self._finish(news.state.code)
            if news.state.halted == "cancelled" and not is_rescued and progress.is_whole:
                is_rescued = True  # Its nodes' jobs may take longer to stop than this process is given.
                self._write_rescue()
            self._outdated.update(self._next if news.nodes else ())
            self._write_periodic()

    def _is_paused(self) -> bool:
        """By a halt file. One from before the DAG was submitted does not count."""
        path, is_paused = f"{self._recipe.files[0]}.halt", False
        with suppress(OSError):
            is_paused = os.stat(path).st_mtime >= self._submitted and not self._progress.state.halted
        if is_paused != self._was_paused:
            self._progress.say(f"No node starts while {path} exists." if is_paused else "Nodes start again.")
        self._was_paused = is_paused
        return is_paused

    def _follow(self, node: NodeState) -> None:
        before, position = self._progress.update(node), node.position
        if node.holds > before.holds and (self._attempt == 1 or before.phase is not Phase.UNREADY):
            self._start_script(node, "HOLD")
        if (node.phase, node.retry, node.due) == (
            before.phase,
            before.retry,
            before.due,
        ) and node.phase in _SCRIPTS:
            return
        if task := self._tasks.pop(position, None):
            task.drop()
        if node.due and node.phase is Phase.READY:
            self._wanted[position] = node
        else:
            self._wanted.pop(position, None)
        self._unstarted.pop(position, None)
        if node.due and node.phase is Phase.PRE:
            self._unstarted[position] = node
        elif node.due and node.phase is Phase.POST:
            self._start_script(node, "POST")

    def _start_script(self, node: NodeState, kind: Kind) -> None:
        recipe, name = self._nodes.recipe(node.position), self._progress.graph.nodes[node.position].name
        if script := recipe.scripts.get(kind):
            views = self._client.jobs(JobId(node.submission))
            command = self._nodes.command(node, kind, script.words, (view.jobs for view in views))
            report = None if kind == "HOLD" else Report(node.position, node.retry, node.phase)
            task = Task(kind, name, script, command, recipe.folder, report)
            if report:
                self._tasks[node.position] = task
            self._progress.say(f"Running {kind} script of Node {name}...")
            self._scripts.start(task)

    def _deliver(self, reports: list[Report]) -> None:
        for report in reports:
            node, plan = self._progress.nodes[report.position], self._progress.graph.nodes[report.position]
            if report.phase is Phase.POST and node.submission:
                self._records.add(documents.post_record(plan.name, node, report.code))
        try:
            insist(self._scripts_client, Conduct(self._id, self._attempt, reports), News)
        except RoostError as error:
            _give_up(error)

    def _supply(self, node: NodeState) -> Report:
        try:
            report = self._nodes.jobs(node)
            report.arrays = route(report.arrays, self._sharing)
        except (OSError, RoostError) as error:
            return Report(node.position, node.retry, Phase.READY, problem=printable(_describe(error)))
        return report

    def _reserve_id(self) -> int:
        return insist(self._client, calls.ReserveId(), calls.Submitted).id

    def _write_periodic(self) -> None:
        now, status = time.monotonic(), self._recipe.status
        for name in [name for name in self._outdated if self._next[name] <= now]:
            if name == "table":
                self._progress.tabulate()
                if self._recipe.dot and self._recipe.dot.update:
                    self._draw()
            elif status:
                _write(status.file, documents.node_status(self._progress, int(time.time()) + status.seconds))
            # Writing about a large DAG takes no more than a tenth of the time.
            least = status.seconds if status and name == "status" else 0
            self._next[name] = now + max(least, _PAUSE_SECONDS, 10 * (time.monotonic() - now))
            if not (status and status.always and name == "status"):
                self._outdated.remove(name)
        self._flush()

    def _draw(self) -> None:
        dot, header = self._recipe.dot, ""
        assert dot
        if dot.header:
            header = read_file(dot.header).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        numbered = (f"{dot.file}.{number}" for number in self._dot_numbers)
        path = dot.file if dot.overwrite else next(name for name in numbered if not os.path.exists(name))
        _write(path, documents.dot(self._progress, header))

    def _finish(self, code: int) -> int:
        progress, recipe = self._progress, self._recipe
        self._scripts.close(_PATIENCE_AT_END)
        self._records.close()
        state = progress.state
        if code or (state.abort_code if state.halted == "aborted" else progress.status):
            self._write_rescue()
        elif not progress.status:
            progress.say("All jobs Completed!")
        self._outdated, self._next = set(self._next), dict.fromkeys(self._next, 0.0)
        self._write_periodic()
        sub_dags = {
            position for position in range(len(progress.nodes)) if self._nodes.recipe(position).is_dag
        }
        _write(
            f"{recipe.files[0]}.metrics", documents.metrics(progress, sub_dags, self._submitted, self._parent)
        )
        progress.say(f"Wrote metrics file {recipe.files[0]}.metrics.")
        progress.say(
            f"**** condor_scheduniv_exec.{self._id}.0 (condor_DAGMAN) pid {os.getpid()} EXITING WITH STATUS {code}"
        )
        self._flush()
        return code

    def _write_rescue(self) -> None:
        self._progress.say(f"Writing Rescue DAG to {self._recipe.rescue_file}...")
        _write(self._recipe.rescue_file, documents.rescue(self._progress), sync=True)

    def _flush(self) -> None:
        """A full disk costs some of the account, and not the DAG."""
        with suppress(OSError):
            self._out.write(self._progress.take_text())
            self._out.flush()


def _write(path: str, lines: Iterable[str], *, sync: bool = False) -> None:
    """No reader sees it half written."""
    with open(f"{path}.tmp", "w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    os.replace(file.name, path)


def _describe(error: BaseException) -> str:
    return (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )


def _give_up(error: Exception) -> NoReturn:
    """The job's exit policy then holds it, or starts it again, so that no progress is lost."""
    if isinstance(error, Unreachable):
        _end_by(signal.SIGTERM)
    with suppress(OSError):  # A full disk may be the very fault.
        if isinstance(error, OSError | RoostError):
            print(f"ERROR: {printable(_describe(error))}", file=sys.stderr, flush=True)
        else:
            traceback.print_exception(error)
    _end_by(signal.SIGUSR2)


def _end_by(number: int) -> NoReturn:
    """Every exit code could be the DAG's own."""
    os.kill(os.getpid(), number)
    raise SystemExit(1)


if __name__ == "__main__":
    try:
        # An ordinary exit would wait for any script that hangs.
        os._exit(
            Conductor(
                JobId.parse(os.environ["ROOST_JOB_ID"]).submission, int(os.environ["ROOST_ATTEMPT"])
            ).run()
        )
    except Exception as failure:
        _give_up(failure)
