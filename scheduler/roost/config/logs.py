"""How much of the daemons' logs is kept."""

from typing import Annotated

from roost.config.base import Settings, Size, doc, refuse_zero


class PoolSettings(Settings, frozen=True):
    """What a personal pool's supervisor is told."""

    log_size: Annotated[Size, doc("How much of each daemon's log is kept.")] = Size(64 << 20)

    def __post_init__(self) -> None:
        refuse_zero(self, "log_size")
