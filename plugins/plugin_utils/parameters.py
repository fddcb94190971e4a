"""The variables that tell the operations playbooks what to do. Most are given with `-e`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from roost.config.settings import PREFIX, Duration

#: `-e` gives text.
_Flag = bool | Literal["true", "false", "True", "False", "yes", "no", "1", "0"]


class PlaybookParameters(Struct, frozen=True, rename=lambda name: PREFIX + name):
    target: Annotated[
        str | None,
        Meta(
            description="The hosts to add, drain, resume, remove, uninstall or image, as an Ansible pattern."
        ),
    ] = None
    reason: Annotated[
        Annotated[str, Meta(max_length=1000)] | None, Meta(description="Why workers are drained.")
    ] = None
    deadline: Annotated[
        Duration | None,
        Meta(description="How long a drain waits before it requeues what still runs. Default: no limit."),
    ] = None
    batch: Annotated[
        Annotated[int, Meta(ge=1)] | Annotated[str, Meta(pattern=r"^[1-9][0-9]*%?$")] | None,
        Meta(
            description="Workers that an upgrade or reboot takes at once, after a first one. Default: `20%`."
        ),
    ] = None
    backup_dir: Annotated[
        str | None,
        Meta(
            description="The controller's folder for backups. "
            "Default: `~/.local/share/roost/backups/` and the head's inventory name."
        ),
    ] = None
    backup: Annotated[
        str | None, Meta(description="The backup to restore: one folder that backup.yml made.")
    ] = None
    purge: Annotated[_Flag, Meta(description="Have uninstall.yml delete the data too.")] = False
    force: Annotated[_Flag, Meta(description="Go past a refusal whose message offers this.")] = False
