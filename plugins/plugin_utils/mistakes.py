"""What is wrong with a site. Each problem is told once, with the hosts that have it."""

from collections.abc import Sequence


class Mistakes:
    def __init__(self) -> None:
        self._hosts: dict[str, dict[str, None]] = {}

    def add(self, problem: str, *hosts: str) -> None:
        self._hosts.setdefault(problem, {}).update(dict.fromkeys(hosts))

    def lines(self) -> list[str]:
        return [
            f"{some(list(hosts))}: {problem}" if hosts else problem for problem, hosts in self._hosts.items()
        ]


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def refusal(lines: Sequence[str]) -> dict[str, object]:
    """An action's result."""
    return {"failed": True, "msg": "\n- ".join(["The inventory is refused; no host has changed.", *lines])}
