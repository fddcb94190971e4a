"""What a daemon finds in its records of attempts."""

import os

from roost.isolation import record
from roost.isolation.record import Record
from roost.worker.records import surviving


def test_a_request_is_obeyed_once_even_by_a_later_process(tmp_path):
    path = f"{tmp_path}/1.0.1"
    assert [Record(path).is_first_time(request) for request in (7, 7, 8, 0, 0)] == [
        True,
        False,
        True,
        True,
        True,
    ]


def test_what_a_reboot_has_left_of_a_lost_record_is_removed(tmp_path):
    os.mkfifo(tmp_path / "12.0.1.alive")
    assert record.names(tmp_path) == ["12.0.1"]
    assert not list(surviving(str(tmp_path), lambda stored, _: os.path.exists(stored.lifeline)))
    assert not list(tmp_path.iterdir())
