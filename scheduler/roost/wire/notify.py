"""Between a daemon and what runs it: systemd, or a personal pool's supervisor."""

import os
import signal
import socket

#: To a worker: stop every job, clean up and exit. SIGTERM leaves the jobs running.
EVACUATE = signal.SIGUSR1
#: A daemon's exit status when starting it again cannot help. It is EX_CONFIG.
HOPELESS = 78
#: The variable with the descriptor of a socket that is listening already.
LISTENER = "ROOST_LISTENER"
#: The one with the socket for `tell`.
ADDRESS = "NOTIFY_SOCKET"


def ready() -> None:
    tell(os.environ.pop(ADDRESS, ""), "READY=1")


def tell(address: str, news: str) -> None:
    if address:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.sendto(news.encode(), "\0" + address[1:] if address.startswith("@") else address)
