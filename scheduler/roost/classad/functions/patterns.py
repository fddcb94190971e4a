"""Functions that match regular expressions."""

import re
from collections.abc import Iterable

from roost.classad.functions.pcre import Pattern
from roost.classad.functions.stringlists import COMMA_OR_SPACE, entries
from roost.classad.functions.table import all_text, concatenate, function, strict_refusal
from roost.classad.scope import Items, Scope
from roost.classad.values import ERROR, UNDEFINED, Operand, from_bytes, to_bytes


def any_match(scope: Scope, pattern: str, options: str, subjects: Iterable[Operand]) -> Operand:
    result: Operand = False
    compiled = None
    for subject in subjects:
        if subject is UNDEFINED:
            result = UNDEFINED
            continue
        try:
            compiled = compiled or Pattern(pattern, options, scope.run)
        except ValueError:
            return ERROR
        if type(subject) is not str:
            return ERROR
        if compiled.search(to_bytes(subject)):
            return True
    return result


@function("regexp", 2, 3)
def _regexp(scope: Scope, pattern: Operand, subject: Operand, options: Operand = "") -> Operand:
    if not all_text(pattern, subject, options):
        return strict_refusal(pattern, subject, options)
    return any_match(scope, pattern, options, [subject])


@function("regexpMember", 2, 3)
def _member(scope: Scope, pattern: Operand, items: Operand, options: Operand = "") -> Operand:
    if not all_text(pattern, options) or type(items) is not Items:
        return strict_refusal(pattern, items, options)
    return any_match(scope, pattern, options, items)


@function("stringList_regexpMember", 2, 4)
def _list_member(
    scope: Scope, pattern: Operand, text: Operand, delimiters: Operand = COMMA_OR_SPACE, options: Operand = ""
) -> Operand:
    if not all_text(pattern, text, delimiters, options):
        return ERROR
    if items := entries(text, delimiters):
        return any_match(scope, pattern, options.lower(), items)
    return ERROR if any_match(scope, pattern, options.lower(), [""]) is ERROR else UNDEFINED


@function("regexps", 3, 4, implied="")
@function("replace", 3, 4, implied="f")
@function("replaceAll", 3, 4, implied="fg")
def _substitute(
    scope: Scope,
    pattern: Operand,
    subject: Operand,
    template: Operand,
    options: Operand = "",
    *,
    implied: str,
) -> Operand:
    """Option f keeps the text around a match, and option g takes every match."""
    if not all_text(pattern, subject, template, options):
        return strict_refusal(pattern, subject, template, options)
    options += implied
    try:
        compiled = Pattern(pattern, options, scope.run)
    except ValueError:
        return ERROR
    data, end, pieces = to_bytes(subject), 0, []
    parts = re.split(r"\\([0-9])", template)
    keep = "f" in options
    for match in compiled.search_all(data) if "g" in options else filter(None, [compiled.search(data)]):
        scope.run.spend(len(parts) + len(match) + (len(match[0]) >> 6))
        groups = [match[0], *match.groups()]
        while groups[-1] is None:
            groups.pop()
        texts = [from_bytes(group or b"") for group in groups[:10]]
        if any(int(number) >= len(texts) for number in parts[1::2]):
            return ERROR
        scope.run.spend(sum(map(len, texts)) >> 6)
        pieces.append(from_bytes(data[end : match.start()]) if keep else "")
        pieces += [texts[int(part)] if place % 2 else part for place, part in enumerate(parts)]
        end = match.end()
    return concatenate(scope, [*pieces, from_bytes(data[end:]) if keep else ""])
