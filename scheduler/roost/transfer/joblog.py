"""Appends records to a user's job log, whole and once."""

import errno
import os
import stat

from roost.transfer.stream import describe

#: Other writers may have added this much since a batch whose fate is unknown.
_LOOK_BACK = 1 << 20
_PASSING = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE)


def append_all(logs: dict[str, list[bytes]], *, in_doubt: bool) -> str:
    """Returns a complaint about a log that can never be written. Raises if trying again may help."""
    complaint = ""
    for path, records in logs.items():
        try:
            _append(path, records, in_doubt=in_doubt)
        except OSError as error:
            if error.errno in _PASSING:
                raise
            complaint = describe(error)
    return complaint


def _append(path: str, records: list[bytes], *, in_doubt: bool) -> None:
    with open(
        os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK, 0o666), "r+b", buffering=0
    ) as log:
        status = os.fstat(log.fileno())
        if not stat.S_ISREG(status.st_mode):
            return
        if in_doubt:
            reach = min(sum(map(len, records)) + _LOOK_BACK, status.st_size)
            written = {
                record + b"\n...\n"
                for record in os.pread(log.fileno(), reach, status.st_size - reach).split(b"\n...\n")
            }
            records = [record for record in records if record not in written]
        text = b"".join(records)
        if log.write(text) < len(text):
            log.truncate(status.st_size)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
        os.fsync(log.fileno())
