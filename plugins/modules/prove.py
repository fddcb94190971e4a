from __future__ import annotations

DOCUMENTATION = """
module: prove
short_description: Note that the current release has passed its gate, and delete those that are of no more use
description: The previous release stays, and so does any that a job or another process still runs from.
author: The Roost developers
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.releases import CURRENT, PREVIOUS, PROVEN, point, target


def programs() -> set[Path]:
    found = set()
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found.add(Path(os.fsdecode(path.read_bytes().partition(b"\0")[0])))
    return found


def main() -> None:
    module = AnsibleModule({})
    needed = {target(CURRENT), target(PREVIOUS), *(program.parent.parent for program in programs())}
    spent = sorted(set(CURRENT.parent.glob("[0-9]*-*")) - needed)
    point(PROVEN, CURRENT.resolve())
    for release in spent:
        for mark in release.glob("lib/*/complete"):
            mark.unlink()
        shutil.rmtree(release)
    module.exit_json(changed=True, deleted=[str(release) for release in spent])


if __name__ == "__main__":
    main()
