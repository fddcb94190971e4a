"""Elastic workers in an inventory."""

from tests.ansible.test_plan import GROUPS, mistakes, planned

COMMANDS = {"roost_start_command": "on", "roost_stop_command": "off"}
CLOUD = GROUPS | {"roost_cloud": ["c1", "c2", "c3"]}


def test_cloud_machines_are_members_that_no_rollout_contacts():
    def sized(name, size):
        return COMMANDS | {"roost_start_command": f"make {name} {size}"}

    site = planned(
        CLOUD, w1=COMMANDS, c1=sized("c1", "small"), c2=sized("c2", "small"), c3=sized("c3", "large")
    )
    models = [site["members"][name]["model"] for name in ("c1", "c2", "c3")]
    assert models[0] == models[1] != models[2]
    assert site["models"].keys() == set(models)
    assert site["rolled_out"] == ["c", "h", "s", "w1", "w2"]
    assert site["members"]["w1"] == {"kinds": ["worker"], "power": COMMANDS}


def test_mistakes_are_named():
    groups = GROUPS | {"roost_cloud": ["c1", "w2"]}
    told = "\n".join(mistakes(groups, h=COMMANDS, w1={"roost_start_command": "on"}, w2=COMMANDS))
    assert "c1: a host of roost_cloud needs roost_start_command" in told
    assert "w2: a host of roost_cloud cannot be in roost_workers too" in told
    assert "h: roost_start_command: only a host that is just a worker" in told
    assert "roost_start_command needs roost_stop_command too" in told
