"""`roost ce map`: judges a grid user by the CE's own settings and code. It takes no lease."""

import argparse
import asyncio
import json
import re
from typing import Any

from roost.ce.identity.authenticator import Authenticator
from roost.ce.identity.caller import Caller
from roost.ce.mapping import bans, rules
from roost.ce.mapping.mapper import User, origin_of
from roost.cli import output
from roost.cli.ce_config import read_config
from roost.client.api import Client
from roost.client.reading import read_file
from roost.config.daemons import CeConfig
from roost.config.mapping import MappingRule
from roost.model.errors import RoostError
from roost.model.text import decode
from roost.wire.leases import LeaseList, ListLeases

_EARLIER_SHOWN = 20


def show(given: argparse.Namespace) -> int:
    config = read_config(given.config)
    caller = _stated(given, config) if given.subject is not None else asyncio.run(_verified(given, config))
    grid, earlier = origin_of(caller), []
    ban = bans.Bans(config.settings.ce_bans).on(grid)
    found: dict[str, Any] = {
        "identity": caller.identity,
        "vo": caller.vo or None,
        "fqans": list(caller.fqans),
        "ban": ban and bans.describe(ban),
        **dict.fromkeys(("rule", "pool", "group", "account")),
    }
    account = ""
    for number, (rule, unmet) in enumerate(rules.Rules(config.settings.ce_rules).walk(caller), 1):
        if not unmet:
            found |= {"rule": number, "pool": rule.pool, "group": rule.group or None}
            found["account"], account = _account(config, User(caller.identity, rule.pool, grid))
            break
        earlier.append({"rule": number, "reason": _why_not(rule, unmet, caller)})
    if given.json:
        print(json.dumps(found | {"earlier": earlier}))
    else:
        _print(found, earlier if given.all else earlier[-_EARLIER_SHOWN:], account)
    return int(bool(ban) or not found["rule"])


def _print(found: dict[str, Any], earlier: list[dict[str, Any]], account: str) -> None:
    rows = [("Identity", found["identity"]), ("VO", found["vo"]), ("FQANs", " ".join(found["fqans"]))]
    if earlier and earlier[0]["rule"] > 1:
        rows.append((f"Rules 1-{earlier[0]['rule'] - 1}", "no; --all says why"))
    rows += [(f"Rule {one['rule']}", f"no: {one['reason']}") for one in earlier]
    if found["rule"]:
        rows += [(f"Rule {found['rule']}", "matches"), ("Pool", found["pool"])]
        rows += [("Group", found["group"] or "as roost_groups decides"), ("Account", account)]
    refusal = (found["ban"] and f"by {found['ban']}") or ("" if found["rule"] else "no rule matches")
    output.table((), [row for row in (*rows, ("Refused", refusal)) if row[1]])


def _stated(given: argparse.Namespace, config: CeConfig) -> Caller:
    subject = given.subject.strip()
    if not given.issuer:
        if given.claim:
            raise RoostError("--claim is for a token, so give its --issuer too")
        if not all(name.startswith("/") for name in (subject, *given.fqan)):
            raise RoostError(
                "write a DN as /DC=org/CN=Name, and an FQAN as /VO/Role=NAME; a token needs --issuer"
            )
        fqans = tuple(re.sub("/(Role|Capability)=NULL", "", fqan) for fqan in given.fqan)
        return Caller(subject, "", fqans[0].split("/")[1] if fqans else "", fqans, tuple(given.ca))
    if given.fqan or given.ca:
        raise RoostError("a token has no FQAN or CA; its groups are --claim wlcg.groups=/NAME")
    issuers = {entry.issuer: entry.vo for entry in config.settings.ce_token_issuers}
    if given.issuer not in issuers:
        raise RoostError(
            f"roost_ce_token_issuers lacks {given.issuer}; it has {', '.join(issuers) or 'none'}"
        )
    claims: dict[str, list[str]] = {"iss": [given.issuer], "sub": [subject]}
    for name, equals, value in (text.partition("=") for text in given.claim):
        if not equals:
            raise RoostError(f"write the claim {name} as NAME=VALUE")
        claims.setdefault(name, []).append(value)
    groups = tuple(claims.get("wlcg.groups", ()))
    return Caller(subject, given.issuer, issuers[given.issuer], groups, claims=claims)


async def _verified(given: argparse.Namespace, config: CeConfig) -> Caller:
    if given.fqan or given.ca or given.issuer or given.claim:
        raise RoostError("a proxy or token speaks for itself; leave out --fqan, --ca, --issuer and --claim")
    data, authenticator = read_file(given.proxy or given.token), Authenticator(config)
    await authenticator.load()
    if given.proxy:
        return await authenticator.proxy(data)
    return await authenticator.token(decode(data, given.token).strip())


def _why_not(rule: MappingRule, unmet: str, caller: Caller) -> str:
    if unmet == "issuer":
        return f"it is for tokens of {rule.issuer}" if rule.issuer else "it is for certificates"
    wanted, has = dict(rule.conditions())[unmet], rules.values(caller, unmet)
    return f"the {unmet} is not {wanted}" if has else f"there is no {unmet}, and it needs {wanted}"


def _account(config: CeConfig, user: User) -> tuple[str | None, str]:
    """The account if there is one, and what to say."""
    try:
        with Client(config.agent_socket) as client:
            listed = client.call(ListLeases(), LeaseList)
    except RoostError as error:
        return None, f"unknown: {error}"
    leases = {lease.account: lease for lease in listed.leases}
    if own := next((name for name, lease in leases.items() if lease.holder == user.holder), None):
        return own, own
    accounts = listed.pools.get(user.pool, [])
    if free := next((name for name in accounts if name not in leases or leases[name].phase == "clean"), None):
        return None, f"none yet; the next free one is {free}"
    if any(not listed.obstacles[name] for name in accounts):
        return None, "none yet; an idle one would be wiped"
    return None, "none, and the pool has no free one; see `roost ce leases`"
