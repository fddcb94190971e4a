"""Lets a task skip a file that is already right, without asking the node again."""

import hashlib
from collections.abc import Callable, Mapping


def installed_as(text: str, path: str, files: Mapping[str, str]) -> bool:
    """Whether `files`, from the node_state module, has this text at this path."""
    return files.get(path) == hashlib.sha256(text.encode()).hexdigest()


class TestModule:
    def tests(self) -> dict[str, Callable[..., bool]]:
        return {"installed_as": installed_as}
