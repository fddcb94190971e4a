"""A backup on the controller: a private folder with the head's name and store, and a copy of the CA's folder."""

import gzip
import shutil
import zlib
from pathlib import Path

from ansible.errors import AnsibleActionFail

STORE, HEAD = "queue.db.gz", "head.txt"


def check_whole(store: Path) -> None:
    try:
        with gzip.open(store) as packed:
            while packed.read(1 << 20):
                pass
    except (OSError, EOFError, zlib.error) as error:
        raise AnsibleActionFail(f"{store} is not a whole backup: {error}") from None


def copy_authority(source: Path, target: Path) -> None:
    if not (source / "ca.key").exists():
        raise AnsibleActionFail(f"there is no CA in {source}")
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    target.chmod(0o700)
