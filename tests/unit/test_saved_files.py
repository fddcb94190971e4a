"""Every kind of file that people write, as Windows, editors and web pages save it.

Each gives what the clean file gives, or a message that names the cause, the file and the line.
"""

import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import pytest
from tests.ce.grid import adl
from tests.support import pbs

from roost.api.submission import Submitter
from roost.ce.identity import namespaces, voms
from roost.cli.glite import configuration, ids
from roost.config.parse import convert
from roost.config.settings import CeSettings
from roost.dialects import plain
from roost.dialects.arc import adl as adl_parser
from roost.dialects.htcondor.dag.recipes import Options
from roost.dialects.htcondor.dag.submission import Dag
from roost.dialects.htcondor.submit import Site, translate
from roost.dialects.jdl import reader as jdl_reader
from roost.model.errors import RoostError
from roost.model.text import decode
from roost.pool.setup import read_variables
from roost.simulate import workload

ECHO = "executable = /bin/echo\n"
SCRIPT = "«#!/usr/bin/env bash»\n# Café\necho a\n"


def submit_file(data, note):
    found = translate(data, "job", folder=str(Path.cwd()), environ={})
    for remark in found.notes:
        note(remark)
    return found.arrays


def submit_with(text):
    return lambda _, note: submit_file(text.encode(), note)


def dag_with(text, **options):
    def read(_, note):
        Path("a.dag").write_text(text)
        Path("n.sub").touch()
        dag = Dag(["a.dag" if text else "job"], Options(**options), str(Path.cwd()), {})
        for remark in dag.notes:
            note(remark)
        return dag.graph

    return read


def commands(script):
    return [line for line in script.split(b"\n") if line and not line.startswith(b"# ")]


def program(_, note):
    """One that needs no mending runs where it is."""
    (array,) = submit_file(b"executable = job\nqueue", note)
    return commands(array.spec.script or Path("job").read_bytes())


def script(data, note):
    return commands(plain.script_job(data, ["job"], "/", {}, note, array=False).script)


def pbs_script(data, note):
    with mock.patch("builtins.print", note):
        options, array = pbs.translate(["job"], data)
    return options.attributes, options.variables, commands(array.spec.script)[-1]


def arc(data, note):
    (element,) = adl_parser.split(data)
    if isinstance(element, RoostError):
        raise element
    job = adl_parser.parse(element)
    for remark in job.notes:
        note(remark)
    return job


def job_ids(*_):
    return ids.named(SimpleNamespace(ids=[], input="job", all=False, noint=True))


class Kind(NamedTuple):
    #: Takes the content of the file `job`, and a function for remarks.
    read: Callable
    #: An editor may change what is between « and ».
    text: str
    #: What `roost submit` takes it for.
    dialect: str = ""


