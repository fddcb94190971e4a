"""A user's lasting shell on the submit host, in which commands start as warm as they do for a person."""

import subprocess
from typing import NamedTuple

from lab.chaos.site import SUBMIT, Site
from lab.shell import LabError

_DONE = "@@ status "


class Reply(NamedTuple):
    succeeded: bool
    output: str
    #: Its standard error.
    said: str


class Session:
    def __init__(self, site: Site, user: str) -> None:
        self._user = user
        self._shell = subprocess.Popen(
            site.lab.ssh(f"{user}@{SUBMIT}", "bash"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def run(self, script: str) -> Reply:
        assert self._shell.stdin
        errors = "/dev/shm/said.$$"
        self._shell.stdin.write(
            f"{{ {script}\n}} </dev/null 2>{errors}; printf '\\n{_DONE}%s\\n' $?; cd /\n"
            f"printf '%s\\n{_DONE}\\n' \"$(<{errors})\"\n"
        )
        self._shell.stdin.flush()
        (output, status), (said, _) = self._read(), self._read()
        return Reply(status == "0", output, said)

    def close(self) -> None:
        self._shell.kill()
        self._shell.wait()

    def _read(self) -> tuple[str, str]:
        lines: list[str] = []
        for line in self._shell.stdout or ():
            if line.startswith(_DONE):
                return "".join(lines).strip(), line.removeprefix(_DONE).strip()
            lines.append(line)
        raise LabError(f"the shell of {self._user} on {SUBMIT} has ended")
