from __future__ import annotations

DOCUMENTATION = """
module: database
short_description: Keep a PostgreSQL cluster for the queue, and the list of certificates that it refuses
description:
  - Makes the cluster, with the role and the database C(roost), whole or not at all. Starts nothing.
  - Returns its C(data) folder, and the folder of the C(programs) that can serve it.
  - The action of the same name has the site's CA sign the list, if it is out of date.
author: The Roost developers
options:
  mark: {description: Stands for what the list is to say., type: str, required: true}
  revocations: {description: The list to install., type: str}
"""

import os
import re
import shutil
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.layout import PKI, database_data, replace, text_of

REVOCATIONS = PKI / "database.crl"
#: Where Debian, Enterprise Linux and PostgreSQL's own packages put the server.
PLACES = ("usr/lib/postgresql/*/bin", "usr/bin", "usr/pgsql-*/bin")
OLDEST = 13


def servers(module: AnsibleModule) -> dict[int, Path]:
    """The folders of programs, by major version."""
    found = {}
    for program in (path for place in PLACES for path in Path("/").glob(f"{place}/postgres")):
        version = module.run_command([str(program), "--version"], check_rc=True)[1]
        found[int(re.findall(r"\d+", version)[0])] = program.parent
    return found


def create(module: AnsibleModule, programs: Path, data: Path) -> None:
    def run(program: str, *arguments: str, script: str | None = None) -> None:
        command = ["runuser", "--user=postgres", "--", str(programs / program), *arguments]
        module.run_command(command, data=script, cwd="/", environ_update={"PGDATA": str(new)}, check_rc=True)

    new = data.with_suffix(".new")
    shutil.rmtree(new, ignore_errors=True)
    run("initdb", "--encoding=UTF8", "--locale=C", "--data-checksums", "--auth=reject")
    script = "CREATE ROLE roost LOGIN\nCREATE DATABASE roost OWNER roost"
    run("postgres", "--single", "-c", "exit_on_error=on", "postgres", script=script)
    new.rename(data)


def main() -> None:
    module = AnsibleModule(
        {"mark": {"type": "str", "required": True}, "revocations": {"type": "str"}}, supports_check_mode=True
    )
    os.umask(0o022)
    heading = f"# {module.params['mark']}\n"
    if module.params["revocations"]:
        replace(REVOCATIONS, heading + module.params["revocations"])
    data, installed = database_data(), servers(module)
    if not (data and installed):
        if module.check_mode:
            module.exit_json(changed=True, is_listed=False, data="", programs="")
        module.fail_json(f"found no PostgreSQL server in /{' or /'.join(PLACES)}")
    assert data
    is_new = not data.exists()
    version = max(installed) if is_new else int((data / "PG_VERSION").read_text())
    if version not in installed:
        module.fail_json(
            f"{data} needs PostgreSQL {version}, which is gone. Install that, or use pg_upgrade."
        )
    if version < OLDEST:
        module.fail_json(f"Roost needs PostgreSQL {OLDEST} or newer, and this host has {version}")
    if is_new and not module.check_mode:
        create(module, installed[version], data)
    is_listed = text_of(REVOCATIONS).startswith(heading)
    module.exit_json(changed=is_new, is_listed=is_listed, data=str(data), programs=str(installed[version]))


if __name__ == "__main__":
    main()
