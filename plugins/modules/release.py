from __future__ import annotations

DOCUMENTATION = """
module: release
short_description: Install a release of Roost in a virtual environment of its own
description:
  - The action of the same name ships the wheels. The node needs no network, no pip and no python3-venv.
  - Always installs afresh. The node_state module says which releases are there already.
author: The Roost developers
options:
  path: {description: The release's folder., type: path, required: true}
  python: {description: The node's interpreter., type: path, required: true}
  wheel: {description: Roost's wheel., type: path, required: true}
  dependencies: {description: An archive of the other wheels., type: path, required: true}
"""

import os
import shutil
import tarfile
import tempfile
import time
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.layout import completion_mark, site_packages


def unpack(archive: str, folder: Path) -> list[Path]:
    with tarfile.open(archive) as wheels:
        for member in wheels:
            if content := wheels.extractfile(member):
                (folder / Path(member.name).name).write_bytes(content.read())
    return sorted(folder.glob("*.whl"))


def main() -> None:
    names = ("path", "python", "wheel", "dependencies")
    module = AnsibleModule({name: {"type": "path", "required": True} for name in names})
    os.umask(0o022)
    release = Path(module.params["path"])
    python = str(release / "bin/python")

    def run(*command: object, **environment: str) -> str:
        words = [str(word) for word in command]
        return str(module.run_command(words, check_rc=True, cwd="/", environ_update=environment)[1])

    version = run(module.params["python"], "--version").split()[1]
    # The packages of another Python stay, for the processes that still run on it.
    for old in (release / "bin", site_packages(release, version).parent):
        if old.exists():
            shutil.rmtree(old)
    run(module.params["python"], "-I", "-m", "venv", "--without-pip", release)
    # Not in Ansible's temporary folder, whose owner could not remove root's files from it.
    with tempfile.TemporaryDirectory(dir=release) as folder:
        wheels = unpack(module.params["dependencies"], Path(folder))
        installer = next(wheel for wheel in wheels if wheel.name.startswith("installer-"))
        wheels.remove(installer)
        wheels.append(module.params["wheel"])
        run(python, "-m", "installer", "--no-compile-bytecode", *wheels, PYTHONPATH=str(installer))
    # The libraries would take twice as long. What users' commands need of them, root's daemons import first.
    run(python, "-I", "-m", "compileall", "-q", site_packages(release, version) / "roost")
    (release / "installed").write_text(f"{time.time()}\n")
    if module.selinux_enabled():
        run(module.get_bin_path("restorecon", required=True), "-R", release)
    run("sync", "--file-system", release)
    completion_mark(release, version).touch()
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
