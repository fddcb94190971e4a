import re

import pytest

from roost.config.parse import convert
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
