"""Changes that keep an input's grammar, and so reach further than libFuzzer's changes of bytes."""

import re

#: Values at the edges of numbers, sizes, times, paths and text.
_EDGES = r"""
    0 -1 1 2 007 1.5 .5 1e999 1e30 nan inf 0x10 1_0 65536 2147483648 9223372036854775807 -9223372036854775808
    18446744073709551616 999999999999999999 99999999999gb 9999:99:99 1-3:0 0001-01-01T00:00:00+14:00
    9999-12-31T23:59:59-14:00 / . .. a/ //a * [ \ %s {0} a,b a=b a:b "" {} [] {1,"a"} [a=1] true undefined error
    -(1) real("NaN") https://[ file:// gsiftp://h:x/a $(x) $$(x) $$([1]) $(Process) $(Cluster) _PARAM_ more prog in
"""
_ODD = ("", " ", "9" * 400, "x" * 300, "\u0663", "\xb2", "\u0130", "\u017f", "\xa0", "\u2028", "\x1f")
_WORD = re.compile(rb"\w+")
_VALUE = re.compile(rb'(?<=>)[^<>\n]+(?=</)|(?<=")[^"=\n]*(?=")|(?<== )[^;\n]+|(?<=[=(,: ])[^\s=(),:;<>]+')
_STATEMENT = re.compile(
    rb"(?s:<(\w+)[^<>]*>(?:(?!<\1).){0,200}?</\1>)|\(\w+ ?=[^()]*\)|\w+ = [^;\n]*;|[^<\n]+\n"
)


class Mutator:
    def __init__(self, seeds, words):
        self._seeds, self._edges = seeds, [edge.encode() for edge in (*_EDGES.split(), *_ODD)]
        self._words = [word for word in words if _WORD.fullmatch(word)]
        self._values = [match[0] for seed in seeds for match in _VALUE.finditer(seed)] or self._edges

    def mutate(self, data, random):
        pattern, choices = random.choice(
            (
                (_WORD, self._words),
                (_VALUE, self._edges),
                (_VALUE, self._edges),
                (_VALUE, self._values),
                (_STATEMENT, None),
            )
        )
        if not (found := list(pattern.finditer(data))):
            return data + random.choice(self._edges)
        start, stop = random.choice(found).span()
        if choices:
            return data[:start] + random.choice(choices) + data[stop:]
        others = [match[0] for match in pattern.finditer(random.choice(self._seeds))]
        return data[:start] + random.choice(others or [b""]) + data[random.choice((start, start, stop)) :]
