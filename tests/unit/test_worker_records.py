import pytest

from roost.store.damage import Unusable
from roost.worker.records import surviving


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "attempts").mkdir()
    (tmp_path / "attempts/1.0.1").write_bytes(b'order {"atte\0\0\n')
    return tmp_path / "attempts"


def test_a_damaged_record_is_set_aside_and_reported(folder, caplog):
    assert not list(surviving(str(folder), lambda *_: True))
    assert folder.with_name("damaged-1.0.1").read_bytes() == b'order {"atte\0\0\n'
    assert "1.0.1 is damaged" in caplog.text


def test_a_newer_record_is_refused_before_any_is_touched(folder):
    (folder / "2.0.1").write_text("format 2\n")
    with pytest.raises(Unusable, match="has format 2"):
        list(surviving(str(folder), lambda *_: True))
    assert len(list(folder.iterdir())) == 2
