"""Reads a JDL file, with those of its nodes, into a `Document`. It runs as the user who submits."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from roost.dialects.jdl import checks, dependencies, limits, parameters, syntax, vocabulary
from roost.dialects.jdl.document import (
    PARAMETER,
    PLAIN_VALUE,
    Document,
    Handover,
    Job,
    Output,
    Span,
    Steps,
    node_name,
)
from roost.dialects.jdl.jobs import Jobs, job_types, size_of
from roost.dialects.jdl.sandboxes import NeedsValue, Sandboxes
from roost.dialects.jdl.syntax import Formula, Record, Value
from roost.dialects.jdl.values import Values
from roost.model.errors import RoostError
from roost.model.graph import Link
from roost.model.text import decode
from roost.model.typography import slip
from roost.model.units import format_size
from roost.transfer import urls

_DAG_RUNNING = 10
_LIMITS = ("max_running_nodes", "max_nodes_running")
_OF_NODES = vocabulary.JOB.keys() | vocabulary.NODE.keys()
_STREAMS = {"stdinput", "stdoutput", "stderror"}
_NO_CATALOGUE = "OutputData goes in no catalogue; it comes back as output, unless its StorageElement is a URL"


#: For the VO that a file names, records of attributes for it to have if it lacks them. The first counts most.
Defaults = Callable[[str], Iterable[Record]]


def read(
    file: str,
    folder: str,
    note: Callable[[str], None],
    *,
    data: bytes | None = None,
    state: str = "",
    defaults: Defaults | None = None,
) -> Document:
    """All paths start at `folder`. `data` is the file's content, if at hand. `state` names a job's saved state."""
    reader = _Reader(folder, note, defaults)
    return reader.document(reader.parse(file, data), reader.parse(state) if state else None)


def read_collection(
    directory: str, folder: str, note: Callable[[str], None], defaults: Defaults | None = None
) -> Document:
    """A node for each JDL file in the directory, named after that file."""
    try:
        names = sorted(entry.name for entry in os.scandir(os.path.join(folder, directory)) if entry.is_file())
    except OSError as error:
        raise RoostError(f"cannot read {directory}: {error.strerror}") from None
    names = [name for name in names if not name.startswith(".") and not name.endswith("~")]
    if chosen := [name for name in names if name.lower().endswith(".jdl")]:
        if others := sorted({*names}.difference(chosen)):
            shown = ", ".join(others[:3]) + ", ..." * (len(others) > 3)
            note(f"{directory}: only its .jdl files are nodes, so not {shown}")
    elif not (chosen := names):
        raise RoostError(f"{directory} has no JDL file")
    root = syntax.parse('Type = "collection"', directory)
    nodes: list[Value] = []
    for name in chosen:
        if not name.isprintable():
            raise RoostError(f"{directory} has a file whose name is not text: {name!a}")
        nodes.append(node := Record(root.source, 0))
        node.values["file"] = os.path.join(directory, name)
    root.values["nodes"] = nodes
    return _Reader(folder, note, defaults, by_file=True).document(root, None)


class _Reader:
    def __init__(
        self, folder: str, note: Callable[[str], None], defaults: Defaults | None, *, by_file: bool = False
    ) -> None:
        self._defaults = defaults
        self._folder, self._remarks, self._by_file = folder, vocabulary.Remarks(note), by_file
        self._bytes_left = limits.TEXT_BYTES
        self._files: dict[str, Record] = {}
        #: Each job's record, by the job's identity; and each record with the keys that count in it.
        self._records: dict[int, Record] = {}
        self._honoured: dict[Record, Collection[str]] = {}

    def parse(self, file: str, data: bytes | None = None) -> Record:
        if data is None:
            try:
                with open(os.path.join(self._folder, file), "rb") as source:
                    data = source.read(
                        min(os.fstat(source.fileno()).st_size or 1 << 40, self._bytes_left) + 1
                    )
            except OSError as error:
                raise RoostError(f"cannot read {file}: {error.strerror}") from None
        file = os.fsencode(file).decode(errors="replace")
        self._spend(len(data), file)
        return syntax.parse(decode(data, file), file)

    def _spend(self, size: int, file: str) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise RoostError(
                f"{file}: JDL, with that of its nodes, is limited to {format_size(limits.TEXT_BYTES)}"
            )

    def document(self, root: Record, state: Record | None) -> Document:
        self._root, self._values = root, Values(root)
        kind = self._values.text(root, "type").strip().lower() or "job"
        for record in self._defaults(self._vo([root])) if self._defaults else ():
            self._fill_in(record, vocabulary.JOB if kind == "job" else vocabulary.SET)
        if kind not in ("job", "collection", "dag"):
            raise root.error(
                "type", f"Type is Job, Collection or DAG, not {kind[:60]!r}; other kinds are a JobType"
            )
        if kind == "job" and "nodes" in root.values and "executable" not in root.values:
            raise root.error("nodes", 'with Nodes, set Type = "Collection" or Type = "DAG"')
        types = job_types(self._values, root) if kind == "job" else set()
        if state and types - {"mpich", "interactive"} != {"checkpointable"}:
            raise root.error("jobtype", "only a lone checkpointable job can start from a saved state")
        if kind != "job":
            document = self._set(kind)
        elif "parametric" in types:
            document = self._parametric(types)
        elif "partitionable" in types:
            document = self._partitionable(types)
        else:
            job = self._job(jobs := self._jobs({}), root, self._values.text(root, "jobname"), types)
            document = Document("job", [replace(job, steps=jobs.steps(root, state)) if state else job])
            self._records[id(document.jobs[0])] = root
        return self._finished(document)

    def _vo(self, records: Iterable[Record]) -> str:
        keys = ("virtualorganisation", "virtualorganization")
        return next(filter(None, (self._values.text(record, key) for record in records for key in keys)), "")

    def _fill_in(self, defaults: Record, keys: Collection[str]) -> None:
        """Their requirements hold beside a job's own."""
        root = self._root
        self._honoured[defaults] = keys
        for key, value in defaults.values.items():
            if (
                key in keys
                and (own := "defaultrequirements" if key == "requirements" else key) not in root.values
            ):
                root.values[own], root.places[own] = value, (defaults.name(key), root.offset)

    def _finished(self, document: Document) -> Document:
        root, values = self._root, self._values
        if document.kind != "job":
            most = [values.number(root, key) for key in _LIMITS]
            document = replace(
                document,
                max_running=next((number for number in most if number is not None), document.max_running),
                collocated=values.flag(root, "nodescollocation"),
            )
        document = replace(document, vo=self._vo((root, *self._honoured)))
        for record, honoured in self._honoured.items():
            self._remarks.review(record, honoured, values.used)
        try:
            checks.check(document)
        except checks.Flaw as flaw:
            record = self._records.get(id(flaw.job), root)
            holders = (record, self._nodes if flaw.key == "dependencies" else root, root)
            holder = next((each for each in holders if flaw.key in each.places), record)
            raise holder.error(flaw.key, flaw.problem) from None
        if url := _shared_destination(document):
            self._remarks.say(root, "", f"several nodes write {url}, and only the last one's file stays")
        return document

    def _jobs(self, nodes: dict[str, Record], words: range | tuple[str, ...] = ()) -> Jobs:
        self._nodes = self._root
        return Jobs(self._values, Sandboxes(self._values, self._folder, nodes, words))

    def _job(self, jobs: Jobs, record: Record, name: str, types: set[str], node_retries: int = 0) -> Job:
        job = jobs.job(record, name, types, node_retries)
        honoured = vocabulary.of_job(types) if types or record is self._root else _OF_NODES
        if types and record is not self._root:
            honoured |= _OF_NODES
        for key in _STREAMS & record.values.keys() if job.interactive else ():
            self._remarks.say(record, key, f"{record.name(key)} has no effect: the job's streams are yours")
        if "outputdata" in record.values:
            self._remarks.say(record, "outputdata", _NO_CATALOGUE)
        if job.program.path.startswith("/") and " " in job.program.path:
            self._remarks.say(
                record, "executable", "all of Executable is one path; arguments go in Arguments"
            )
        if remark := slip(job.program.arguments):
            self._remarks.say(record, "arguments", f"in the arguments, {remark}")
        self._records[id(job)], self._honoured[record] = record, honoured
        return job

    def _parametric(self, types: set[str]) -> Document:
        root, found = self._root, parameters.read(self._values)
        span, listed = (
            (Span(found.start, found.stop, found.step), ()) if isinstance(found, range) else (None, found)
        )
        for key in sorted({"parameterstart", "parameterstep"} & root.values.keys()) if listed else ():
            self._remarks.say(root, key, f"{root.name(key)} has no effect with a list of Parameters")
        if parameters.fills_only_texts(root) and all(re.fullmatch(PLAIN_VALUE, value) for value in listed):
            with suppress(NeedsValue):
                return Document(
                    "collection", [self._job(self._jobs({}, found), root, "", types)], span, listed
                )
        if len(found) > limits.NODES:
            raise root.error(
                "parameters", f"where {PARAMETER} shapes the jobs, there may be {limits.NODES:,}"
            )
        self._honoured[root] = vocabulary.of_job(types)
        return Document("collection", [self._one_of(str(value), types) for value in found])

    def _one_of(self, value: str, types: set[str]) -> Job:
        """A parametric job's member, written out."""
        values = Values(record := parameters.with_value(self._root, value, self._values), self._values)
        job = Jobs(values, Sandboxes(values, self._folder, {})).job(record, node_name(value), types)
        return replace(job, environment=(f"ParameterValue={shlex.quote(value)}", *job.environment))

    def _partitionable(self, types: set[str]) -> Document:
        root, jobs = self._root, self._jobs({})
        job, steps = self._job(jobs, root, "", types - {"checkpointable"}), jobs.steps(root)
        if not 0 < steps.count - steps.current <= limits.STEPS:
            raise root.error(
                "jobsteps",
                f"a partitionable job needs JobSteps, with from 1 to {limits.STEPS:,} from CurrentStep on",
            )
        labels = steps.labels[steps.current :] or tuple(map(str, range(steps.current, steps.count)))
        size = size_of(replace(job, steps=replace(steps, labels=())))
        self._values.spend(len(labels) * len(job.outputs), len(labels) * size)
        parts = [_part(job, label, steps) for label in labels]
        ends: dict[str, list[Job]] = {"prejob": [], "postjob": []}
        for key, name in (("prejob", "PreJob"), ("postjob", "PostJob")):
            if key in root.values:
                record = self._description(root.values[key], root, key)
                record.values.setdefault("outputsandbox", [])  # The root's are those of the parts.
                ends[key].append(self._node(jobs, record, name))
        before, after = ends.values()
        middle = tuple(range(len(before), len(before) + len(parts)))
        for position, last in enumerate(after):
            after[position] = replace(last, handovers=tuple(map(Handover, middle)))
            self._records[id(after[position])] = self._records[id(last)]
        return Document("dag", [*before, *parts, *after], links=(Link((0,), middle),) * len(before))

    def _set(self, kind: str) -> Document:
        root, values = self._root, self._values
        written = root.values.get("nodes")
        for key in _LIMITS:  # Like Dependencies, these may stand among the nodes.
            if type(written) is Record and key in written.values:
                root.values[key], root.places[key] = written.values.pop(key), written.places[key]
        self._honoured[root] = vocabulary.SET.keys() | vocabulary.OF_KIND.get(kind, {}).keys()
        nodes: dict[str, Record] = {}
        entries = list(self._entries(written))
        if not 0 < len(entries) <= limits.NODES:
            raise root.error("nodes", f"a {kind} needs Nodes, from 1 to {limits.NODES:,} of them")
        for name, entry, record in entries:
            if name.lower() in nodes and type(written) is Record:
                raise entry.error("nodename", f"two nodes are called {name}")
            nodes[name.lower() if name.lower() not in nodes else f"{len(nodes)} {name}"] = record
        # References reach a node's attributes here, wherever those are written.
        root.values["nodes"] = index = Record(root.source, root.offset)
        index.values.update(nodes)
        jobs, default = self._jobs(nodes), values.number(root, "node_retry_count") or 0
        found = []
        for name, entry, record in entries:
            retries = values.number(entry, "node_retry_count")
            found.append(self._node(jobs, record, name, default if retries is None else retries))
        if kind == "collection":
            if (
                type(written) is Record and "dependencies" in written.values
            ) or "dependencies" in root.values:
                raise root.error("dependencies", 'a collection has no Dependencies; set Type = "DAG"')
            return Document("collection", found)
        self._nodes = written if type(written) is Record else root
        positions = {name: position for position, name in enumerate(nodes)}
        links = [
            link
            for holder in dict.fromkeys((root, self._nodes))
            for link in dependencies.links(holder, positions)
        ]
        return Document("dag", found, links=tuple(links), max_running=_DAG_RUNNING)

    def _entries(self, written: Value | None) -> Iterator[tuple[str, Record, Record]]:
        """Each node's name, its entry among the nodes, and its job's record."""
        if type(written) is Record:
            for key in written.repeats:
                raise written.error(key, f"{written.name(key)} is given twice in Nodes")
            holder = written
            items = [
                (written.name(key), item) for key, item in written.values.items() if key != "dependencies"
            ]
        else:
            holder, items = self._root, [("", item) for item in (written if type(written) is list else [])]
        for position, (name, entry) in enumerate(items[: limits.NODES + 1]):
            record = self._description(entry, holder, name.lower() or "nodes")
            assert type(entry) is Record
            name = name or self._values.text(entry, "nodename") or self._values.text(record, "nodename")
            if not name and self._by_file:
                name = "Node_" + os.path.basename(record.source.file).replace(".", "_")
            yield name or f"Node_{position}", entry, record

    def _description(self, entry: Value, holder: Record, key: str) -> Record:
        if type(entry) is Formula:
            _ = entry.expr  # Stray text has a better message there.
        if type(entry) is not Record:
            raise holder.error(
                key, "a node is a record in [ ], with a job's attributes, a File or a Description"
            )
        described = entry.values.get("description")
        file = self._values.text(entry, "file").removeprefix("file://")
        if file and type(described) is Record:
            raise entry.error("file", "a node has a File or a Description, not both")
        if file and file not in self._files:
            if not os.path.isfile(os.path.join(self._folder, file)):
                raise entry.error("file", f"there is no file {file}; paths start at the current folder")
            self._files[file] = self.parse(file)
        record = self._files[file] if file else described
        if type(record) is not Record:
            return entry
        if beside := [key for key in entry.values if key in vocabulary.JOB]:  # These overrule the file's.
            self._values.spend(len(record.values))
            merged = Record(entry.source, entry.offset)
            merged.values = record.values | {key: entry.values[key] for key in beside}
            merged.places = {
                key: (name, entry.offset) for key, (name, _) in record.places.items()
            } | entry.places
            record = merged
        self._honoured[entry] = _OF_NODES
        return record

    def _node(self, jobs: Jobs, record: Record, name: str, retries: int = 0) -> Job:
        types = job_types(self._values, record)
        kind = self._values.text(record, "type").strip().lower()
        if kind not in ("", "job") or types & {"parametric", "partitionable"}:
            raise record.error(
                "jobtype" if kind in ("", "job") else "type",
                f"node {name} would be a set of jobs, and a node is one job; submit it by itself",
            )
        return self._job(jobs, record, name, types, retries)


def _part(job: Job, label: str, steps: Steps) -> Job:
    """The parts have the same outputs, so in storage too each has a folder."""
    name = node_name(label)
    outputs = [
        Output(output.pattern, urls.below(place, f"{name}/"))
        if urls.is_url(place := output.destination) and not urls.file_name(place)
        else output
        for output in job.outputs
    ]
    return replace(job, name=name, outputs=tuple(outputs), steps=Steps(1, (label,), 0, steps.values))


def _shared_destination(document: Document) -> str:
    """A file in storage that several of the jobs would write."""
    seen: set[str] = set()
    for job in document.jobs:
        for output in {*job.outputs} if any(output.destination for output in job.outputs) else ():
            if urls.is_url(url := output.destination) and not glob.has_magic(output.pattern):
                url = url if urls.file_name(url) else urls.below(url, os.path.basename(output.pattern))
                if url in seen or (len(document.values) > 1 and PARAMETER not in url):
                    return urls.shown(url)
                seen.add(url)
    return ""
