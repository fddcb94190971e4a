"""docs/security.md, its tests and the edits of `make guards` keep up with each other and with the code."""

import ast
import re

from tests.guards.lines import CHECKOUT, edited, edits, lines


def test_every_line_has_a_test_and_edits():
    found = lines()
    assert sorted(line.test for line in found) == sorted(edits())
    assert len(found) == len(
        re.findall(r"(?m)^\|.*\(\.\./tests/", (CHECKOUT / "docs/security.md").read_text())
    )
    for line in found:
        assert f"def {line.test}(" in (CHECKOUT / line.file).read_text(), line


def test_every_edit_still_applies():
    for test, changes in edits().items():
        texts = edited(CHECKOUT, changes)
        assert texts, test
        for path, text in texts.items():
            if path.suffix == ".py":
                ast.parse(text)
