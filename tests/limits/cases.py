"""Each limit that the manual states, tried at ten times its size."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.ce.grid import BASE, adl
from tests.limits import deadlines, jobs, ways
from tests.limits.rig import Rig
from tests.limits.ways import costly, doubled, edit, jdl, require, run, submit, to_ce, to_portal, words

from roost.model.units import MIB
from roost.wire import glite


class Case(NamedTuple):
    page: str
    #: How its row begins, and the figure in that row.
    row: str
    figure: str
    tried: str
    #: What the refusal must say.
    names: str
    attempt: Callable
    #: It takes too long to prepare for `make test`.
    is_dear: bool = False


CASES = []


def case(*fields, is_dear=False):
    CASES.append(Case(*fields, is_dear))


def general():
    add = partial(case, "limits.md")
    row = "Jobs in one submission"
    add(row, "10,000,000", "100,000,000 by condor_submit", "10,000,000 jobs", submit("queue 100000000"))
    add(row, "10,000,000", "100,000,000 by qsub", "10,000,000 jobs", lambda rig: rig.script("-J 1-100000000"))
    add(
        row,
        "200,000",
        "2,000,000 requests",
        "200,000",
        submit("requirements = Cpus > $(Process) - 1e9\nqueue 2000000"),
    )
    add(
        row,
        "200,000",
        "1,000,000 sizes",
        "200,000",
        submit("request_disk = $(Process)\nqueue 1000000"),
        is_dear=True,
    )
    add("One submission, encoded", "256MB", "2.5GB", "256MB", ways.frame_of(2560 * MIB, Rig.connect))
    add("One job, with", "8MB", "80MB", "8MB", ways.huge_job, is_dear=True)
    add(
        "Indices and ranges",
        "200,000",
        "500,000, a script's worth",
        "200,000",
        lambda rig: rig.script(f"-t {','.join(map(str, range(0, 1_000_000, 2)))}"),
        is_dear=True,
    )
    add(
        "Lines of a job's",
        "200,000",
        "2,000,000",
        "200,000",
        lambda rig: rig.script("-l select=40:mpiprocs=50000"),
    )
    add(
        "Nodes in the parallel",
        "2,000",
        "20,000",
        "2000",
        submit("universe = parallel\nmachine_count = 20000\nqueue"),
    )
    add(
        "A script",
        "4MB",
        "40MB",
        "4MB",
        lambda rig: rig.command("roost", "submit", rig.file("big.sh", "#!/bin/sh\n" + "true\n" * 8 * MIB)),
        is_dear=True,
    )
    add("A script", "4MB", "/dev/zero", "UTF-8 text", run("roost", "submit", "/dev/zero"))
    add("A script", "4MB", "an endless FIFO", "4MB", ways.endless("qsub"))
    row = "Any other file"
    add(row, "64MB", "/dev/zero as settings", "64MB", run("roost", "check-config", "head", "/dev/zero"))
    add(row, "64MB", "an endless FIFO as settings", "64MB", ways.endless("roost", "check-config", "head"))
    add(
        row,
        "64MB",
        "/dev/zero as a list of ids",
        "64MB",
        lambda rig: rig.glite("wms-job-status", "-i", "/dev/zero"),
    )
    add(row, "64MB", "/dev/zero as a job log", "64MB", run("condor_wait", "/dev/zero"))
    row = "Chunks in one job"
    add(row, "20,000", "200,000", "20,000", lambda rig: rig.script("-l select=200000:ncpus=1"))
    add(
        row,
        "1,000",
        "10,000 kinds",
        "1,000 kinds",
        lambda rig: rig.script(f"-l select={words(10_000, '1:mem=1{}mb', '+')}"),
    )
    add(
        row,
        "32",
        "320 properties",
        "32 properties",
        lambda rig: rig.script(f"-l select=1:{words(320, 'p{}=true', ':')}"),
    )
    add("A job's name", "255", "2,550", "255", run("roost", "run", "--name", "n" * 2550, "true"))
    add("Licences, or custom", "32", "320", "32", submit(f"concurrency_limits = {words(320)}\nqueue"))
    add("The name of a queue", "100", "1,000", "100", submit(f"concurrency_limits = {'n' * 1000}\nqueue"))
    add(
        "Workers that one range",
        "1,000,000",
        "10,000,000",
        "1,000,000",
        ways.pool_with("roost_queues: {short: {nodes: ['wn[1:10000000]']}}"),
    )
    add(
        "Expressions or attributes",
        "1,000",
        "10,000",
        "1,000",
        run("condor_q", "-af", *words(10_000).split(",")),
    )
    add("[Steps]", "10,000", "130,000", "10,000 steps", edit(costly(15)))
    add(
        "Attributes in one",
        "100",
        "1,000",
        "100 attributes",
        lambda rig: rig.command("condor_qedit", rig.held, *words(1000, "A{},1").split(",")),
    )
    add(
        "The reason of a hold",
        "1,000",
        "10,000",
        "1,000",
        lambda rig: rig.command("condor_hold", "-reason", "x" * 10_000, rig.held),
    )


def doors():
    add = partial(case, "limits.md")
    add("One user's commands", "1,000", "10,000", "1,000 commands", ways.many_commands, is_dear=True)
    for door in ("head", "agent", "ce", "portal"):
        add(
            "Connections that have not",
            "1,000",
            f"10,000 at the {door}",
            "limited to 1,000",
            ways.strangers(door),
            is_dear=True,
        )
    row = "A node's first message"
    add(
        row,
        "16MB",
        "160MB to the head",
        "16MB",
        ways.frame_of(160 * MIB, lambda rig: rig.dial_as_worker("head")),
    )
    add(
        row,
        "1MB",
        "10MB to the agent",
        "1MB",
        ways.frame_of(10 * MIB, lambda rig: rig.dial_as_worker("agent")),
    )
    row, listed = "One user's connections", "/api/v1/jobs"
    add(
        row,
        "1,000",
        "up to 10,000 at the CE",
        "1,000 connections",
        ways.crowd(10_000, ways.ce_connection, f"{BASE}/jobs", unfinished=False),
        is_dear=True,
    )
    add(
        row,
        "1,000",
        "up to 10,000 at the portal",
        "1,000 connections",
        ways.crowd(10_000, ways.portal_connection, listed, unfinished=False),
        is_dear=True,
    )
    add(
        "Requests at a time at the portal",
        "50",
        "500",
        "50 requests",
        ways.crowd(500, ways.portal_connection, listed, unfinished=True),
        is_dear=True,
    )
    row = "A body at the portal"
    add(row, "10MB", "100MB", "10MB", to_portal("POST", listed, None, {"Content-Length": str(100 * MIB)}))
    add(
        row,
        "64KB",
        "a form of 640KB",
        "64KB",
        lambda rig: ways.timed(
            lambda: ways.answer(
                rig.api.form("/sign-in", {"link": "x" * 640 * 1024}, {"Accept": "application/json"})
            )
        ),
    )
    add(
        "One user's tokens",
        "50",
        "up to 500",
        "50 tokens",
        ways.until_refused(500, ways.new_token),
        is_dear=True,
    )


def submit_files():
    add = partial(case, "submit-files.md")
    row = "A submit file with"
    add(
        row,
        "64 MB",
        "640MB",
        "64MB",
        lambda rig: rig.command("condor_submit", ways.sparse(rig, "big.sub", 640 * MIB)),
    )
    add(row, "64 MB", "/dev/zero", "64MB", run("condor_submit", "/dev/zero"))
    add(row, "64 MB", "/dev/zero as an item list", "64MB", submit("queue x from /dev/zero"))
    add(row, "64 MB", "an endless command's items", "64MB", submit("queue x from yes |"))
    add(row, "64 MB", "/dev/zero as an include", "64MB", submit("include : /dev/zero\nqueue"))
    add(
        "Jobs of one `queue`",
        "1,000,000",
        "10,000,000 items",
        "1,000,000",
        lambda rig: rig.submit_file(
            f"arguments = $(x)\nqueue x from {rig.file('items', words(1000, between=chr(10)).join(chr(10) * 10_001))}"
        ),
        is_dear=True,
    )
    add("`$$(...)`", "32", "320", "32", submit(f"arguments = {words(320, '$$(A{})', ' ')}\nqueue"))
    add("`$$(...)`", "1,000", "10,000 places", "1,000", submit(f"arguments = {'$$(A) ' * 10_000}\nqueue"))
    add(
        "Includes",
        "20 deep",
        "200 deep",
        "20",
        ways.chain(200, "{}.inc", "include : {}.inc\n", Rig.submit_file),
    )
    add("Includes", "10,000", "100,000", "10,000", ways.includes(100_000), is_dear=True)
    add(
        "Macros",
        "50 deep",
        "500 deep",
        "50",
        submit("".join(f"m{n} = $(m{n + 1})\n" for n in range(500)) + "arguments = $(m0)\nqueue"),
    )
    add("Macros", "8 MB", "128MB", "8MB", submit(doubled("m", 7, "x" * MIB) + "arguments = $(m)\nqueue"))
    add(
        "Macros",
        "200,000",
        "4,000,000 expansions",
        "200,000",
        submit(doubled("m", 21, "") + "arguments = $(m)\nqueue"),
        is_dear=True,
    )


def expressions():
    add = partial(case, "classads.md")
    add(
        "One expression",
        "1,048,576",
        "7,000,000 characters, a macro's worth",
        "1048576",
        require(f'"{"x" * 7_000_000}"'),
        is_dear=True,
    )
    add(
        "One expression", "100,000", "1,000,000 tokens", "100000", require("1+" * 500_000 + "1"), is_dear=True
    )
    add("Nesting", "120", "1,200", "120", require("(" * 1200 + "1" + ")" * 1200))
    add("Nesting through", "300", "3,000", "300 levels", edit(costly(3000, step="@")))
    add("One evaluation", "250,000", "4,000,000 steps", "250,000 steps", ways.evaluated(costly(20)))
    add(
        "A computed string",
        "1,048,576",
        "16,000,000",
        "1,048,576",
        ways.evaluated(f'[a = "{"x" * 100_000}"; b = join(a, {{{words(160, "{}")}}})].b'),
    )
    add("A regular expression", "20,000", "200,000 items", "20,000", edit('regexp("(a{1000}){200}", "a")'))
    add("A regular expression", "40", "400 deep", "40", edit(f'regexp("{"(" * 400}{")" * 400}", "a")'))
    add(
        "A regular expression",
        "50 ms",
        "years",
        "50 ms",
        ways.evaluated(f'regexp("^(a|aa)+$", "{"a" * 100}b")'),
    )


def dags():
    add = partial(case, "dags.md")
    add(
        "Dependencies of one",
        "100,000",
        "500,000, a script's worth",
        "100,000",
        lambda rig: rig.script(f"-W depend=afterok:{':'.join(map(str, range(1, 500_001)))}"),
        is_dear=True,
    )
    add("Nodes in a DAG", "1,000,000", "10,000,000", "1,000,000", ways.spliced_nodes, is_dear=True)
    add("Names in all", "10,000,000", "100,000,000", "10,000,000", ways.spliced_links, is_dear=True)
    add("Its files together", "64MB", "/dev/zero", "64MB", lambda rig: rig.dag("INCLUDE /dev/zero"))
    add("Its files together", "100,000", "1,000,000 includes", "100,000", ways.many_includes, is_dear=True)
    add("Depth of includes", "20", "200", "20", ways.chain(200, "{}.dag", "INCLUDE {}.dag\n", Rig.dag))
    add("A node's name", "255", "2,550", "255", lambda rig: rig.dag(f"JOB {'n' * 2550} node.sub"))
    add("Rescue files", "999", "9,990", "only .rescue999, and added 0", jobs.many_rescues, is_dear=True)


def job_descriptions():
    add = partial(case, "jdl.md")
    add(
        "A file, with",
        "32MB",
        "320MB",
        "32MB",
        lambda rig: rig.command("roost", "submit", ways.sparse(rig, "big.jdl", 320 * MIB)),
    )
    add("A file, with", "30", "300 deep", "30", jdl(f"X = {'{' * 300}{'}' * 300}"))
    row = "Nodes; jobs"
    add(
        row,
        "100,000",
        "600,000 nodes, a file's worth",
        "100,000",
        lambda rig: rig.jdl(ways.jdl_dag(600_000, "{}")),
        is_dear=True,
    )
    add(
        row,
        "1,000,000",
        "a range of 10,000,000",
        "1,000,000",
        jdl('JobType = "Parametric"; Arguments = "_PARAM_"; Parameters = 10000000'),
    )
    add(row, "10,000", "100,000 steps", "10,000", jdl('JobType = "Partitionable"; JobSteps = 100000'))
    add(
        "Pairs of a parent",
        "100,000",
        "1,000,000",
        "100,000",
        lambda rig: rig.jdl(ways.jdl_dag(2000, f"{{{{{{{words(1000)}}}, {{{words(1000, 'n1{:03}')}}}}}}}")),
    )
    add("All nodes' lists", "2,000,000", "20,000,000", "2,000,000", ways.inherited_lists, is_dear=True)
    add(
        "An expression, with",
        "5,000",
        "65,000",
        "5,000",
        jdl(
            f"a0 = other.X; {''.join(f'a{n + 1} = a{n} + a{n}; ' for n in range(16))} Requirements = a16 > 0"
        ),
    )
    add(
        "Matching all", "5 seconds", "50 seconds' worth", "5 seconds", deadlines.costly_matching, is_dear=True
    )
    add("A command;", "120,000", "1,200,000", "120,000", jdl(f'Arguments = "{"x" * 1_200_000}"'))
    add(
        "A command;",
        "60,000",
        "an environment of 600,000",
        "60,000",
        jdl(f'Environment = {{"A={"x" * 600_000}"}}'),
    )


def mail():
    add = partial(case, "mail.md")
    add(
        "Recipients of one",
        "10",
        "100",
        "10 recipients",
        lambda rig: rig.script("-m e", f"-M {words(100, 'n{}@example.org')}"),
    )
    add(
        "`email_attributes`",
        "50",
        "500",
        "50 attributes",
        submit(f"notification = always\nemail_attributes = {words(500)}\nqueue"),
    )
    add("A line of", "1,000", "10,000", "has 1,000 characters", jobs.long_line_of_mail)


def grid():
    add, new = partial(case, "ce.md"), "jobs?action=new"
    add(
        "A job's uploads",
        "roost_ce_max_upload",
        "40MB, set to 4MB",
        "4MB",
        to_ce("PUT", ways.in_session("in"), None, {"Content-Length": str(40 * MIB)}),
    )
    add("One identity's jobs", "50,000", "500,000", "50,000", ways.many_grid_jobs, is_dear=True)
    add(
        "One identity's requests",
        "500",
        "900, within its connections",
        "500 requests",
        ways.crowd(900, ways.ce_connection, f"{BASE}/{new}", unfinished=True),
        is_dear=True,
    )
    add(
        "A path in a session",
        "1,024",
        "7,000, an address's worth",
        "1024",
        to_ce("PUT", ways.in_session("x" * 7000), b""),
    )
    add(
        "One identity's delegations",
        "10,000",
        "up to 100,000",
        "10,000 delegations",
        ways.until_refused(100_000, ways.new_delegation),
        is_dear=True,
    )
    add = partial(case, "arc.md")
    add("A list of outputs", "1MB", "10MB", "limited to 1MB", jobs.long_list_of_outputs)
    add("A file that is read", "256MB", "2.5GB", "256MB", jobs.huge_file_of_a_running_job)
    row = "A request other than"
    add(row, "4MB", "40MB", "4MB", to_ce("POST", new, None, {"Content-Length": str(40 * MIB)}))
    add(
        row,
        "1,000 jobs",
        "10,000 jobs",
        "1,000 jobs",
        to_ce(
            "POST", new, lambda: f"<ActivityDescriptions>{adl(program='x') * 10_000}</ActivityDescriptions>"
        ),
    )
    add(
        row,
        "10,000",
        "100,000 ids",
        "10,000",
        to_ce(
            "POST",
            "jobs?action=status",
            lambda: json.dumps({"job": [{"id": "x"}] * 100_000}),
            {"Content-Type": "application/json"},
        ),
    )
    add(
        "A job's inputs",
        "1,000",
        "10,000",
        "1,000 inputs",
        to_ce("POST", new, lambda: adl(inputs=words(10_000).split(","))),
    )
    add = partial(case, "glite.md")
    add(
        "One fetch",
        "1,000,000",
        "1,100,000; the count stops there",
        "1,000,000 files",
        jobs.many_outputs(1_100_000),
        is_dear=True,
    )
    add("Events shown", "50", "500", "50 of the head's events, to Abort", jobs.many_events, is_dear=True)
    add(
        "A submission's local",
        "roost_ce_max_upload",
        "40MB, set to 4MB",
        "4MB",
        ways.sandbox(lambda rig: ways.sparse(rig, "data", 40 * MIB)),
    )
    add(
        "A parsed description",
        "64MB",
        "640MB",
        "64MB",
        to_ce("PUT", f"{glite.BASE}/submissions/{'0' * 32}", (640 * MIB).to_bytes(4)),
    )
    add(
        "Jobs that are not cleared",
        "roost_ce_max_jobs",
        "500,000",
        "50,000",
        ways.many_grid_jobs,
        is_dear=True,
    )


for listing in (general, doors, submit_files, expressions, dags, job_descriptions, mail, grid):
    listing()

#: These cases have a site of their own, with this for roost_max_request_rate.
RATE = 500
_RATE = ("limits.md", "One user's requests", "roost_max_request_rate")
RATE_CASES = [
    Case(
        *_RATE,
        f"{10 * RATE:,} at the {door}, set to {RATE}",
        f"{RATE} requests a minute",
        ways.until_refused(10 * RATE, make),
    )
    for door, make in (
        ("agent", ways.rate_at_agent),
        ("CE", ways.rate_at(ways.ce_connection, f"{BASE}/jobs")),
        ("portal", ways.rate_at(ways.portal_connection, "/api/v1/jobs")),
    )
]

#: These only wait, side by side, on a site with this for roost_ce_keep_sessions.
KEEP_SECONDS = 3
_STALLED = ("limits.md", "Time to send", "60 seconds")
WAITING_CASES = [
    *(
        Case(
            "limits.md",
            "Time to authenticate",
            str(limit),
            f"silence at the {door}",
            f"within {limit} seconds",
            deadlines.silent_stranger(door, limit),
        )
        for door, limit in {"head": 20, "agent": 20, "ce": 60, "portal": 60}.items()
    ),
    Case(*_STALLED, "half a request", "sent within 60 seconds", deadlines.unsent_request),
    Case(*_STALLED, "answers never read", "taken within 60 seconds", deadlines.untaken_answer),
    Case("ce.md", "Silence in", "60 seconds", "half a body", "60 seconds", deadlines.silent_body),
    Case(
        "ce.md",
        "A job that is held",
        "roost_ce_keep_sessions",
        f"a failed upload, set to {KEEP_SECONDS}s",
        f"held for {KEEP_SECONDS}s",
        deadlines.held_by_a_fault(KEEP_SECONDS),
    ),
]
