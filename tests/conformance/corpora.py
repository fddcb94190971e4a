"""Finds the recorded answers of other systems, here or in the folder that ROOST_CORPUS names."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("ROOST_CORPUS") or Path(__file__).parent / "corpus")


def cases(dialect, name):
    """One parameter for each case of every DIALECT/NAME.jsonl under the root."""
    if not ROOT.is_dir():
        raise pytest.UsageError(f"ROOST_CORPUS names {ROOT}, which is not a folder")
    found = []
    for path in sorted(ROOT.resolve().rglob(f"{name}*.jsonl")):
        if dialect not in path.parts:
            continue
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            if line.strip():
                case = json.loads(line)
                found.append(pytest.param(case, id=f"{case.get('id') or case['topic']}-{number}"))
    return found
