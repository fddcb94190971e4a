"""Seeds and dictionaries, gathered from the project's corpora, tests and source."""

import ast
import json
import re
from pathlib import Path

from tests.ce.grid import adl as whole_adl
from tests.conformance.corpora import ROOT as CORPORA

from roost.dialects.htcondor.vocabulary import HONOURED

ROOT = Path(__file__).parents[2]


def strings(*patterns):
    """The string constants of those Python files."""
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def recorded(file):
    return [json.loads(line) for line in (CORPORA / file).read_bytes().splitlines()]


def examples(language):
    """The manual's."""
    pages = (path.read_text() for path in sorted(ROOT.glob("docs/*.md")))
    return [text for page in pages for text in re.findall(rf"(?ms)^```{language}\b.*?\n(.*?)^```", page)]


def holding(pattern, texts):
    return [text for text in texts if re.search(pattern, text)]


def words(sources):
    """A parser's short constants, and the names in its longer ones."""
    texts = strings(*(f"scheduler/roost/{source}" for source in sources))
    found = {text for text in texts if 0 < len(text) <= 32 and text.count(" ") < 2}
    found.update(name for text in texts for name in re.findall(r"\b[A-Za-z]+(?:[_A-Z][a-z]+){1,6}\b", text))
    return [word.encode(errors="replace") for word in sorted(found)]


def expression():
    return [case["expr"] for case in recorded("htcondor/classad.jsonl")]


def submit():
    whole = [case["submit"] for case in recorded("htcondor/submit.jsonl")]
    whole += [(ROOT / "examples/squares.sub").read_text(), *examples("condor")]
    parts = holding(r"^\S+ = |(?m:^queue)", strings("tests/htcondor/test_*.py", "tests/pool/test_cond*.py"))
    parts += [f"{command} = 1" for command in HONOURED.split()]
    return [
        *(re.sub(r"(?im)^executable\s*=.*", "executable = prog", text) for text in whole),
        *(f"executable = prog\n{text}\n" + "queue\n" * ("queue" not in text) for text in parts),
        "include : more\nqueue x, y from 1.dat\nqueue z from seq 1 2 |\fexecutable = prog\n",
    ]


def dag():
    texts = strings("tests/htcondor/test_dag_files.py", "tests/pool/test_dags.py")
    return [
        *holding("(?m)^ *(JOB|SPLICE|SUBDAG|FINAL|SUBMIT.DESC)", texts),
        "JOB A n.sub\nSPLICE S more\nPARENT A CHILD S\fJOB B n.sub\nRETRY B 2 UNLESS-EXIT 3\n",
        "JOB A n.sub\nCONFIG more\fDAGMAN_MAX_JOBS_SUBMITTED = 2\n",
        'JOB A {\nexecutable = prog\narguments = $(x)\n}\nINCLUDE more\fVARS A x="1"\nENV SET a=b\n',
    ]


def pbs():
    cases = recorded("pbs/qsub.jsonl")
    return [
        *(f"#PBS {' '.join(case['argv'][:-1])}\n{case['script']}" for case in cases),
        *holding("#PBS", strings("tests/pbs/*.py", "tests/pool/test_qsub.py")),
        *(
            f"#PBS {option} {value}\ndate\n"
            for value in holding(r"^[\w-]+=\S+$", strings("tests/pbs/*.py"))
            for option in ("-l", "-W")
        ),
    ]


def jdl():
    parts = holding(r"\w ?= ?\S", strings("tests/unit/test_jdl.py", "tests/pool/test_jdl_jobs.py"))
    return [
        *(case["jdl"] for case in recorded("grid/jdl.jsonl")),
        *examples("jdl"),
        *('Executable = "/bin/true";\n' * (not re.search("Executable|Nodes", text)) + text for text in parts),
    ]


def adl():
    parts = holding(r"(?s)^\s*<.*>\s*$", strings("tests/ce/test_adl.py", "tests/ce/test_staging.py"))
    return [
        whole_adl(inputs=["a/b"], outputs=["c/"]),
        *(whole_adl(**{place: text}) for text in parts for place in ("application", "resources", "more")),
        *(whole_adl().replace("<DataStaging>", f"<DataStaging>{text}") for text in parts),
    ]


def xrsl():
    parts = holding(r"^[&+]? ?\(&?\(?\w+ ?[<>!]?=", strings("tests/ce/test_*.py"))
    return ["&(executable=/bin/true)" * (text[0] == "(") + text for text in parts]
