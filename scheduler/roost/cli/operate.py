"""`roost status`, `drain`, `pause`, `resume` and `wake`."""

import argparse
import json
import time

from roost.cli import options, output, progress
from roost.client.api import Client
from roost.model.job import State
from roost.model.node import Scope


def status(arguments: list[str]) -> int:
    parser = options.parser(
        "status", "  roost status || mail -s 'batch site' operators", {"1": "something needs attention"}
    )
    parser.add_argument("--json", action="store_true", help="as one object")
    given = parser.parse_args(arguments)
    with Client() as client:
        nodes, found = client.nodes(), client.status()
    heads = found.heads
    up = [node for node in nodes if node.state != "absent" and node.machine]
    cpus = sum(node.machine.total.cpus for node in up if node.machine)
    used = sum(node.used_cpus for node in up)
    jobs = {state.value: found.jobs[state] for state in State if state in found.jobs}
    if given.json:
        problems = [{"subject": subject, "problem": problem} for subject, problem in found.problems]
        summary: dict[str, object] = {
            "workers": len(nodes),
            "workers_up": len(up),
            "cpus": cpus,
            "used_cpus": used,
            "jobs": jobs,
        }
        if heads.term:
            summary |= {"leader": heads.leader, "term": heads.term, "standbys": heads.standbys}
        print(json.dumps(summary | {"problems": problems}))
    else:
        if heads.term:
            print(
                f"Head: {heads.leader} leads, in term {heads.term}; standby: {', '.join(heads.standbys) or 'none'}"
            )
        print(f"Workers: {len(up)} of {len(nodes)} up, with {used} of {cpus} CPUs in use")
        print(f"Jobs: {', '.join(f'{count:,} {state}' for state, count in jobs.items()) or 'none'}")
        print("\nNeeds attention:" if found.problems else "Nothing needs attention.")
        output.table((), found.problems, "  ")
    return 1 if found.problems else 0


def drain(arguments: list[str]) -> int:
    parser = options.parser("drain", "  roost drain --reason 'new disk' --deadline 2h --wait wn07")
    parser.add_argument("--reason", default="", help="shown in listings")
    parser.add_argument(
        "--deadline", type=options.delay, metavar="TIME", help="then requeue what still runs; 0 is now"
    )
    parser.add_argument("--wait", action="store_true", help="return once no job runs on them")
    parser.add_argument("nodes", nargs="+", metavar="NODE", help="a worker's name")
    given = parser.parse_args(arguments)
    with Client() as client:
        for name in given.nodes:
            client.pause(Scope("node", name), given.reason, given.deadline)
        left = 0
        with progress.showing(lambda: (f"jobs that still run: {left:,}", None)):
            while given.wait and (
                left := sum(node.active for node in client.nodes() if node.name in given.nodes)
            ):
                time.sleep(0.5)
        for node in client.nodes() if given.wait else ():
            if node.lost and node.name in given.nodes:
                output.complain(
                    f"{node.name} is silent, and may still be running jobs that are lost: {node.lost}"
                )
    return 0


def pause(arguments: list[str]) -> int:
    parser = options.parser("pause", "  roost pause --user ann --reason 'her jobs overload the file server'")
    parser.add_argument("--reason", default="", help="shown to those who ask why")
    _add_scopes(parser, required=True)
    given = parser.parse_args(arguments)
    with Client() as client:
        for scope in _scopes(given):
            client.pause(scope, given.reason)
    return 0


def resume(arguments: list[str]) -> int:
    parser = options.parser("resume", "  roost resume wn07\n  roost resume --site")
    parser.add_argument("nodes", nargs="*", metavar="NODE", help="a drained worker")
    _add_scopes(parser, required=False)
    given = parser.parse_args(arguments)
    if not (scopes := [*(Scope("node", name) for name in given.nodes), *_scopes(given)]):
        parser.error("name a node, --user, --queue or --site")
    with Client() as client:
        for scope in scopes:
            client.resume(scope)
    return 0


def wake(arguments: list[str]) -> int:
    parser = options.parser("wake", "  roost wake --for 2h wn07 wn08")
    parser.add_argument(
        "--for", dest="seconds", type=options.delay, default=3600, metavar="TIME", help="default: 1h"
    )
    parser.add_argument("nodes", nargs="+", metavar="NODE", help="a worker's name")
    given = parser.parse_args(arguments)
    with Client() as client:
        client.wake(given.nodes, given.seconds)
    return 0


def _add_scopes(parser: argparse.ArgumentParser, *, required: bool) -> None:
    choice = parser.add_mutually_exclusive_group(required=required)
    choice.add_argument("--user", action="append", default=[], metavar="NAME", help="that user's jobs")
    choice.add_argument("--queue", action="append", default=[], metavar="NAME", help="that queue's jobs")
    choice.add_argument("--site", action="store_true", help="all jobs")


def _scopes(given: argparse.Namespace) -> list[Scope]:
    if given.site:
        return [Scope("site")]
    return [Scope("user", name) for name in given.user] + [Scope("queue", name) for name in given.queue]
