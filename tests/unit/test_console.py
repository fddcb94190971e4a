"""A job's live streams survive whatever happens to the connection that carries them."""

import os
import random
import socket
import threading
from contextlib import suppress

from roost.transfer import console
from roost.wire.unix import connect_unix, listen_unix


def test_output_is_exact_through_watchers_and_broken_connections(tmp_path):
    chance, path = random.Random(3), tmp_path / "console"
    data = chance.randbytes(12_000_000)
    (tmp_path / "out").write_bytes(data)
    with (
        listen_unix(path, 0o600) as listener,
        (tmp_path / "out").open("rb") as produced,
        (tmp_path / "copy").open("wb") as copy,
        open(os.devnull, "r+b") as null,
    ):
        streams = (os.open(os.devnull, os.O_WRONLY), produced.fileno(), null.fileno())
        server = threading.Thread(target=console.serve, args=(listener, *streams), daemon=True)
        server.start()
        client = console.Duplex({0: null.fileno()}, {1: copy.fileno(), 2: null.fileno()}, beside_job=False)

        def carry(source, sink, budget):
            """Pass on that many bytes, with watchers arriving in the middle of frames, and then break."""
            with suppress(OSError):
                while budget > 0 and (chunk := source.recv(min(budget, 100_000))):
                    sink.sendall(chunk)
                    budget -= len(chunk)
                    with connect_unix(path) as watcher:
                        watcher.send(console.WATCH)
            for end in (source, sink):
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

        for _ in range(100):
            ours, theirs = socket.socketpair()
            with ours, theirs, connect_unix(path) as line:
                line.send(console.CLIENT)
                budgets = ((line, theirs, chance.randrange(3_000_000)), (theirs, line, 1 << 30))
                carriers = [threading.Thread(target=carry, args=budget) for budget in budgets]
                for carrier in carriers:
                    carrier.start()
                complete = client.run(ours)
                ours.shutdown(socket.SHUT_RDWR)
                for carrier in carriers:
                    carrier.join()
            if complete or not server.is_alive():
                break
        server.join(10)
    assert (tmp_path / "copy").read_bytes() == data
