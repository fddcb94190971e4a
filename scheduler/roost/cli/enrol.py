"""`roost enrol`: the first boot of a machine that a start command has made."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec import to_builtins

from roost.cli import options
from roost.cli.output import complain
from roost.config.daemons import Credentials
from roost.model.errors import RoostError, Unreachable
from roost.model.node import Endpoint
from roost.wire import pki, tls
from roost.wire.calls import decode_reply
from roost.wire.enrolment import Enrol, Enrolled, Token
from roost.wire.streams import BROKEN

_CONFIG = Path("/etc/roost")
_PATIENCE_SECONDS = 600


def enrol(arguments: list[str]) -> int:
    options.parser("enrol", '  echo "$ROOST_TOKEN" | roost enrol').parse_args(arguments)
    token = Token.parse(sys.stdin.read(1 << 16))
    settings, folder = _CONFIG / "worker.yml", _CONFIG / "pki"
    if settings.exists():
        raise RoostError(f"this machine is a worker already: it has {settings}")
    os.umask(0o077)
    folder.mkdir(parents=True, exist_ok=True)
    key, certificate, ca = (folder / name for name in ("node.key", "node.crt", "ca.crt"))
    if not key.exists():  # The token may have been spent on it, by a run that was cut short.
        key.write_bytes(pki.new_key())
    ca.write_bytes(token.ca)
    answer = _ask_patiently(token, ca, pki.public_key(key.read_bytes()))
    certificate.write_bytes(answer.chain)
    config = {
        "name": token.name,
        "state_dir": "/var/lib/roost/worker",
        "credentials": Credentials(str(key), str(certificate), str(ca)),
        "head": token.head,
        "standby": token.standby,
        "secrets": str(secrets) if (secrets := _CONFIG / "secrets").exists() else None,
        "settings": answer.settings,
    }
    settings.write_text(json.dumps(to_builtins(config), indent=2, ensure_ascii=False))
    return subprocess.call(["systemctl", "enable", "--now", "roost-worker.service"])


def _ask_patiently(token: Token, ca: Path, public_key: bytes) -> Enrolled:
    """The network may not be up yet, and a head may be restarting or standing by."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        for head in filter(None, (token.head, token.standby)):
            try:
                return asyncio.run(_ask(head, token, ca, public_key))
            except Unreachable as error:
                if time.monotonic() > deadline:
                    raise
                complain(f"{error}; trying again")
        time.sleep(3)


async def _ask(head: Endpoint, token: Token, ca: Path, public_key: bytes) -> Enrolled:
    with tempfile.NamedTemporaryFile() as pem:
        pem.write(token.key + token.chain)
        pem.flush()
        context = tls.context(Credentials(pem.name, pem.name, str(ca)), server=False)
    stream = await tls.dial(head, "head", context)
    try:
        stream.send(Enrol(public_key))
        return decode_reply(await asyncio.wait_for(stream.receive(), tls.HANDSHAKE_SECONDS), Enrolled)
    except BROKEN:
        raise Unreachable("the head closed the connection") from None
    finally:
        stream.close()
