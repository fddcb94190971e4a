"""One user cannot act as, or on, another; one host cannot act as another."""

import os
import ssl

import pytest
from tests.support.impostor import HELLO, Peer

from roost.model.errors import RoostError
from roost.model.job import AttemptId
from roost.model.node import Sharing
from roost.wire import messages, pki
from roost.wire.enrolment import Enrol


def test_a_job_runs_as_its_submitter_with_their_groups(pool, user1):
    assert (
        pool.sh("id -un; id -G", user=user1, env={"USER": "root"}).stdout
        == f"{user1.pw_name}\n{user1.pw_gid}\n"
    )


@pytest.mark.parametrize("command", ["cancel", "hold", "release", "logs"])
def test_another_user_cannot_control_or_read_a_job(pool, user1, user2, command):
    id = pool.submit("echo secret; sleep 600", user=user1)
    pool.says(id, "secret")
    done = pool.roost(command, id, user=user2, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"belongs to {user1.pw_name}" in done.stderr
    assert pool.job(id)["state"] == "running"


def test_another_user_sees_no_arguments_paths_or_environment(pool, user1, user2):
    id = pool.roost(
        "submit", "--hold", "--input=hush", "/bin/echo", "hush", user=user1, env={"K": "hush"}
    ).stdout.strip()
    pool.roost("release", id, user=user1)
    assert "hush" in pool.reach(id, "held")["reason"]
    assert pool.jobs(user=user2) == []
    for command in (["why", id], ["jobs", "--all"], ["jobs", "--json", id]):
        shown = pool.roost(*command, user=user2).stdout
        assert user1.pw_name in shown
        assert "hush" not in shown


def test_a_client_cannot_claim_another_account(pool, user1):
    from roost.client.api import Client

    with (
        Client(pool.socket, on_behalf=user1.pw_name) as client,
        pytest.raises(RoostError, match="may not act for"),
    ):
        client.nodes()


def test_an_operator_can_cancel(make_pool, user1, user2):
    pool = make_pool({"roost_operators": [user2.pw_name]})
    id = pool.submit("true", "--hold", user=user1)
    pool.roost("cancel", id, user=user2)
    assert pool.job(id)["reason"] == f"cancelled by {user2.pw_name}"


@pytest.mark.parametrize("where", ["private", "shared"])
def test_links_to_roots_files_do_no_harm(pool, user1, where, request):
    folder = request.getfixturevalue(where)
    target = folder / "roots"
    target.write_text("untouched")
    target.chmod(0o600)
    for commands in ("output = out\nlog = log", "input = in\noutput = copy"):
        text = f"executable = /bin/sh\narguments = \"-c 'cat; echo x'\"\n{commands}\nhold = true\nqueue\n"
        id = pool.submit_file(text, cwd=folder, user=user1)
        for name in {"out", "log", "in"} & set(commands.split()):  # Once submission can no longer object.
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(target)
        pool.roost("release", id)
        assert "Permission denied" in pool.reach(id, "held")["reason"]
    assert (target.read_text(), target.stat().st_uid, (folder / "copy").exists()) == ("untouched", 0, False)


def test_a_job_cannot_have_roots_file_sent_back(pool, user1, private):
    id = pool.submit("ln -s /etc/shadow leak", user=user1)
    assert "an output was left out: leak: Permission denied" in pool.finish(id)["reason"]
    assert not os.path.lexists(private / "leak")


@pytest.mark.parametrize("daemon", ["head", "agent"])
def test_a_certificate_from_another_ca_is_refused(pool, private, daemon):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        Peer(pool, private, own_ca=True).say(daemon, HELLO)
    assert pool.sh("echo fine").stdout == "fine\n"


def test_a_node_outside_the_inventory_is_refused(pool, private):
    with pytest.raises(RoostError, match="the inventory has no worker stranger"):
        Peer(pool, private, "stranger").say("head", HELLO)


def test_a_second_worker_of_the_same_name_is_refused_and_disturbs_no_job(pool, private):
    id = pool.submit("sleep 600")
    pool.reach(id, "running")
    with pytest.raises(RoostError, match="another worker is connected as"):
        Peer(pool, private).say("head", HELLO)
    assert (pool.job(id)["state"], pool.job(id)["attempts"]) == ("running", 1)


def test_a_worker_cannot_speak_as_an_agent(pool, private):
    with pytest.raises(RoostError, match="its certificate is for no agent"):
        Peer(pool, private).say("head", messages.AgentHello(Sharing()))


def test_an_agent_serves_a_worker_only_the_attempts_placed_there(pool, private):
    (private / "data").write_text("secret")
    id = pool.submit("sleep 600", "--input=data")
    pool.reach(id, "running")
    with pytest.raises(RoostError, match="not a current attempt on other"):
        Peer(pool, private, "other").say("agent", messages.Transfer(AttemptId(int(id), 0, 1), "in"))
    with pytest.raises(RoostError, match="not a current attempt"):
        Peer(pool, private).say("agent", messages.Transfer(AttemptId(int(id), 0, 2), "out"))


def test_the_heads_intermediate_speaks_for_no_ordinary_node(pool, private):
    (private / "data").write_text("secret")
    id = pool.submit("sleep 600", "--input=data")
    pool.reach(id, "running")
    peer = Peer(pool, private, kinds=("worker", "agent", "enrol"), enrolled=True)
    for daemon, message, refusal in (
        ("head", HELLO, "must not have enrolled"),
        ("head", messages.AgentHello(Sharing()), "is for no agent"),
        ("head", Enrol(pki.public_key(pki.new_key())), "has been used, or has expired"),
        ("agent", messages.Transfer(AttemptId(int(id), 0, 1), "in"), "must not have enrolled"),
    ):
        with pytest.raises(RoostError, match=refusal):
            peer.say(daemon, message)
