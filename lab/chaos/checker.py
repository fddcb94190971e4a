"""Judges a campaign by its evidence. It shares no code with Roost. To judge again: python -m lab.chaos.checker FILE"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from lab.chaos.evidence import COULD_NOT_WRITE, GRID_DIALECTS, LOGGING_DIALECTS, Batch, Deed, Evidence, Json

T = TypeVar("T")

FINAL = ("completed", "failed", "cancelled")
#: A site may still put these right by itself for a while after its last job.
SETTLING = ("events", "log", "apel", "leftover")
_SHOWN = 5
_LOG_RECORD = re.compile(r"(\d{3}) \((\d+)\.(\d+)\.000\) .*\n(?:.*\n)*?\.\.\.\n")
_LOG_ENDINGS = ("005", "009")


class Finding(NamedTuple):
    kind: str
    text: str


def check(evidence: Evidence) -> list[Finding]:
    case = _Case(evidence)
    checks = (case.submissions, case.events, case.logs, case.accounting, case.remains)
    return [finding for one in checks for finding in one()]


def verdict(findings: list[Finding]) -> str:
    lines = []
    for kind, found in _by(findings, lambda finding: finding.kind).items():
        lines += [f"{kind}: {len(found)}", *(f"    {finding.text}" for finding in found[:_SHOWN])]
    return "\n".join(lines) or "No job was lost, none finished twice, and nothing is left over."


def _by(items: Iterable[T], key: Callable[[T], str]) -> defaultdict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


class _Case:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._batches = {
            entry["batch"]["name"]: Batch(**entry["batch"]) for entry in evidence.entries("submit")
        }
        self._ids: dict[str, str] = {entry["name"]: entry["id"] for entry in evidence.entries("acknowledged")}
        self._cancelled = {entry["name"] for entry in evidence.entries("cancel")}
        self._grid_states = _by(evidence.entries("grid"), lambda entry: entry["key"])
        self._deeds = _by(evidence.deeds(), lambda deed: deed.key)
        self._keys = {deed.job: key for key, deeds in self._deeds.items() for deed in deeds}
        self._records = {record["id"]: record for record in evidence.history}
        self._queued = {record["id"] for record in evidence.queue}
        self._files = _by(evidence.files, lambda path: next(filter(self._batches.get, path.split("/")), ""))
        self._dags = {
            record["id"] for record in evidence.history if (record["node"] or "").startswith("local@")
        }

    def submissions(self) -> Iterator[Finding]:
        for given, names in _by(self._ids, self._ids.__getitem__).items():
            if len(names) > 1:
                yield Finding("lost", f"{' and '.join(names)} were both given the id {given}")
        for batch in self._batches.values():
            written = _by(
                (
                    line
                    for path in self._files[batch.name]
                    for line in self._evidence.files[path].splitlines()
                ),
                lambda line: "".join(line.split()[1:2]),
            )
            for member, key in enumerate(batch.keys):
                yield from self._job(batch, member, written[key])
            if batch.dialect == "dag" and batch.name in self._ids:
                state = self._records.get(f"{self._ids[batch.name]}.0", {}).get("state", "unknown")
                if state != "completed":
                    yield Finding("wrong ending", f"the DAG {batch.name} is {state}")

    def _job(self, batch: Batch, member: int, written: list[str]) -> Iterator[Finding]:
        key, given = batch.keys[member], self._ids.get(batch.name)
        deeds, told = self._deeds[key], self._told_id(batch, member)
        ids = sorted({deed.job for deed in deeds})
        job = told or "".join(ids)
        states = {entry["state"] for entry in self._grid_states[key]}
        # A job that is cancelled at the CE may never have left it, or may have ended just then.
        is_withdrawn = batch.name in self._cancelled and states == {"cancelled"}
        if len(ids) > 1:
            yield Finding("twice", f"{key} ran as {' and as '.join(ids)}")
        elif self._keys.get(job, key) != key or ids not in ([], [job]):
            yield Finding("lost", f"{key} was acknowledged as {job}, which is another job")
        elif record := self._records.get(job):
            if given and batch.dialect in GRID_DIALECTS and states != {record["state"]} and not is_withdrawn:
                yield Finding("wrong ending", f"{key} is {record['state']}, but the CE said {sorted(states)}")
            yield from self._attempts(batch, key, deeds)
            yield from self._order(batch, member, deeds)
            yield from self._ending(batch, key, record, written)
        elif job not in self._queued and (job or (given and not is_withdrawn)):
            yield Finding("lost", f"{key}, of {given or job}, is not in the history")

    def _told_id(self, batch: Batch, member: int) -> str:
        """The CE has ids of its own, and a DAG's nodes get theirs later."""
        if batch.name in self._ids and batch.dialect not in (*GRID_DIALECTS, "dag"):
            return f"{self._ids[batch.name]}.{member}"
        return ""

    def _ending(self, batch: Batch, key: str, record: Json, written: list[str]) -> Iterator[Finding]:
        """The record and the output must both be those of the job's last attempt."""
        job, state, attempt = f"{key} ({record['id']})", record["state"], record["attempts"]
        if state == "cancelled":
            if batch.name not in self._cancelled:
                yield Finding("wrong ending", f"{job} was cancelled unasked: {record['reason']}")
            return
        code = record["exit_code"]
        last = max(self._deeds[key], key=lambda deed: (deed.attempt, deed.line), default=None)
        did = last and (last.step, last.attempt, last.code, "failed" if last.code else "completed")
        is_fetched = batch.name in self._ids and batch.name not in self._cancelled
        if did != ("end", attempt, code, state):
            said = f"{state} with {code} in attempt {attempt} ({record['reason']})"
            yield Finding("wrong ending", f"{job} {said}, but it last wrote {last}")
        elif code != COULD_NOT_WRITE and (is_fetched or batch.dialect not in GRID_DIALECTS):
            due = [f"{stream} {key} {attempt}" for stream in ("result", "stdout")]
            if sorted(written) != due:
                kind = "stale output" if set(written) - set(due) else "missing output"
                yield Finding(kind, f"{job} ended in attempt {attempt}, and {batch.folder} has {written}")

    def _attempts(self, batch: Batch, key: str, deeds: list[Deed]) -> Iterator[Finding]:
        begun = [deed.attempt for deed in deeds if deed.step == "begin"]
        if len(begun) > len(set(begun)):
            yield Finding("twice", f"{key} ({deeds[0].job}) began an attempt twice: {begun}")
        numbers = [deed.attempt for deed in deeds]
        if batch.is_shared and numbers != sorted(numbers):
            yield Finding("overlap", f"{key} ({deeds[0].job}) ran twice at once on shared files: {begun}")

    def _order(self, batch: Batch, member: int, deeds: list[Deed]) -> Iterator[Finding]:
        before = self._batches[batch.after].keys if batch.after else []
        for parent in (*before, *(batch.keys[number] for number in batch.parents(member))) if deeds else ():
            theirs = self._deeds[parent]
            latest = max((deed.attempt for deed in theirs), default=0)
            if not any(d.step == "end" and d.attempt == latest and d.line < deeds[0].line for d in theirs):
                yield Finding("order", f"{batch.keys[member]} began before {parent} had ended")

    def events(self) -> Iterator[Finding]:
        """Each followed job's last event is its only final one."""
        states = defaultdict(list)
        for event in self._evidence.entries("event"):
            for job in event["ids"]:
                states[job].append(event["state"])
        users = {entry["user"] for entry in self._evidence.entries("following")}
        for job, told in states.items():
            if any(state in FINAL for state in told[:-1]):
                yield Finding("twice", f"{job} went on after it had ended: {', '.join(told)}")
            elif job not in self._records and job not in self._queued:
                yield Finding("lost", f"{job} was {told[-1]}, and is now unknown")
        for job, record in self._records.items():
            if record["owner"] in users and states[job][-1:] != [record["state"]]:
                yield Finding("events", f"{job} is {record['state']}, but its owner heard {states[job]}")

    def logs(self) -> Iterator[Finding]:
        for batch in self._batches.values():
            if batch.dialect not in LOGGING_DIALECTS:
                continue
            path = f"{batch.folder}/{'job.dag.nodes.log' if batch.dialect == 'dag' else 'job.log'}"
            text, codes = self._evidence.files.get(path, ""), defaultdict(list)
            if rest := _LOG_RECORD.sub("", text):
                yield Finding("log", f"{path} has a torn record: {rest[:80]!r}")
            for code, cluster, process in _LOG_RECORD.findall(text):
                codes[f"{int(cluster)}.{int(process)}"].append(code)
            jobs = {self._told_id(batch, member) for member in range(batch.size)}
            jobs.update(deed.job for key in batch.keys for deed in self._deeds[key])
            for job in sorted(jobs & self._records.keys()):
                ending = "009" if self._records[job]["state"] == "cancelled" else "005"
                marks = [code for code in codes[job] if code in ("000", *_LOG_ENDINGS)]
                if marks != ["000", ending] or codes[job][-1] != ending:
                    yield Finding("log", f"{path} has the records {' '.join(codes[job]) or 'none'} for {job}")

    def accounting(self) -> Iterator[Finding]:
        evidence = self._evidence
        for job, count in Counter(record["id"] for record in evidence.history).items():
            if count > 1 or job in self._queued:
                yield Finding("twice", f"{job} is listed more than once")
        counted = Counter(record["owner"] for job, record in self._records.items() if job not in self._dags)
        summed = Counter({row["user"]: row["jobs"] for row in evidence.usage})
        for user in sorted(counted.keys() | summed.keys()):
            if counted[user] != summed[user]:
                yield Finding("accounting", f"{user} has {counted[user]} jobs, but usage has {summed[user]}")
        published = Counter(re.findall(r"^LocalJobId: (.*)$", evidence.apel, re.MULTILINE))
        grid = (batch for batch in self._batches.values() if batch.dialect in GRID_DIALECTS)
        ran = {deed.job for batch in grid for key in batch.keys for deed in self._deeds[key]}
        for job in sorted((ran & self._records.keys()) | published.keys()):
            if published[job] != 1:
                yield Finding("apel", f"{job} was published {published[job]} times")

    def remains(self) -> Iterator[Finding]:
        evidence = self._evidence
        if evidence.entries("stuck"):
            yield Finding("unfinished", "the site stood still while it had work")
        for record in evidence.queue:
            yield Finding("unfinished", f"{record['id']} is still {record['state']}: {record['reason']}")
        for entry in evidence.entries("release"):
            if not entry["remedy"]:
                yield Finding("held", f"{entry['id']} was held for no documented cause: {entry['reason']}")
        for entry in evidence.diary:
            if "Traceback" in entry.get("said", ""):
                yield Finding("traceback", f"a command ended with {entry['said'].splitlines()[-1]}")
        for host, things in evidence.leftovers.items():
            yield from (Finding("leftover", f"{host}: {thing}") for thing in things)
        yield from (
            Finding("leftover", f"partial file {path}") for path in evidence.files if "/.roost-" in path
        )


if __name__ == "__main__":
    findings = check(Evidence.load(Path(sys.argv[1])))
    print(verdict(findings))
    sys.exit(bool(findings))
