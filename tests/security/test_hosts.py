"""What a host cannot do with its own key, and a stranger without one."""

import asyncio
import os
import signal

import pytest
import yaml
from cryptography import x509
from tests.support.accounts import temporary_account
from tests.support.impostor import HELLO, Peer
from tests.support.waiting import until

from roost import service
from roost.config.daemons import AgentConfig
from roost.model.control import Command
from roost.model.errors import RoostError
from roost.model.files import Route
from roost.model.job import AttemptId, Caller, JobId
from roost.model.node import Endpoint, Scope
from roost.model.orders import Forget
from roost.model.outcome import Outcome
from roost.model.query import Projection, Selection
from roost.model.spec import JobArray, JobSpec
from roost.wire import calls, messages, tls

pytestmark = pytest.mark.slow

MEMBERS = {
    "worker2": {"kinds": ["worker"]},
    "login2": {"kinds": ["agent"]},
    # A CE is such a host too, whose users are its pool accounts.
    "desk": {"kinds": ["agent"], "users": ["its-user"]},
}
HELD = [JobArray(JobSpec("/", "/bin/true", hold=True))]


def reconfigure(site, **changes):
    path, log = site.folder / "config/head.yml", site.folder / "logs/head.log"
    config, reloads = yaml.safe_load(path.read_text()), log.read_text().count("reloaded")
    where = {"address": "127.0.0.1", "port": config["members"][config["name"]]["port"]}
    config["members"] |= {name: member | where for name, member in MEMBERS.items()}
    path.write_text(yaml.safe_dump(config | changes))
    os.kill(site.daemon("head"), signal.SIGHUP)
    until(lambda: log.read_text().count("reloaded") > reloads, "the head to reload")


@pytest.fixture
def host(site, private):
    """host(name) is that member of the site, with its key in the test's hands."""
    reconfigure(site)
    return lambda name: Peer(site, private, name, MEMBERS[name]["kinds"])


def caller(account):
    return Caller(account.pw_name, account.pw_uid)


def test_a_worker_cannot_end_a_job_of_another(site, host):
    id = site.submit("sleep 600")
    site.reach(id, "running")
    with host("worker2").joined(HELLO) as channel:
        channel.send([messages.Ended(AttemptId(int(id), 0, 1), Outcome("exited", 0))])
        Peer.hear(channel, Forget)
    assert site.job(id)["state"] == "running"


def test_a_revoked_certificate_is_refused(site, host):
    worker = host("worker2")
    serial = x509.load_pem_x509_certificate(worker.certificate).serial_number
    (revoked := site.folder / "config/revoked").write_text(f"{serial:x}\n")
    reconfigure(site, revoked=str(revoked))
    with pytest.raises(RoostError, match="revoked"):
        worker.say("head", HELLO)


def test_a_host_with_named_users_submits_for_no_other(host, user1):
    with pytest.raises(RoostError, match=f"does not let {user1.pw_name} use Roost from desk"):
        host("desk").ask(caller(user1), calls.Submit(HELD, "desk"), calls.Submitted)


def test_a_host_with_named_users_learns_and_changes_nothing_of_others_jobs(site, host, user1):
    id = JobId(
        int(site.submit_file("executable = /bin/echo\narguments = hush\nhold = true\nqueue", user=user1))
    )
    desk, victim = host("desk"), caller(user1)

    def cancel(guess):
        selection = Selection(
            (id,), constraint=guess and f'regexp("{guess}", strcat(Arguments ?: "", Args ?: ""))'
        )
        return desk.ask(victim, calls.ControlJobs(Command("cancel"), [selection]), calls.Tallies).tallies

    assert cancel("hush") == cancel("wrong")
    assert cancel("")[0].denied == 1
    assert (
        desk.ask(victim, calls.QueryJobs(Selection(), Projection(attributes=("*",))), calls.Rows).rows == []
    )
    with pytest.raises(RoostError, match="does not let"):
        desk.ask(victim, calls.Describe(id), calls.Description)


def test_root_on_a_submit_host_is_no_operator(host):
    with pytest.raises(RoostError, match="root is not an operator on login2"):
        host("login2").ask(Caller("root", 0), calls.SetPause(Scope("user", "someone-else")), calls.Done)


def test_a_submit_host_runs_no_job_as_a_system_account(site, host, user1):
    with temporary_account(f"roost-s{os.getpid()}", "--system") as system:
        request = calls.Submit([JobArray(JobSpec("/", "/bin/true", route=Route(in_place=True)))], "lie")
        try:
            id = host("login2").ask(Caller(system.pw_name, user1.pw_uid), request, calls.Submitted).id
            reason = site.settle(id)["reason"]
        except RoostError as error:  # The worker has told the head in time.
            reason = str(error)
        assert f"{system.pw_name} is a system account" in reason


def test_a_submit_host_is_not_told_of_another_hosts_attempt(site, host):
    id = site.submit("sleep 600")
    login = host("login2")
    question = messages.Authorise(AttemptId(int(id), 0, 1), site.reach(id, "running")["node"])
    with pytest.raises(RoostError, match="not a current attempt"):
        login.ask(None, question, messages.Authorised)


def test_a_node_cannot_answer_for_another(site):
    config = service.read_config(str(site.folder / "config/agent.yml"), AgentConfig)

    async def dial(name):
        context = tls.context(config.credentials, server=False)
        (await tls.dial(Endpoint(name, "127.0.0.1", config.port), "agent", context)).abort()

    asyncio.run(dial(config.name))
    with pytest.raises(RoostError, match="the certificate of another node"):
        asyncio.run(dial("login2"))


@pytest.mark.parametrize("daemon", ["head", "agent"])
@pytest.mark.parametrize("shown", [{"kinds": ()}, {"own_ca": True}], ids=["none", "foreign"])
def test_nothing_is_read_from_a_peer_without_the_sites_certificate(site, private, daemon, shown):
    with pytest.raises((OSError, RoostError)) as raised:
        Peer(site, private, **shown).say(daemon, HELLO)
    assert isinstance(raised.value, OSError), "the daemon has answered"