KINDS = {
    "submit file": Kind(
        submit_file, f'# Café\n{ECHO}«arguments = "-n 5"»\noutput = a\\\n.out\nqueue 2\n', "_submit_file"
    ),
    "included file": Kind(submit_with(f"{ECHO}include : job\nqueue"), '# Café\n«arguments = "-n 5"»\n'),
    "items": Kind(submit_with(f"{ECHO}arguments = $(b) $(a)\nqueue a, b from job"), "Café 1\n«x -n»\n"),
    "executable": Kind(program, SCRIPT),
    "script": Kind(script, SCRIPT, "_script"),
    "DAG": Kind(dag_with(""), '# Café\nJOB A \\\n n.sub\n«VARS A x="-n 5"»\nRETRY A 2\n', "_dag"),
    "rescue file": Kind(dag_with("JOB A n.sub", rescuefile="job"), "# Café\n«DONE A»\n"),
    "DAG's settings": Kind(dag_with("JOB A n.sub\nCONFIG job"), "# Café\n«DAGMAN_MAX_JOBS_IDLE = 2»\n"),
    "PBS": Kind(
        pbs_script, '#!/bin/sh\n# Café\n«#PBS -v a="b,c" -h»\n#PBS -l mem=1gb \\\n -N x\ndate\n', "_pbs"
    ),
    "JDL": Kind(
        lambda data, note: jdl_reader.read("job", ".", note),
        '// Café\nExecutable = "/bin/echo";\nStdOutput = \\\n"o";\n«Arguments = "-n 5";»\n',
        "_jdl",
    ),
    "ADL": Kind(arc, adl("echo Café")),
    "xRSL": Kind(arc, '&(executable=/bin/echo)\n(jobname="Café")\n«(arguments = "-n" 5)»\n'),
    "gLite's settings": Kind(lambda *_: configuration.read(["job"]), '# Café\n«OutputStorage = "/out";»\n'),
    "job ids": Kind(job_ids, "# Café\n« https://ce.example.org:8443/a1»\n"),
    "variables": Kind(
        lambda *_: read_variables("job"),
        '# Café\nroost_queues:\n  short: {}\n«roost_operators: [ann, "bob"]»\n',
    ),
    "trace": Kind(
        lambda _, note: [(job.submitted, job.spec) for job in workload.read("job", note, None).jobs],
        "; Café\n«1 0 5 100 4 -1 -1 4 3600 1024 1 1 2 -1 1 -1 -1 -1»\n",
    ),
    "VOMS servers": Kind(lambda data, _: voms.parse_lsc(data, "job"), "/CN=Café\n«/CN=Grid CA»\n"),
    "CA's policy": Kind(
        lambda data, _: namespaces.parse(data, "job.namespaces"),
        '# Café\nTO Issuer SELF \\\nDENY Subject "/O=C"\n«TO Issuer SELF PERMIT Subject "/O=A B/.*"»\n',
    ),
}


def whole(change):
    return lambda text: change(re.sub("[«»]", "", text))


def marked(pattern, replacement, count=0):
    def change(found):
        return re.sub(pattern, replacement, found[1], count=count)

    return lambda text: re.sub("«(.*)»", change, text).encode()


