"""The rest of the soak's load: a grid user at the CE, and someone who looks through the commands and the portal."""

import http.client
import json
import os
import ssl
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from itertools import cycle
from typing import Any
from urllib.parse import urlsplit

from benchmarks.grid.site import Site

_JOB = '(&(executable="/bin/echo")(arguments="{}")(stdout="out"))'
_GRID_ROUND, _POLL_SECONDS = 20, 1
_COMMANDS = (
    "roost jobs --all",
    "condor_q -allusers",
    "qstat",
    "roost history --all",
    "condor_history -limit 20",
    "roost usage",
    "roost status",
)
_PAGES = ("/metrics", "/jobs?owner=", "/", "/api/v1/jobs?all=true&finished=true", "/nodes", "/shares")


def _fetch(connection: http.client.HTTPConnection, method: str, path: str, **how: Any) -> bytes:
    with closing(connection):
        connection.request(method, path, **how)
        if (response := connection.getresponse()).status >= 300:
            raise SystemExit(f"{path} gave status {response.status}")
        return response.read()


class GridUser:
    """Each request is a connection of its own, as with ARC's clients."""

    def __init__(self, site: Site) -> None:
        self._host = urlsplit(site.url).netloc
        self._tls = ssl.create_default_context(cafile=site.folder / "keys/ca.pem")
        self._tls.load_cert_chain(site.ca.user("user", 12).file)

    def run(self, take: Callable[[int], int], finished: Callable[[int], None]) -> None:
        while count := take(_GRID_ROUND):
            words = [os.urandom(4).hex() for _ in range(count)]
            ids = [row["id"] for row in self._act("new", "+" + "".join(map(_JOB.format, words)))]
            listed = json.dumps({"job": [{"id": one} for one in ids]})
            while (states := {row["state"] for row in self._act("status", listed)}) != {"FINISHED"}:
                if "FAILED" in states:
                    raise SystemExit("a grid job has failed")
                time.sleep(_POLL_SECONDS)
            if self._request("GET", f"jobs/{ids[-1]}/session/out").decode() != f"{words[-1]}\n":
                raise SystemExit("a grid job's output is not what it wrote")
            self._act("clean", listed)
            finished(count)
            time.sleep(_POLL_SECONDS)

    def _act(self, action: str, body: str) -> list[dict[str, str]]:
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        reply = self._request("POST", f"jobs?action={action}", body=body, headers=headers)
        return list(json.loads(reply)["job"])

    def _request(self, method: str, path: str, **how: Any) -> bytes:
        connection = http.client.HTTPSConnection(self._host, context=self._tls, timeout=120)
        return _fetch(connection, method, f"/arex/rest/1.0/{path}", **how)


class Onlooker:
    def __init__(self, site: Site) -> None:
        self._environment = os.environ | site.environment
        self._host = urlsplit(self._run("roost portal")).netloc
        self._headers = {"Authorization": f"Bearer {self._run('roost token create')}"}
        self._commands, self._pages = cycle(_COMMANDS), cycle(_PAGES)
        for _ in _COMMANDS:
            self.look()

    def look(self) -> None:
        self._run(next(self._commands))
        connection = http.client.HTTPConnection(self._host, timeout=120)
        _fetch(connection, "GET", next(self._pages), headers=self._headers)

    def _run(self, command: str) -> str:
        done = subprocess.run(command.split(), env=self._environment, capture_output=True, text=True)
        if done.returncode and done.stderr:
            raise SystemExit(f"{command}: {done.stderr}")
        return done.stdout.strip()
