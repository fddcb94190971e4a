"""From an inventory to what each host is to be."""

import pytest
from plugins.filter.routes import routes_from
from plugins.plugin_utils.plan import plan

GROUPS = {"roost_head": ["h"], "roost_ce": ["c"], "roost_submit": ["s"], "roost_workers": ["w1", "w2"]}
POOLS = {"grid": {"count": 2, "first_uid": 5000}}


def planned(groups=GROUPS, everywhere=None, **by_host):
    hosts = {host for members in groups.values() for host in members}
    return plan(groups, {host: (everywhere or {}) | by_host.get(host, {}) for host in hosts})


def mistakes(*arguments, **by_host):
    return planned(*arguments, **by_host)["mistakes"]


def test_host_names_alone_make_a_site():
    site = planned()
    assert site["members"] == {
        "h": {"kinds": ["agent", "head"], "address": "h", "operators": True},
        "c": {"kinds": ["agent"], "address": "c", "operators": False, "users": []},
        "s": {"kinds": ["agent"], "address": "s", "operators": False},
        "w1": {"kinds": ["worker"]},
        "w2": {"kinds": ["worker"]},
    }
    assert site["nodes"]["w1"]["heads"] == [{"name": "h", "address": "h", "port": 7460}]
    assert site["nodes"]["w1"]["settings"] == {"worker": {}}
    assert site["ca_dir"] == "~/.local/share/roost/ca/h"


def test_a_journal_is_bounded_only_where_the_inventory_says_so():
    nodes = planned(h={"roost_log_size": "2GB", "roost_keep_journal": "1d"})["nodes"]
    assert nodes["h"]["journal"] == ["SystemMaxUse=2147483648", "MaxRetentionSec=86400"]
    assert nodes["w1"]["journal"] == []


def test_one_host_can_be_everything():
    site = planned({group: ["one"] for group in GROUPS})
    assert site["nodes"]["one"]["daemons"] == ["agent", "ce", "head", "portal", "worker"]
    assert site["nodes"]["one"]["heads"][0]["address"] == "127.0.0.1"
    assert "users" not in site["members"]["one"]


def test_a_daemon_gets_only_its_own_settings_as_they_were_written():
    site = planned(GROUPS, {"roost_lease": "5m", "roost_memory": "2GB", "roost_cpus": None})
    assert site["nodes"]["h"]["settings"] == {"head": {"roost_lease": "5m"}, "agent": {}, "portal": {}}
    assert site["nodes"]["w1"]["settings"] == {"worker": {"roost_memory": "2GB"}}


def test_adding_a_worker_changes_no_other_node():
    before, after = planned(), planned(GROUPS | {"roost_workers": ["w1", "w2", "w3"]})
    assert {name: after["nodes"][name] for name in before["nodes"]} == before["nodes"]


@pytest.mark.parametrize(
    ("variables", "address"),
    [
        ({"ansible_host": "head.example"}, "head.example"),
        ({"ansible_host": "127.0.0.1"}, "h"),
        ({"ansible_host": "head.example", "roost_address": "head-ib.example"}, "head-ib.example"),
    ],
)
def test_the_cluster_address(variables, address):
    site = planned(h=variables)
    assert site["nodes"]["w1"]["heads"][0]["address"] == site["members"]["h"]["address"] == address


def test_agents_speak_only_for_their_own_users():
    site = planned(c={"roost_pool_accounts": POOLS}, s={"roost_submit_users": ["ann"]})
    assert site["members"]["c"]["users"] == ["grid001", "grid002"]
    assert site["members"]["s"]["users"] == ["ann"]
    assert site["nodes"]["c"]["delegated"] == {"grid001": 5000, "grid002": 5001}
    assert site["pools"] == [{"name": "grid", "gid": 5000, "accounts": {"grid001": 5000, "grid002": 5001}}]


def test_a_ce_that_is_a_submit_host_speaks_for_both():
    variables = {"roost_pool_accounts": POOLS, "roost_submit_users": ["ann"]}
    site = planned(GROUPS | {"roost_submit": ["c"]}, c=variables)
    assert site["members"]["c"]["users"] == ["ann", "grid001", "grid002"]


def test_operator_hosts_replace_the_head():
    members = planned(GROUPS, {"roost_operator_hosts": ["s"]})["members"]
    assert (members["h"]["operators"], members["s"]["operators"]) == (False, True)


@pytest.mark.parametrize(("heads", "told"), [([], "it has none"), (["h", "s", "c"], "it has h, s, c")])
def test_there_is_one_head_or_two(heads, told):
    assert mistakes(GROUPS | {"roost_head": heads}) == [
        f"the group roost_head must have one host, or two for a standby; {told}"
    ]


