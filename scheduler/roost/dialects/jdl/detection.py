"""Tells JDL from the other files that can be submitted."""

import re

_ENOUGH_BYTES = 1 << 16
_COMMENTS = rb"(?:\s|\xc2\xa0|\#(?!!)[^\r\n]*|//[^\r\n]*|/\*.*?\*/)*+"
_START = (
    rb"(?s)(?:\xef\xbb\xbf)*" + _COMMENTS + rb"((?:\[" + _COMMENTS + rb")*+)[A-Za-z_]\w*(?:\s|\xc2\xa0)*="
)
#: A submit file has no semicolon after a value, and a script no space before the equals sign.
_TELLING = rb"""(?imx) (?:^|[;\r]|\xbf) (?:[ \t]|\xc2\xa0)*+ (?:executable|jobtype|type(?=\W*(?:job|dag|coll)))
    (?:\s|\xc2\xa0)* = (?:\s|\xc2\xa0)* (?:"|\xe2\x80\x9c) [^\r\n;]{1,2000} (?:;|\s*\Z)
  | ^[ \t]*+ (?:inputsandbox|outputsandbox|stdoutput|stderror) [ \t]* = [ \t]* ["{]"""
_QUEUE = rb"(?im)^[ \t]*queue\b(?!\s*=)"


def looks_like_jdl(file: str, data: bytes) -> bool:
    """HTCondor's submit files are often called .jdl too, so the name decides only what the text leaves open."""
    head, is_named = data[:_ENOUGH_BYTES], file.lower().endswith(".jdl")
    start = re.match(_START, head)
    if start and start[1]:
        return True
    if head.startswith(b"#!") or re.search(
        _QUEUE, (head + b"\n" + data[-_ENOUGH_BYTES:]).replace(b"\r", b"\n")
    ):
        return False
    return bool(start and re.search(_TELLING, head)) or (is_named and (not start or b";" in head))
