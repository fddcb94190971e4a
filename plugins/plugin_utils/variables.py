"""Every `roost_` variable: the daemons' settings, and those that only the rollout reads."""

from typing import Annotated

from msgspec import Meta, Struct

from roost.config.settings import PREFIX, AgentSettings, CeSettings, HeadSettings, WorkerSettings


class RolloutSettings(Struct, frozen=True, rename=lambda name: PREFIX + name):
    address: Annotated[
        str | None,
        Meta(
            description="The name or address at which the other hosts reach this one. "
            "Default: `ansible_host`, or the inventory name if that is unset or a loopback address."
        ),
    ] = None
    submit_users: Annotated[
        tuple[str, ...] | None,
        Meta(
            description="The only accounts that may submit from this host. Default: all but system accounts."
        ),
    ] = None
    operator_hosts: Annotated[
        tuple[str, ...] | None,
        Meta(description="The hosts on which operators have their rights. Default: the head."),
    ] = None
    ca_dir: Annotated[
        str | None,
        Meta(
            description="The controller's folder for the site's certificate authority. "
            "Default: `~/.local/share/roost/ca/` and the head's inventory name."
        ),
    ] = None
    cache_dir: Annotated[
        str | None,
        Meta(description="The controller's folder for built and fetched wheels. Default: `~/.cache/roost`."),
    ] = None


#: The variables of each daemon, and of the rollout.
SCHEMAS: dict[str, type[Struct]] = {
    "rollout": RolloutSettings,
    "head": HeadSettings,
    "agent": AgentSettings,
    "worker": WorkerSettings,
    "ce": CeSettings,
}


def names(schema: type[Struct]) -> tuple[str, ...]:
    return schema.__struct_encode_fields__