def test_every_mistake_is_told_at_once_with_its_hosts():
    groups = GROUPS | {"roost_worker": ["w3"], "roost_gpu": ["w1"]}
    assert mistakes(groups, {"roost_shared_path": ["/home"]}, w2={"roost_memory": "lots"}) == [
        "w3: roost_worker is not one of Roost's groups; did you mean roost_workers?",
        "c, h, s and 2 more: roost_shared_path is not one of Roost's variables; "
        "did you mean roost_shared_paths?",
        "w2: roost_memory: 'lots' is not a size; write it like 500MB or 2GB",
    ]


@pytest.mark.parametrize(
    ("by_host", "told"),
    [
        ({"h": {"roost_operator_hosts": ["w1"]}}, "roost_operator_hosts names w1"),
        ({"s": {"roost_submit_users": "ann"}}, "roost_submit_users"),
        ({"w1": {"roost_pool_accounts": {"grid": {"first_uid": 2}}}}, "count"),
        ({"c": {"roost_pool_accounts": POOLS | {"more": {"count": 2, "first_uid": 5001}}}}, "overlap"),
        (
            {
                "c": {"roost_pool_accounts": POOLS},
                "w1": {"roost_pool_accounts": {"grid": {"count": 2, "first_uid": 6000}}},
            },
            "differs",
        ),
    ],
)
def test_contradictions_are_refused(by_host, told):
    [mistake] = mistakes(**by_host)
    assert told in mistake


def test_each_host_has_its_own_packages():
    nodes = planned(w1={"roost_package_presets": ["grid_worker"]}, h={"roost_packages": ["vim"]})["nodes"]
    assert [nodes[name]["packages"]["names"] for name in ("w1", "w2", "h")] == [
        ["condor", "emi-wn"],
        [],
        ["vim"],
    ]


def test_package_mistakes_come_with_the_others():
    cycle = {"roost_packages": ["a"], "roost_package_rules": [{"package": "a", "before": ["a"]}]}
    misspelt = {"roost_package_rules": [{"package": "a", "after": ["b"]}]}
    assert mistakes(w1=cycle | {"roost_memory": "lots"}, w2=misspelt) == [
        "w1: roost_memory: 'lots' is not a size; write it like 500MB or 2GB",
        "w1: roost_package_rules has a cycle: a -> a (a goes before a)",
        "w2: roost_package_rules[0]: after is not a setting",
    ]


def test_secrets_are_in_no_plan():
    assert "hunter2" not in str(
        planned(GROUPS, {"roost_ca_passphrase": "hunter2", "roost_secrets": {"A": "hunter2"}})
    )


@pytest.mark.parametrize(
    "variables",
    [
        {"roost_ca_passphrase": ["hunter2"]},
        {"roost_secrets": "hunter2"},
        {"roost_secrets": {"TOKEN=hunter2": "hunter2"}},
        {"roost_secrets": {"TOKEN": ["hunter2"]}},
    ],
)
def test_secrets_are_in_no_message(variables):
    [mistake] = mistakes(h=variables)
    assert next(iter(variables)) in mistake
    assert "hunter2" not in mistake


def test_one_bad_value_hides_no_other():
    head = {
        "roost_lease": 0,
        "roost_default_memory": "4 gigs",
        "roost_operators": "ann",
        "roost_queues": {
            "short": {"max_walltime": "2 fortnights", "priority": "high", "max_cpu": 4},
            "fast": {"requirements": "infiniband =="},
            "gpu": {"nodes": ["gpu[1-4]"]},
        },
        "roost_groups": {"atlas": {"groups": {"prod": {"share": -1}}}},
    }
    worker = {"roost_memory": 0, "roost_cpus": "all", "roost_properties": {"cpus": 1}, "ROOST_DISK": 1}
    told = mistakes(h=head) + mistakes(w1=worker)
    for start in (
        "h: roost_lease must be more than zero",
        "h: roost_default_memory: '4 gigs' is not a size",
        "h: roost_operators: expected list, got text",
        "h: roost_queues.short.max_walltime: '2 fortnights' is not",
        "h: roost_queues.short.priority: expected whole number, got text",
        "h: roost_queues.short: max_cpu is not a setting; did you mean max_cpus?",
        "h: roost_queues: fast: requirements is not a valid expression",
        "h: roost_queues.gpu: no worker serves this queue",
        "h: roost_groups.atlas.groups.prod.share: expected",
        "w1: roost_memory must be more than zero",
        "w1: roost_cpus: expected whole number, got text",
        "w1: roost_properties: Roost sets cpus itself",
        "w1: ROOST_DISK is not one of Roost's variables; did you mean roost_disk?",
    ):
        [line] = [line for line in told if line.startswith(start)]
        told.remove(line)
    assert told == []


