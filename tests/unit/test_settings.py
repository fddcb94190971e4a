import re
from datetime import datetime

import pytest

from roost.config.parse import convert, parse
from roost.config.settings import HeadSettings
from roost.model.errors import RoostError


@pytest.mark.parametrize(
    ("variables", "where"),
    [
        (
            {"roost_queues": {"a": {}, "b": {"max_walltime": "soon"}, "c": {}}},
            "roost_queues.b.max_walltime: ",
        ),
        ({"roost_queues": {"a": {"users": ["x"]}, "b": {"users": ["x", []]}}}, "roost_queues.b.users[1]: "),
        (
            {"roost_groups": {"a": {}, "b": {"groups": {"c": {}, "d": {"shar": 1}}}}},
            "roost_groups.b.groups.d: ",
        ),
        ({"roost_licences": {"a": 1, "b": "many"}}, "roost_licences.b: "),
    ],
)
def test_a_mistake_names_its_queue_or_group(variables, where):
    with pytest.raises(RoostError, match=f"^{re.escape(where)}"):
        convert(variables, HeadSettings)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("share: many", "site.yml:6: roost_groups.vo.cea.fr.share: "),
        ("shar: 1", "site.yml:6: roost_groups.vo.cea.fr: "),
        ("max_cpus: 0", "site.yml:4: roost_groups: vo.cea.fr: "),
        ("groups: {2030: {}}", "site.yml:6: roost_groups.vo.cea.fr.groups: a name must be text"),
    ],
)
def test_a_mistake_has_its_line(mistake, message):
    text = f"roost_groups:\n  atlas:\n    share: 1\n  vo.cea.fr:\n    users: [ann]\n    {mistake}\n"
    with pytest.raises(RoostError, match=f"^{re.escape(message)}"):
        parse(text.encode(), "site.yml", HeadSettings)


@pytest.mark.parametrize(
    "start", ["2030-06-01", "2030-06-01 00:00", "2030-06-01 00:00:00", "'2030-06-01T00:00'"]
)
def test_a_reservations_time_is_written_as_for_the_command(start):
    text = f"roost_reservations:\n  repair:\n    start: {start}\n    end: 2030-06-03T08:00:00+02:00\n"
    repair = parse(text.encode(), "site.yml", HeadSettings).reservations["repair"]
    assert (repair.start, repair.end) == (datetime(2030, 6, 1).timestamp(), 1906696800)
