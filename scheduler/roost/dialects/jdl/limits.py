"""The sizes past which JDL is refused. docs/jdl.md lists them."""

from roost.model.units import MIB

#: Of a file, with the files of its nodes.
TEXT_BYTES = 32 * MIB
NESTING = 30
#: In one file. They are counted before any is read.
RECORDS = 500_000
#: Nodes that are written out, listed parameters, and the steps of a job.
NODES = 100_000
PARAMETERS = 1_000_000
STEPS = 10_000
#: Pairs of a parent and a child.
DEPENDENCIES = 100_000
#: The entries of all the nodes' lists, and the characters of their values, after inheritance and references.
ENTRIES, CHARACTERS = 2_000_000, 64 * MIB
#: The terms of one expression, once the attributes that it names are written into it.
TERMS = 5000
#: Of CPU, for all the nodes' Requirements.
MATCHING_SECONDS = 5
#: Of one value that a job's shell reads. Linux passes no more to a program.
SHELL_BYTES = 120_000
