"""What an expression depends on, found without evaluating it."""

from roost.classad.scope import AD_NAMES
from roost.classad.tree import Expr
from roost.classad.values import fold

#: Functions whose result changes from one call to the next.
_VARYING = frozenset({"time", "currenttime", "daytime", "random"})
#: Functions that read the clock when they have no argument.
_NOW_BY_DEFAULT = frozenset({"abstime", "formattime"})


def references(expr: Expr) -> frozenset[str] | None:
    """The lower-case names that the expression may look up in either ad, or None if it may look up any.

    The names that those attributes use in turn are not included. "currenttime" is there whenever the
    value can change while the ads stay the same.
    """
    names: set[str] = set()
    pending = [(expr, False)]
    while pending:
        node, is_prefix = pending.pop()
        if node.kind in ("name", "rooted", "select"):
            key = fold(node.value)
            if key in AD_NAMES and not is_prefix:
                return None
            if not (node.kind == "name" and key in ("my", "target")):
                names.add(key)
        elif node.kind == "call":
            function = node.value.lower()
            if function == "eval":
                return None
            if function in _VARYING or (function in _NOW_BY_DEFAULT and not node.parts):
                names.add("currenttime")
        pending += [(part, node.kind == "select") for part in node.parts]
    return frozenset(names)
