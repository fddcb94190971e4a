"""The CA's folder on the controller."""

import pytest
from ansible.errors import AnsibleActionFail
from plugins.plugin_utils.authority import Authority
from plugins.plugin_utils.wheels import COLLECTION

from roost.wire import pki


@pytest.fixture
def authority(tmp_path):
    made = Authority(str(tmp_path / "sites/one"))
    made.create("one")
    return made


def test_the_key_is_private(authority):
    assert authority.folder.stat().st_mode & 0o777 == 0o700
    assert (authority.folder / "ca.key").stat().st_mode & 0o777 == 0o600
    authority.check("head", {"head": authority.certificate})
    authority.folder.chmod(0o755)
    with pytest.raises(AnsibleActionFail, match="chmod 700"):
        authority.check("head", {"head": ""})


def test_a_site_keeps_to_one_ca(authority, tmp_path):
    other = Authority(str(tmp_path / "other"))
    with pytest.raises(AnsibleActionFail, match="head already trust"):
        other.check("head", {"head": authority.certificate})
    other.create("one")
    with pytest.raises(AnsibleActionFail, match="that w1 already trust"):
        authority.check("head", {"head": authority.certificate, "w1": other.certificate})


def test_no_ca_is_made_without_asking_the_head(tmp_path):
    with pytest.raises(AnsibleActionFail, match="did not reach head"):
        Authority(str(tmp_path / "ca")).check("head", {"w9": ""})


def test_the_folder_is_outside_the_collection():
    with pytest.raises(AnsibleActionFail, match="must be outside"):
        Authority(str(COLLECTION / "inventories/ca")).check("head", {"head": ""})


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(AnsibleActionFail, match="not empty"):
        Authority(str(tmp_path)).check("head", {"head": ""})


def test_a_certificate_is_kept_until_what_it_says_changes(authority):
    public = pki.public_key(pki.new_key()).decode()
    first = authority.certify("", public, "w1", ["worker"], [])
    assert authority.certify(first, public, "w1", ["worker"], []) == first
    assert authority.certify(first, public, "w1", ["worker", "agent"], []) != first