@pytest.mark.parametrize(
    "by_host",
    [
        {
            "c": {
                "roost_pool_accounts": {"grid": {"count": 0}},
                "roost_ce_rules": [{"subject": "x", "pool": "grid"}],
            }
        },
        {"h": {"roost_queues": {"gpu": {"exclusive": True, "nodes": "w1"}, "all": {}}}},
        {"h": {"roost_queues": {"ib": {"requirements": "ib"}}}, "w1": {"roost_properties": {"ib": [True]}}},
    ],
)
def test_a_bad_value_causes_no_false_mistake(by_host):
    assert len(mistakes(**by_host)) == 1


@pytest.mark.parametrize(
    ("queues", "unserved"),
    [
        ({"q": {"requirements": 'rack == "r7"'}}, []),
        ({"q": {"requirements": 'rack == "r8"'}}, ["q"]),
        ({"q": {"requirements": 'Arch == "AARCH64"'}}, []),
        ({"q": {"nodes": [], "exclusive": True}}, []),
        ({"q": {}, "all": {"nodes": ["w[1-2]"], "exclusive": True}}, ["q"]),
    ],
)
def test_every_queue_needs_a_worker(queues, unserved):
    told = mistakes(h={"roost_queues": queues}, w2={"roost_properties": {"rack": "r7"}})
    assert [line.split(": ")[1] for line in told] == [f"roost_queues.{name}" for name in unserved]


def test_a_variable_that_its_daemon_cannot_see_gets_a_warning():
    assert planned(GROUPS, {"roost_lease": "5m"})["warnings"] == []
    assert planned(w1={"roost_lease": "5m"})["warnings"] == [
        "w1: roost_lease has no effect here; it is read from the variables of h"
    ]


def test_the_users_that_the_inventory_names_are_looked_up():
    head = {
        "roost_operators": ["ann"],
        "roost_user_limits": {"bob": {}},
        "roost_queues": {"q": {"users": ["cy"]}},
        "roost_groups": {"a": {"groups": {"users": {"users": ["di"]}}}},
    }
    site = planned(h=head, s={"roost_submit_users": ["ed"]}, c={"roost_pool_accounts": POOLS})
    assert site["users"] == ["ann", "bob", "cy", "di", "ed", "grid001", "grid002"]


@pytest.mark.parametrize(("workers", "agents", "both"), [(7, 2, 0), (2, 9, 0), (0, 0, 30), (3, 0, 1)])
def test_routes_try_every_port_and_every_worker_and_grow_with_the_hosts(workers, agents, both):
    desktops = [f"d{n}" for n in range(both)]
    groups = {
        "roost_head": ["h"],
        "roost_workers": [f"w{n}" for n in range(workers)] + desktops,
        "roost_submit": [f"s{n}" for n in range(agents)] + desktops,
    }
    nodes = planned(groups)["nodes"]
    tried = [(host, to["name"], to["port"]) for host in nodes for to in routes_from(host, nodes, list(nodes))]
    assert {host for host, _, port in tried if port == 7460} == set(nodes) - {"h"}
    assert {host for host, _, port in tried if port == 7461} == set(groups["roost_workers"])
    assert {to for host, to, port in tried if port == 7461 and to != host} == {"h", *groups["roost_submit"]}
    assert len(tried) <= 3 * len(nodes)


def test_no_route_leads_to_an_agent_outside_the_run():
    assert {route["name"] for route in routes_from("w1", planned()["nodes"], ["w1"])} == {"h"}


def test_the_head_has_a_portal_unless_told_not_to():
    head = planned(h={"ansible_host": "10.0.0.1"})["nodes"]["h"]
    assert (head["portal_url"], head["ports"]["portal"]) == ("https://10.0.0.1:7443", 7443)
    assert head["portal_names"] == ["10.0.0.1", "h", "localhost"]
    own = {"ansible_host": "10.0.0.1", "roost_portal_certificate": "/c", "roost_portal_key": "/k"}
    assert planned(h=own)["nodes"]["h"]["portal_url"] == "https://h:7443"
    assert (
        "batch.test" in planned(h={"roost_portal_url": "https://batch.test/"})["nodes"]["h"]["portal_names"]
    )
    without = planned(h={"roost_portal": False})["nodes"]["h"]
    assert (without["daemons"], list(without["ports"])) == (["agent", "head"], ["head", "agent"])


def test_the_portal_cannot_have_another_daemons_port():
    (mistake,) = mistakes({"roost_head": ["h"], "roost_ce": ["h"]}, {"roost_portal_port": 443})
    assert "roost_portal_port: the CE on this host has port 443" in mistake
