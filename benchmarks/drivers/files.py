"""Times a job whose inputs are transferred."""

import os
import time
from pathlib import Path

from benchmarks.drivers.clients import Condor
from benchmarks.drivers.shell import call, require, until

_BLOCK = 16 << 20


def write(folder: str, count: int, size: int) -> None:
    Path(folder).mkdir()
    for number in range(count):
        block = os.urandom(min(size, _BLOCK))
        with open(f"{folder}/{number}", "wb") as file:
            file.writelines(block[: size - done] for done in range(0, size, _BLOCK))
    os.sync()


def transfer(folder: str, count: int, size: int) -> float:
    """The seconds until the queue is empty. The job lists the files in its sandbox."""
    (script := Path("list.sh")).write_text(f"#!/bin/sh\npwd -P\nfind {folder} -type f -printf '%s\\n'\n")
    script.chmod(0o755)
    Path("files.sub").write_text(
        f"executable = list.sh\nshould_transfer_files = YES\ntransfer_input_files = {folder}\n"
        f"request_disk = {count * size // 1000 + 200_000}\noutput = listed\nqueue\n"
    )
    (listed := Path("listed")).write_text("")
    began = time.perf_counter()
    call("condor_submit files.sub")
    until(lambda: listed.exists() and listed.stat().st_size, "the job's output", 120)
    Condor().drain()
    taken = time.perf_counter() - began
    sandbox, *sizes = listed.read_text().splitlines()
    require(
        Path(sandbox) != Path.cwd() and sizes == [str(size)] * count, "the job did not get its own copies"
    )
    return taken
