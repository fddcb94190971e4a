"""Collects, once the site is idle, what its users and its operator can see."""

import io
import json
import subprocess
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

from lab.chaos.evidence import Diary, Evidence
from lab.chaos.site import BIN, CE, SHARED, SUBMIT, USERS, Site
from lab.shell import LabError


def gather(site: Site, diary: Diary) -> Evidence:
    def ask(command: str) -> list[dict[str, object]]:
        return list(json.loads(site.on(SUBMIT, f"roost {command} --json")))

    return Evidence(
        queue=ask("jobs --all"),
        history=ask("history --all"),
        usage=ask("usage --by user"),
        apel=site.on(CE, "find /var/spool/apel/outgoing -type f -exec cat {} +"),
        leftovers={host: site.on(host, f"{BIN}/leftovers.sh").splitlines() for host in site.nodes},
        files=_files(site),
        witness=site.seen_here(f"{SHARED}/witness").read_text(),
        diary=diary.read(),
    )


def save_journals(site: Site) -> Path:
    """In a new folder. A node that is off has none."""
    folder = Path(tempfile.mkdtemp(prefix="roost-chaos-"))
    for host in site.hosts:
        with suppress(LabError):
            journal = site.on(host, "journalctl --merge --output=short-unix --unit='roost-*'")
            (folder / f"{host}.log").write_text(journal)
    return folder


def _files(site: Site) -> dict[str, str]:
    homes = " ".join(f"home/{user}/b[0-9]*" for user in USERS[:-1])
    command = f"cd / && tar -c --ignore-failed-read {homes} data -C {SHARED} slow"
    packed = subprocess.run(site.lab.ssh(f"root@{SUBMIT}", command), capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        files = ((member.name, archive.extractfile(member)) for member in archive if member.isfile())
        return {f"/{name}": file.read().decode(errors="replace") for name, file in files if file}
