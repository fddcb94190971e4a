"""The one check that keeps a name from a grid client inside its session folder."""

import os

from roost.dialects.arc import limits
from roost.model.errors import RoostError


def confined(name: str) -> str:
    """The name as a normalised relative path. The session folder itself is ""."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or "\0" in name:
        raise RoostError(f"{name[:200]!r} is not a path inside the job's session folder")
    if (
        len(parts) > limits.PATH_DEPTH
        or len(os.fsencode(name)) > limits.PATH_BYTES
        or any(len(os.fsencode(part)) > limits.NAME_BYTES for part in parts)
    ):
        raise RoostError(
            f"{name[:200]!r} is too long: a path is limited to {limits.PATH_BYTES} bytes "
            f"in {limits.PATH_DEPTH} parts of {limits.NAME_BYTES}"
        )
    return "/".join(parts)


def parents(path: str) -> list[str]:
    """Outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]
