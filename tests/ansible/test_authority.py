"""The CA's folder on the controller."""

import pytest
from ansible.errors import AnsibleActionFail
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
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
    authority.check("head", {"head": authority.trusted})
    authority.folder.chmod(0o755)
    with pytest.raises(AnsibleActionFail, match="chmod 700"):
        authority.check("head", {"head": ""})


def test_a_site_keeps_to_one_ca(authority, tmp_path):
    other = Authority(str(tmp_path / "other"))
    with pytest.raises(AnsibleActionFail, match="head already trust"):
        other.check("head", {"head": authority.trusted})
    other.create("one")
    with pytest.raises(AnsibleActionFail, match="that w1 already trust"):
        authority.check("head", {"head": authority.trusted, "w1": other.trusted})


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


def test_a_passphrase_protects_the_key(authority):
    locked = Authority(str(authority.folder), "correct horse")
    [key] = locked.unlocked_keys()
    locked.lock(key)
    assert pki.is_locked(key.read_bytes())
    assert not locked.unlocked_keys()
    assert locked.certify("", pki.public_key(pki.new_key()).decode(), "w1", ["worker"], [])
    for passphrase, problem in (("", "is not set"), ("wrong", "does not open it")):
        with pytest.raises(AnsibleActionFail, match=problem):
            Authority(str(authority.folder), passphrase).check("head", {"head": ""})


def test_at_each_step_of_a_replacement_hosts_trust_those_a_step_apart(authority):
    public = pki.public_key(pki.new_key())
    stages, certificate = [], ""
    for step in (
        list,
        lambda: authority.make_successor("one"),
        authority.let_successor_sign,
        authority.retire,
    ):
        step()
        certificate = authority.certify(certificate, public.decode(), "w1", ["worker"], [])
        stages.append((certificate, authority.trusted))

    def trusts(one, other):
        cas = [
            ca.public_bytes(Encoding.PEM) for ca in x509.load_pem_x509_certificates(stages[one][1].encode())
        ]
        return any(pki.is_current(stages[other][0].encode(), ca, public, "w1", ["worker"]) for ca in cas)

    assert all(trusts(n, n + 1) and trusts(n + 1, n) for n in range(3))
    assert not trusts(3, 0)
    authority.check("head", {f"w{n}": trusted for n, (_, trusted) in enumerate(stages)})
    assert sorted(path.name for path in authority.folder.glob("[!.]*")) == ["ca.crt", "ca.key", "former.crt"]


def test_a_removed_host_stays_revoked_when_it_is_admitted_again(authority):
    register = authority.register
    register.note("wn/1", "aa")
    register.note("wn/1", "bb")
    register.note("wn2", "cc")
    register.remove("wn/1")
    assert (register.revoked(), register.hosts("removed")) == (["aa", "bb"], {"wn/1"})
    register.admit("wn/1")
    register.note("wn/1", "dd")
    assert (register.revoked(), register.hosts("removed")) == (["aa", "bb"], set())
