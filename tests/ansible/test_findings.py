"""The mistakes that only the hosts can show."""

import pytest
from plugins.plugin_utils.findings import findings, newcomers
from plugins.plugin_utils.plan import plan

GROUPS = {"roost_head": ["h"], "roost_ce": ["c"], "roost_submit": ["s"], "roost_workers": ["w1", "w2"]}
HOSTS = ("h", "c", "s", "w1", "w2")


def found(accounts, variables=None, skews=None, listed=True):
    """`accounts` has each host's uids. Without `listed`, they are in a directory that answers only by name."""
    site = plan(GROUPS, dict.fromkeys(HOSTS, variables or {}))
    assert site["mistakes"] == []
    states = {}
    for host in HOSTS:
        uids = accounts.get(host, {})
        states[host] = {
            "clock_skew": (skews or {}).get(host, 0),
            "login": "deploy",
            "uids": {name: uid for name, uid in uids.items() if name in site["users"]},
            "listed_uids": "\n".join(f"{name}:{uid}" for name, uid in uids.items() if listed),
        }
    return findings(site, states)


def test_the_host_that_is_the_odd_one_out_is_named():
    assert found({"h": {"ann": 2001}, "s": {"ann": 2001}, "w1": {"ann": 2001}, "w2": {"ann": 500}}) == [
        "w2: the user ann has uid 500, but 2001 on h, s, w1; "
        "make them the same, or list the user in roost_ignore_uids"
    ]


@pytest.mark.parametrize(
    ("accounts", "variables"),
    [
        ({"h": {"roost-test": 997}, "w1": {"roost-test": 998}}, {}),
        ({"h": {"nobody": 65534}, "w1": {"nobody": 99}}, {}),
        ({"h": {"deploy": 1000}, "w1": {"deploy": 1001}}, {}),
        ({"h": {"ann": 1500}, "w1": {"ann": 1501}}, {"roost_min_uid": 2000}),
        ({"h": {"ann": 2001}, "w1": {"ann": 2002}}, {"roost_ignore_uids": ["ann"]}),
        ({"h": {"ann": 2001}, "w1": {"ann": 2002}}, {"roost_submit_users": ["bob"]}),
        ({"c": {"ann": 2001}, "w1": {"ann": 2002}, "w2": {"ann": 2003}}, {}),
        ({"h": {"ann": 2001}}, {}),
    ],
)
def test_only_those_who_may_submit_count(accounts, variables):
    assert found(accounts, variables) == []


@pytest.mark.parametrize("user", ["ann", "deploy"])
def test_a_user_that_the_inventory_names_counts_though_no_directory_lists_them(user):
    [mistake] = found({"h": {user: 2001}, "w1": {user: 2002}}, {"roost_operators": [user]}, listed=False)
    assert f"the user {user} has uid 2002" in mistake


@pytest.mark.parametrize(
    ("pool", "accounts", "told"),
    [
        ({"first_uid": 5000}, {"w1": {"grid001": 5000}}, []),
        ({"first_uid": 5000}, {"w1": {"grid001": 6000}}, ["w1: ", "grid001 has uid 6000, not 5000"]),
        ({"first_uid": 5000}, {"w2": {"ann": 5000}}, ["w2: ", "uid 5000 already belongs to ann"]),
        ({}, {"c": {"grid001": 7000}, "w1": {"grid001": 7000}, "w2": {"grid001": 7000}}, []),
        ({}, {"w1": {"grid001": 7000}}, ["c, w2: ", "there is no account grid001"]),
    ],
)
def test_pool_accounts_must_fit_those_that_exist(pool, accounts, told):
    lines = found(accounts, {"roost_pool_accounts": {"grid": {"count": 1} | pool}})
    assert len(lines) == bool(told)
    assert all(part in lines[0] for part in told)


def test_clocks():
    assert found({}, skews={"h": 59, "c": -90.2, "w1": 598, "w2": 601}) == [
        "c: the clock is 1m30s behind the controller's, and roost_max_clock_skew is 1m",
        "w1, w2: the clock is 10m ahead of the controller's, and roost_max_clock_skew is 1m",
    ]
    assert found({}, {"roost_max_clock_skew": "1h"}, {"w1": 600}) == []


def test_a_new_host_in_a_run_without_the_head_gets_a_warning():
    states = {"w1": {"daemons": ["worker"]}, "w2": {"daemons": []}}
    site = {"heads": ["h"], "nodes": {name: {"daemons": ["some"]} for name in ("h", "w1", "w2")}}
    assert newcomers(site, states) == [
        "h is not in this run; w2 can join only if a run on it has listed them"
    ]
    assert newcomers(site, states | {"h": {"daemons": []}}) == []
