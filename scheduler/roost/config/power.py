"""The variables of workers that the head switches on and off."""

from typing import Annotated

from msgspec import Struct

from roost.config.base import PREFIX, Duration, doc


class PowerSettings(Struct, frozen=True, forbid_unknown_fields=True, rename=lambda name: PREFIX + name):
    start_command: Annotated[
        str, doc("A shell command that the head runs to start this worker when jobs need it.")
    ] = ""
    stop_command: Annotated[str, doc("Likewise, to stop it when it is idle. It may be run twice.")] = ""
    idle_time: Annotated[Duration, doc("How long the worker stays on without a job.")] = Duration(600)
    boot_time: Annotated[
        Duration, doc("How long it may take to join, or be absent, before it is stopped as failed.")
    ] = Duration(900)

    def __post_init__(self) -> None:
        if bool(self.start_command) != bool(self.stop_command):
            given, missing = ("start", "stop") if self.start_command else ("stop", "start")
            raise ValueError(f"{PREFIX}{given}_command needs {PREFIX}{missing}_command too")
        if not self.boot_time:
            raise ValueError(f"{PREFIX}boot_time must be more than zero")
