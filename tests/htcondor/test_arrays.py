"""Many jobs become few arrays, and packing never changes a job."""

import os
import random

import pytest
from msgspec.structs import replace

from roost.model import template
from roost.model.errors import InputError
from roost.model.units import MIB


def test_a_million_jobs_are_one_array_without_rows(folder):
    text = "arguments = $(Process) $(Step)\noutput = $(Cluster).$(ProcId)\n+N = $(Process)\nqueue 1000000"
    (array,) = folder.translate(text).arrays
    assert (array.count, array.rows) == (1_000_000, ())
    assert array.spec.arguments == (template.INDEX, template.INDEX)
    assert array.spec.files.stdout == f"{template.ID}.{template.INDEX}"


def test_a_table_is_one_array_with_each_value_once(folder):
    folder.write("runs", "".join(f"s{n}, {n}, /data/set/{n}.dat\n" for n in range(20_000)))
    text = 'arguments = -n $(n) $(s)\noutput = $(s).out\ninput = $(f)\n+S = "$(s)"\nqueue s, n, f from runs'
    (array,) = folder.translate(text).arrays
    assert (array.count, sorted(array.rows[12])) == (20_000, ["12", "12.dat", "s12"])
    assert array.spec.files.stdin.startswith("/data/set/")


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("output = o.$INT(Process,%04d)\nqueue 500", [500]),
        ("output = $Fn(f).out\nqueue f in (a.c, d/b.c, e.c)", [3]),
        ("queue arguments from (\n-n 1\n-n 2\n-v\n)", [2, 1]),
        ("queue request_memory in (1G, 1G, 2G)", [2, 1]),
        ("arguments = $(v) $(Process)\nqueue 2000000 v in (a, b)", [2_000_000, 2_000_000]),
        ("".join(f"arguments = x {n}\nqueue\n" for n in range(300)), [300]),
    ],
    ids=["computed", "file-parts", "word-counts", "requests", "many-steps", "many-statements"],
)
def test_arrays_split_only_where_jobs_differ_in_kind(folder, text, counts):
    assert [array.count for array in folder.translate(text).arrays] == counts


@pytest.mark.parametrize("amount", ["100 * (ProcId + 1)", "100 * ($(Process) + 1)", "100 * MY.Size"])
def test_a_request_may_depend_on_the_job(folder, amount):
    jobs = folder.jobs(f"+Size = $(Process) + 1\nrequest_memory = {amount}\nqueue 3")
    assert [job.chunks[0].memory // MIB for job in jobs] == [100, 200, 300]


@pytest.mark.parametrize(
    "lines",
    [
        "",
        "requirements = Memory > RequestMemory",
        "request_gpus = RequestCpus",
        "+Half = RequestMemory / 2\nallowed_job_duration = Half",
        "retry_request_disk_increase = 1G",
        "+JobMemoryLimit = 2048",
        "universe = local",
        "noop_job = true",
        "max_retries = $(c)",
    ],
)
def test_jobs_that_differ_in_figures_are_as_if_each_were_alone(folder, lines):
    chance = random.Random(lines)
    sizes = ["1", "2048", "2G", "3 gb", "1500K", "7MB", "1.5G", "010", "2 * 8"]
    rows = [
        [chance.choice(["1", "1", "2", "0"]), *chance.choices(sizes, k=2), chance.choice(["-3", "0", "5"])]
        for _ in range(80)
    ]
    text = f"request_cpus = $(c)\nrequest_memory = $(m)\nrequest_disk = $(d)\npriority = $(p)\n{lines}\n"
    table = "".join("\x1f".join(row) + "\n" for row in rows)
    alone = [folder.job("c = {}\nm = {}\nd = {}\np = {}\n".format(*row) + text) for row in rows]
    assert folder.jobs(f"{text}queue c, m, d, p from (\n{table})") == alone


def test_jobs_that_differ_in_plain_figures_are_translated_once(folder):
    arrays = folder.translate("n = $(Process) + 1\nrequest_memory = $INT(n)\nqueue 50").arrays
    assert [array.spec.chunks[0].memory // MIB for array in arrays] == [*range(1, 51)]
    assert len({id(array.spec.wording) for array in arrays}) == 1


def test_each_job_draws_its_own_random_value(folder):
    jobs = folder.jobs("arguments = $RANDOM_INTEGER(0, 1000000000, 2) $RANDOM_CHOICE(a, b)\nqueue 100")
    assert len({job.arguments[0] for job in jobs}) > 90
    assert {(int(job.arguments[0]) % 2, job.arguments[1]) for job in jobs} == {(0, "a"), (0, "b")}


def test_a_mistake_in_one_row_is_reported_in_its_own_words(folder):
    with pytest.raises(InputError, match=r"job.sub:2: '2x' is not an expression"):
        folder.translate("+N = $(n)\nqueue n in (1, 2x, 3)")


def test_a_mistake_among_merged_statements_keeps_its_line(folder):
    with pytest.raises(InputError, match=r"job.sub:4: priority"):
        folder.translate("priority = 1\nqueue\npriority = high\nqueue")


VALUES = [
    "a",
    "b7",
    "1",
    "20",
    "x y",
    "x  y",
    "/abs/p.q",
    "/abs/r",
    "/dev/null",
    "d/",
    "a,b",
    "it's",
    "'q r'",
]
VALUES += ['"s"', 'a""b', "k=v", "k=v;l=w", "é", "$(Process)", "c$(Cluster)", "a\\b", "http://h/f", "../up"]
USES = ["$(v)", "$(v)", "p$(v)", "$(v).$(Process)", '"$(v)"', "\"'$(v)' z\"", "K=$(v)", '"K=$(v) L=$(Row)"']
USES += ["$Fnx(v)", "$(none:$(v))", "$SUBSTR(v,1)", "$(v:none)", "$(v), $(Step)", "$Fq(Process)"]
COMMANDS = ["arguments", "environment", "output", "log", "initialdir", "transfer_input_files", "+Tag", "rank"]
COMMANDS += ["transfer_output_files", "transfer_output_remaps", "batch_name", "request_memory", "+Out"]


def outcome(folder, text):
    try:
        jobs = folder.jobs(text)
    except InputError:
        return None
    return [
        replace(job, folder=os.path.normpath(job.folder), log=os.path.normpath(job.log), wording=None)
        for job in jobs
    ]


def test_packed_jobs_equal_jobs_translated_one_by_one(folder):
    rng, accepted = random.Random(1), 0
    for _ in range(1000):
        body = "".join(f"{command} = {rng.choice(USES)}\n" for command in rng.sample(COMMANDS, 2))
        values = rng.choices(VALUES, k=3)
        alone = [
            outcome(
                folder, f"v = {value}\nProcess = {2 * row + step}\nRow = {row}\nStep = {step}\n{body}queue"
            )
            for row, value in enumerate(values)
            for step in range(2)
        ]
        text = body + "queue 2 v from (\n" + "\n".join([*values, ")"])
        assert outcome(folder, text) == (None if None in alone else [job for (job,) in alone]), text
        accepted += None not in alone
    assert accepted > 200
