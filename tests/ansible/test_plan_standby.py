"""Inventories with a database, and with two heads."""

import json

import pytest
from plugins.filter.routes import routes_from
from plugins.plugin_utils.plan import plan

from roost.config.database import Database
from roost.config.parse import convert

TWO = {"roost_head": ["h2", "h1"], "roost_workers": ["w"]}
OWN = TWO | {"roost_database": ["db"]}
SERVER = {"roost_postgresql": {"hosts": ["pg1", "pg2"]}}


def planned(groups, everywhere=None, **by_host):
    hosts = {host for members in groups.values() for host in members}
    return plan(groups, {host: (everywhere or {}) | by_host.get(host, {}) for host in hosts})


def test_every_node_has_both_heads_in_the_inventory_s_order():
    site = planned(OWN, db={"roost_address": "10.0.0.9", "roost_database_port": 5433})
    nodes = site["nodes"]
    assert not site["mistakes"] + site["warnings"]
    assert [head["address"] for head in nodes["w"]["heads"]] == ["h2", "h1"]
    assert [head["address"] for head in nodes["h1"]["heads"]] == ["h2", "127.0.0.1"]
    assert [name for name, member in site["members"].items() if member.get("operators")] == ["h2", "h1"]
    assert (nodes["db"]["daemons"], nodes["db"]["ports"]) == ([], {"database": 5433})
    options = convert(nodes["h1"]["database"], Database).options
    assert (options["host"], options["port"], options["sslmode"]) == ("10.0.0.9", "5433", "verify-full")
    assert nodes["h1"]["database_login"] != nodes["h2"]["database_login"]
    assert "database" not in nodes["w"]


def test_the_site_s_server_is_verified_and_its_password_is_not_in_the_plan():
    site = planned(TWO, SERVER | {"roost_database_password": "hunter2"})
    database = convert(site["nodes"]["h1"]["database"], Database)
    assert (database.options["host"], database.options["sslmode"]) == ("pg1,pg2", "verify-full")
    assert database.password_file
    assert "hunter2" not in json.dumps(site)


@pytest.mark.parametrize(
    ("groups", "everywhere", "by_host", "told"),
    [
        (TWO, {}, {}, "h2, h1: two heads need PostgreSQL"),
        (OWN, SERVER, {}, "not both"),
        (OWN | {"roost_head": ["a", "b", "c"]}, {}, {}, "or two for a standby; it has a, b, c"),
        (TWO | {"roost_database": ["a", "b"]}, {}, {}, "does not replicate"),
        (OWN, {}, {"h1": {"roost_lease": "5m"}}, "the heads must have the same roost_lease"),
        (TWO, SERVER, {"h1": {"roost_postgresql": {"hosts": ["x"]}}}, "the same roost_postgresql"),
        (OWN, {"roost_database_password": "hunter2"}, {}, "only for the server in roost_postgresql"),
        (TWO, SERVER | {"roost_database_password": ["hunter2"]}, {}, "roost_database_password: expected"),
        (TWO | {"roost_head": ["h"]}, {}, {"w": SERVER}, "w: roost_postgresql is read only from the heads'"),
        (TWO, {"roost_postgresql": {"hosts": ["pg:5432"]}}, {}, "a port goes in port"),
        (TWO, {"roost_postgresql": {"hosts": ["pg"], "key": "/k"}}, {}, "both certificate and key"),
        (TWO, {"roost_postgresql": {"hosts": ["pg"], "tls": "verify-ca"}}, {}, "needs ca"),
        (TWO, {"roost_postgresql": {"hosts": ["pg"], "password": "hunter2"}}, {}, "not a setting"),
        (OWN, {"roost_database_port": 7460}, {}, "db: roost_database_port"),
    ],
)
def test_a_mistake_is_told_once_and_shows_no_secret(groups, everywhere, by_host, told):
    [mistake] = planned(groups, everywhere, **by_host)["mistakes"]
    assert told in mistake
    assert "hunter2" not in mistake


def test_a_database_on_one_of_two_heads_is_warned_of():
    [warning] = planned(TWO | {"roost_database": ["h1"]})["warnings"]
    assert "the other cannot take over" in warning
    assert not planned({"roost_head": ["h"], "roost_database": ["h"]})["warnings"]


def test_a_rollout_does_not_fail_the_other_hosts_for_one_head_that_is_away():
    nodes = planned(OWN)["nodes"]
    assert {route["name"] for route in routes_from("w", nodes, list(nodes))} == {"h1", "h2"}
    assert {route["name"] for route in routes_from("w", nodes, ["w", "h1"])} == {"h1"}
