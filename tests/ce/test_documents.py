import json
from xml.etree import ElementTree

import pytest

from roost.dialects.arc import documents
from roost.model.errors import RoostError


def test_a_user_s_text_stays_text_in_both_formats():
    tree = {"name": ['</name>&"', "a\xa0é", "\x1b\udcff"], "absent": None}
    expected = ['</name>&"', "a\xa0é", r"\x1b\udcff"]
    assert [child.text for child in ElementTree.fromstring(documents.to_xml("list", tree))] == expected
    assert json.loads(documents.to_json(tree)) == {"name": expected}


def test_json_names_one_job_or_a_limited_list():
    assert documents.job_ids(b'{"job": {"id": "a"}}', is_json=True) == ["a"]
    with pytest.raises(RoostError, match="expected"):
        documents.job_ids(b'["a"]', is_json=True)
    with pytest.raises(RoostError, match="limited to 10,000"):
        documents.job_ids(json.dumps({"job": [{"id": "a"}] * 10_001}).encode(), is_json=True)
