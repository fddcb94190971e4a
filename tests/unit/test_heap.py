"""A daemon does not keep the memory that it has freed."""

import subprocess
import sys

_DAEMON = """
import asyncio, psutil
from roost import service

async def serve():
    blocks, own = [b"x" * 50_000 for _ in range(2000)], psutil.Process()
    full = own.memory_info().rss
    blocks = blocks[::10] + blocks[-1:]
    async with asyncio.timeout(30):
        while own.memory_info().rss > full - 70_000_000:
            await asyncio.sleep(0.01)

service._TRIM_SECONDS = 0.01
asyncio.run(service._until_terminated(serve()))
"""


def test_holes_in_the_heap_go_back_to_the_system():
    done = subprocess.run([sys.executable, "-c", _DAEMON], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