#: Each way, with the words that a message about it has, if there may be one.
WAYS = {
    "Notepad": (whole(lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")), ""),
    "converted twice": (
        whole(lambda text: ("\ufeff" + text.replace("\n", "\r\r\n")).encode("utf-8-sig")),
        "XML",
    ),
    "lone CR": (whole(lambda text: text.replace("\n", "\r").encode()), ""),
    "no final newline": (whole(lambda text: text.rstrip().encode()), ""),
    "blanks after a backslash": (whole(lambda text: text.replace("\\\n", "\\ \t\n").encode()), ""),
    "Ctrl-Z": (whole(lambda text: f"{text}\x1a".encode()), "XML"),
    "UTF-16": (whole(lambda text: text.encode("utf-16")), "UTF-8"),
    "UTF-16 without a mark": (whole(lambda text: text.encode("utf-16-be")), "UTF-8"),
    "Latin-1": (whole(lambda text: text.encode("latin-1")), "UTF-8"),
    "no-break spaces": (marked(" ", "\xa0"), "no-break space"),
    "indented with a no-break space": (marked("^", "\xa0"), "no-break space"),
    "curly quotes": (marked('"(.*?)"', "\u201c\\1\u201d"), "typographic quote"),
    "en dash": (marked(r'(?<=[ "])-', "\u2013"), "typographic dash"),
    "zero-width space first": (marked("^", "\u200b"), "U\\+200B"),
    "zero-width space last": (marked(r"(\W*)$", "\u200b\\1", 1), "U\\+200B"),
    "soft hyphen": (marked(r"(\w)", "\\1\xad", 1), "U\\+00AD"),
}
CASES = [
    pytest.param(kind, way, id=f"{name}, {way}")
    for name, kind in KINDS.items()
    for way in WAYS
    if WAYS[way][0](kind.text) != whole(str.encode)(kind.text)
]


def outcome(kind, data):
    Path("job").write_bytes(data)
    Path("job").chmod(0o755)
    said = []
    try:
        return kind.read(data, said.append), said
    except RoostError as error:
        return None, [str(error)]


def dialect_of(file):
    readers = ("_jdl", "_dag", "_pbs", "_script", "_submit_file")
    with (
        mock.patch.multiple(Submitter, **{name: mock.Mock(return_value=name) for name in readers}),
        open(file, "rb") as source,
    ):
        return Submitter(None, SimpleNamespace(state=""), print).file(file, source, ())


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "way"), CASES)
def test_a_file_reads_the_same_or_the_cause_is_named(kind, way, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean, said = outcome(kind, whole(str.encode)(kind.text))
    assert clean
    assert not said
    save, cause = WAYS[way]
    found, said = outcome(kind, save(kind.text))
    if found != clean:
        assert cause
        line = (
            kind.text.partition("«")[0].count("\n") + 1 if "«" in kind.text and way[0].islower() else r"\d+"
        )
        assert any(
            re.search(cause, text) and re.search(rf"(job\S*:|line ){line}\b|in an Argument", text)
            for text in said
        ), said
    if kind.dialect and "UTF-16" not in way:
        assert dialect_of("job") == kind.dialect


@pytest.mark.parametrize(
    ("rows", "remark"),
    [
        ('"x","1"\n', "item 1 has quotes around its fields"),
        ("x,1,\n", "item 1 ends in a comma"),
        ("x,1\ny;2\n", "item 2 has no value for b"),
    ],
)
def test_items_from_a_spreadsheet_get_a_remark(rows, remark):
    said = []
    submit_file(f"{ECHO}output = $(a)$(b)\nqueue a, b from (\n{rows})".encode(), said.append)
    assert [text.startswith(f"job:3: {remark}") for text in said] == [True]


@pytest.mark.parametrize(
    "name", ["\u0645\u06cc\u200c\u062e", "ภาษา\u200bไทย", "👩\u200d🔬", "Ann\u2019s 1\u20132"]
)
def test_text_that_needs_such_characters_keeps_them(name):
    said = []
    (array,) = submit_file(f"# \u200b \u201ca\u201d\n{ECHO}batch_name = {name}\nqueue".encode(), said.append)
    assert (array.spec.name, said) == (name, [])


def test_a_latin_word_among_persian_ones_keeps_its_marks_of_direction():
    name = "\u0641\u0627\u06cc\u0644 \u200edata.txt\u200e \u2066(2)\u2069 \u0631\u0627"
    (array,) = submit_file(f"{ECHO}batch_name = {name}\nqueue".encode(), print)
    assert array.spec.name == name


def test_a_remark_does_not_keep_a_file_from_learning_its_cluster():
    text = f"{ECHO}arguments = $INT(next)\xa0a\nnext = $(Cluster) + 1\nqueue".encode()
    found = translate(text, "job", folder="/", environ={}, site=Site(reserve_id=lambda: 7))
    assert (found.arrays[0].spec.arguments, len(found.notes)) == (("8\xa0a",), 1)


def test_joined_files_may_each_have_a_byte_order_mark():
    assert decode("\ufeffa\r\n\ufeffb\r\n".encode(), "job") == "a\nb\n"


@pytest.mark.parametrize("subject", ["\u201c/CN=Eve\u201d", "/CN=E\u200bve", "/CN=Eve\xa0"])
def test_an_inventory_is_refused_for_a_name_that_only_looks_right(subject):
    with pytest.raises(RoostError, match=r"roost_ce_bans.subject: .*(typographic|U\+)"):
        convert({"roost_ce_bans": [{"subject": subject}]}, CeSettings)


def test_a_script_whose_only_directive_has_an_en_dash_is_not_run_as_a_plain_one(tmp_path):
    (tmp_path / "job").write_text("#!/bin/sh\n#PBS \u2013l mem=8gb\ndate\n")
    assert dialect_of(f"{tmp_path}/job") == "_pbs"


def test_jdl_from_windows_is_known_at_arcs_door():
    with pytest.raises(RoostError, match="send JDL with glite-wms-job-submit"):
        adl_parser.split('[ Executable = "/bin/true" ]'.encode("utf-8-sig"))
