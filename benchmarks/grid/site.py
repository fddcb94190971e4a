"""A personal pool with a CE, its pool accounts and its users' CA."""

import json
import os
import pwd
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from lab.gridca import NAMESPACE, Credential, new_authority

_ROOST = str(Path(sys.executable).parent / "roost")
_POOL = "roost-bench-grid"


class Site(NamedTuple):
    url: str
    folder: Path
    #: Any user of it has an account.
    ca: Credential
    #: Points the commands at the pool.
    environment: dict[str, str]


@contextmanager
def compute_element(
    work: Path,
    *,
    rules: int = 1,
    slots: int = 64,
    users: int = 1,
    has_host_certificate: bool = False,
    further: Mapping[str, object] = {},
) -> Iterator[Site]:
    """Only the last of the rules matches. `further` has variables for the pool."""
    taken = {account.pw_uid for account in pwd.getpwall()}
    first = next(uid for uid in range(59000, 60000) if taken.isdisjoint(range(uid, uid + users)))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ca, folder = new_authority(work, 12, use_rsa=True), work / "pool"
    ca.install(work / "certificates", hours=12)
    subjects = [
        *(f"{NAMESPACE}/(OU=.*/)?CN=member {n} of .*" for n in range(rules - 1)),
        f"{NAMESPACE}/CN=.*",
    ]
    variables = {
        "roost_ce_port": port,
        "roost_ce_trusted_cas": [str(work / "certificates")],
        "roost_ce_rules": [{"subject": subject, "pool": _POOL} for subject in subjects],
        "roost_pool_accounts": {_POOL: {"count": users, "first_uid": first}},
        "roost_default_disk": "100MB",
        **further,
    }
    if has_host_certificate:
        ca.host("localhost", hours=12).save(work / "host.pem", work / "host.key")
        variables |= {
            "roost_ce_host_certificate": f"{work}/host.pem",
            "roost_ce_host_key": f"{work}/host.key",
        }
    (work / "pool.yml").write_text(json.dumps(variables))
    with ExitStack() as stack:
        for number in range(users):
            account = f"{_POOL}{number + 1:03}"
            subprocess.run(["useradd", "--no-create-home", f"--uid={first + number}", account], check=True)
            stack.callback(subprocess.run, ["userdel", account], check=True)
        options = [f"--dir={folder}", f"--cpus={slots}", f"--memory={slots}GB", f"--config={work}/pool.yml"]
        subprocess.run([_ROOST, "pool", "start", *options], check=True, stdout=subprocess.DEVNULL)
        stack.callback(subprocess.run, [_ROOST, "pool", "stop", options[0]], stdout=subprocess.DEVNULL)
        environment = {
            "ROOST_SOCKET": f"{folder}/agent.sock",
            "PATH": f"{folder}/commands:{os.environ['PATH']}",
        }
        yield Site(f"https://127.0.0.1:{port}", folder, ca, environment)
