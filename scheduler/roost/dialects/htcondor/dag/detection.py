"""Tells a DAG file from a submit file or a script."""

import re

_ENOUGH_BYTES = 1 << 16
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
#: A DAG file may hold submit commands, but only after one of its own.
_FIRST_COMMAND = re.compile(
    rb"""(?ix) (?:\xef\xbb\xbf)* (?: \s | \#(?!!) [^\r\n]* )*+
    (?: (?: job | node | final | splice | submit[-_]description | vars | retry | parent | maxjobs | category )
        [ \t]+ [^\s=:]+ (?: [ \t]+ [^\s=] | \{ )
      | (?: subdag [ \t]+ external | env [ \t]+ [gs]et | config | include | dot | node_status_file | set_job_attr )
        [ \t]+ [^\s=:]+ (?! [^\r\n]* [ \t]: ) )"""
)


def looks_like_dag(file: str, data: bytes) -> bool:
    return file.lower().endswith(".dag") or bool(
        _FIRST_COMMAND.match(data[:_ENOUGH_BYTES].replace(_NO_BREAK_SPACE, b" "))
    )
