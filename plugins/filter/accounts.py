"""Completes the pool accounts that the inventory gives no uids."""

from collections.abc import Callable, Mapping


def with_uids(accounts: Mapping[str, int | None], on_host: Mapping[str, int]) -> dict[str, int]:
    return {name: uid or on_host[name] for name, uid in accounts.items()}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., dict[str, int]]]:
        return {"with_uids": with_uids}
