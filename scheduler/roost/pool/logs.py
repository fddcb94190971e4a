"""Keeps the logs of a pool's daemons within bounds."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def rotate(folder: Path, most_bytes: int) -> None:
    """A full log's lines move to NAME.log.1. The file stays, since daemons and fork servers have it open."""
    for path in folder.glob("*.log"):
        with suppress(OSError), path.open("r+b") as log:
            if (size := os.fstat(log.fileno()).st_size) > most_bytes // 2:
                log.seek(max(size - most_bytes, 0))
                with suppress(OSError), open(f"{path}.1", "wb") as earlier:
                    shutil.copyfileobj(log, earlier)
                log.truncate(0)
