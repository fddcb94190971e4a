"""Which subjects a CA may issue, by IGTF's .namespaces and .signing_policy files."""

import re
import shlex
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from roost.ce.identity.names import folded, plain, respelled
from roost.model.errors import InputError
from roost.model.text import decode
from roost.model.typography import plain_spaces, with_cause

#: In order of preference.
SUFFIXES = (".namespaces", ".signing_policy")
#: Stands for the CA that the file is named after.
SELF = "self"

_COMMENT_OR_STRING = re.compile(r"""("[^"]*"|'[^']*')|#.*""")
_STATEMENT = re.compile(r'\s*TO\s+Issuer\s+(?:"([^"]*)"|SELF)\s+(PERMIT|DENY)\s+Subject\s+"([^"]*)"', re.I)


@dataclass
class Namespace:
    permitted: list[re.Pattern[str]] = field(default_factory=list)
    denied: list[re.Pattern[str]] = field(default_factory=list)

    def covers(self, subject: str) -> bool:
        text = plain(subject)
        return any(pattern.fullmatch(text) for pattern in self.permitted) and not any(
            pattern.fullmatch(text) for pattern in self.denied
        )


#: By the folded name of the CA that it binds.
Policy = dict[str, Namespace]


def parse(data: bytes, path: str) -> Policy:
    text = _COMMENT_OR_STRING.sub(lambda found: found[1] or "", plain_spaces(decode(data, path)))
    policy = _namespaces(text, path) if path.endswith(".namespaces") else _signing_policy(text)
    if not policy:
        raise ValueError("it has no rules")
    return dict(policy)


def _namespaces(text: str, path: str) -> Policy:
    policy: Policy = defaultdict(Namespace)
    joined, position = re.sub(r"\\[ \t]*\n", "\n", text).rstrip(), 0
    while position < len(joined):
        if not (found := _STATEMENT.match(joined, position)):
            rest = joined[position:].lstrip()
            problem = with_cause(f"expected TO Issuer ... PERMIT Subject ... at {rest[:60]!r}", rest[:300])
            raise InputError(path, joined.count("\n", 0, -len(rest)) + 1, problem)
        issuer, verb, subject = (part and part.replace("\n", " ") for part in found.groups())
        namespace = policy[folded(issuer or SELF)]
        patterns = namespace.permitted if verb.upper() == "PERMIT" else namespace.denied
        # IGTF writes some whole names with brackets in them, unescaped.
        patterns.append(re.compile(re.escape(plain(subject)), re.I))
        with suppress(re.error):
            patterns.append(re.compile(respelled(subject), re.I))
        position = found.end()
    return policy


def _signing_policy(text: str) -> Policy:
    policy: Policy = defaultdict(Namespace)
    words, issuer = shlex.split(text), ""
    if len(words) % 3:
        raise ValueError("expected lines of three fields, such as cond_subjects globus '\"/DC=org/*\"'")
    for keyword, value in zip(map(str.lower, words[::3]), words[2::3], strict=True):
        if keyword == "access_id_ca":
            issuer = folded(value)
        elif keyword == "cond_subjects" and issuer:
            for subject in re.findall(r'"([^"]*)"', value) or [value]:
                pattern = re.escape(plain(subject)).replace(r"\*", ".*").replace(r"\?", ".")
                policy[issuer].permitted.append(re.compile(pattern, re.I))
        elif keyword != "pos_rights":
            raise ValueError(f"did not expect {keyword}")
    return policy
