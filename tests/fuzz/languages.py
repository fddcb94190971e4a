"""Harnesses for the languages in which users describe jobs. Each takes any bytes, and runs in a scratch folder."""

import os
import random
import shlex
from contextlib import suppress
from pathlib import Path
from unittest import mock

from tests.fuzz.checks import Finding, admitted, however_saved, located, require, survives_storing
from tests.support import jdl as jdl_support
from tests.support import pbs as pbs_support

from roost import classad
from roost.core import graphs
from roost.dialects.arc import adl as adl_parser
from roost.dialects.arc import translation as adl_translation
from roost.dialects.htcondor.dag.nodes import Nodes
from roost.dialects.htcondor.dag.progress import Progress
from roost.dialects.htcondor.dag.recipes import Options
from roost.dialects.htcondor.dag.submission import Dag
from roost.dialects.htcondor.sources import Host
from roost.dialects.htcondor.submit import Site, translate
from roost.dialects.jdl import reader as jdl_reader
from roost.model.errors import RoostError
from roost.model.graph import NodeState
from roost.model.node import Sharing
from roost.model.spec import JobArray
from roost.transfer.routing import route

#: What follows this in an input is a second file, called `more`.
MORE = b"\f"
_FILES = {
    "prog": "#!/bin/sh\n",
    "run.sh": "#!/bin/sh\n",
    "1.dat": "a b\nc d\n",
    "in/2.dat": "",
    "n.sub": 'executable = prog\narguments = "$(JOB) $(x)"\nqueue\n',
    "b.jdl": 'Executable = "/bin/true";\n',
}
_ENVIRON = {"HOME": "/home/ann", "PATH": "/bin"}
_MY = classad.Ad({"A": classad.parse("1"), "B": classad.parse('{A, "b", [c = TARGET.Memory]}')})
_TARGET = classad.Ad({"Memory": classad.parse("2048"), "Loop": classad.parse("Loop + TARGET.A")})


def lay_out():
    """Fills the current folder."""
    jdl_support.write(".", _FILES)


def without_effects():
    """A submit file's commands print their own arguments instead of running, and it writes no file."""
    return mock.patch.multiple(
        Host, _run=lambda _, command: "\n".join(shlex.split(command)[1:]), write=lambda *_: None
    )


def _first_file(data):
    first, _, more = data.partition(MORE)
    Path("more").write_bytes(more)
    return first


def expression(data):
    text = data.decode(errors="surrogateescape")
    for new_syntax in (False, True):
        try:
            tree = classad.parse(text, new_syntax=new_syntax)
        except classad.ClassAdSyntaxError:
            continue
        printed = classad.unparse(tree)
        try:
            again = classad.parse(printed)
        except classad.ClassAdSyntaxError as error:
            raise Finding("a printed expression does not parse") from error
        # The integer -0 is 0, so each printing may take one more sign from it.
        require(classad.unparse(again) == printed or "-0" in printed, "printing twice changes it")
        classad.references(tree)
        require(_value(tree) == _value(again), "printing changes an expression's value")


def _value(tree):
    random.seed(0)
    return repr(classad.evaluate(tree, _MY, _TARGET))


def submit(data):
    def read(content):
        random.seed(0)
        with located():
            site = Site(reserve_id=lambda: 7)
            return translate(content, "job.sub", folder=os.getcwd(), environ=_ENVIRON, site=site)

    if found := however_saved(read, _first_file(data)):
        for arrays in found.clusters:
            _routed(arrays)


def _routed(arrays):
    with suppress(RoostError):
        admitted(route(arrays, Sharing()))


def dag(data):
    def read(content):
        Path("a.dag").write_bytes(content)
        with located(
            r"[^\n]*(:[0-9]+: |: a DAG.* limited to |: files include or splice )"
        ):  # Those are of no one line.
            found = Dag(["a.dag"], Options(), os.getcwd(), _ENVIRON)
            return found.graph, found.job(found.describe([])), found.notes

    if found := however_saved(read, _first_file(data)):
        graph, spec, _ = found
        admitted([JobArray(spec)])
        with suppress(RoostError, OSError):  # Either fails the node.
            graphs.check(survives_storing(graph))
            nodes = Nodes(Progress(7, graph), spec, {}, Site())
            for position in range(len(graph.nodes))[-3:]:
                _routed(nodes.jobs(NodeState(position)).arrays)


def pbs(data):
    def read(content):
        with located():
            return pbs_support.translate(["job.sh"], content, folder=os.getcwd(), environ=_ENVIRON)[1]

    if array := however_saved(read, data):
        _routed([array])


def jdl(data):
    def read(content):
        with located():
            return jdl_reader.read("job.jdl", os.getcwd(), lambda _: None, data=content)

    if document := however_saved(read, _first_file(data)):
        with suppress(RoostError):
            admitted(jdl_support.arrays(survives_storing(document)))


def adl(data):
    """Also xRSL. A request has no file's name, and a refusal names the element."""

    def read(content):
        elements = [each for each in adl_parser.split(content) if not isinstance(each, RoostError)]
        return [adl_parser.parse(element) for element in elements]

    for job in however_saved(read, data) or ():
        with suppress(RoostError):
            spec = adl_translation.translate(
                survives_storing(job), "/session", "https://ce/1", jdl_support.SITE
            )
            admitted([JobArray(spec)])
