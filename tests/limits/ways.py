"""Ways to go past a limit. Each takes the rig, prepares its input, and returns the attempt."""

import os
import select
import subprocess
from contextlib import ExitStack, closing

import pytest
from msgspec import msgpack
from tests.ce.grid import BASE
from tests.limits.rig import SECONDS, timed
from tests.support.waiting import until

from roost.model.errors import RoostError
from roost.model.spec import JobArray, JobSpec
from roost.model.units import MIB
from roost.wire import calls, frames


def words(count, form="n{}", between=","):
    return between.join(map(form.format, range(count)))


def doubled(name, times, start="x"):
    """Submit commands after which the macro has 2**times copies of `start`."""
    lines = "".join(f"{name}{n + 1} = $({name}{n})$({name}{n})\n" for n in range(times))
    return f"{name}0 = {start}\n{lines}{name} = $({name}{times})\n"


def costly(times, start="1", step="@ + @"):
    """An expression of about 4 * 2**times steps."""
    steps = "; ".join(f"a{n + 1} = {step.replace('@', f'a{n}')}" for n in range(times))
    return f"[a0 = {start}; {steps}].a{times}"


def submit(text):
    return lambda rig: rig.submit_file(text() if callable(text) else text)


def run(*command):
    return lambda rig: rig.command(*command)


def edit(value):
    """The head evaluates a request's new value, and says why it cannot."""
    return lambda rig: rig.command("condor_qedit", rig.held, "RequestCpus", value)


def require(value):
    return submit(f"requirements = {value}\nqueue")


def sparse(rig, name, size):
    with open(rig.pool.cwd / name, "wb") as file:
        file.truncate(size)
    return name


def reason(connection):
    return msgpack.decode(frames.Channel(connection).receive()).get("reason", "")


def frame_of(size, connect):
    def attempt(rig):
        with connect(rig) as connection:
            connection.sendall(size.to_bytes(frames.HEADER))
            return timed(lambda: msgpack.decode(connection.recv(4096)[frames.HEADER :])["reason"])

    return attempt


def many_commands(rig):
    with ExitStack() as stack:
        for _ in range(10_000):
            stack.enter_context(rig.connect())
        return rig.command("roost", "jobs")


def strangers(door):
    """The refusal is that the oldest are closed, and is named in the daemon's log."""

    def attempt(rig):
        with ExitStack() as stack:
            first = stack.enter_context(rig.dial(door))
            for _ in range(10_000):
                stack.enter_context(rig.dial(door))

            def refusal():
                poll = select.poll()
                poll.register(first, select.POLLIN)
                assert poll.poll(1000 * SECONDS)
                return rig.logged(door, "closing the oldest")

            return timed(refusal)

    return attempt


def answer(reply):
    return reply.text if reply.status >= 400 or b'"status-code":"4' in reply.body.replace(b" ", b"") else ""


def to_ce(method, path, body=None, headers=()):
    def attempt(rig):
        data = body() if callable(body) else body
        where = path(rig) if callable(path) else path
        return timed(
            lambda: answer(
                rig.alice.request(method, where, data, {"Accept": "application/json", **dict(headers)})
            )
        )

    return attempt


def in_session(name):
    return lambda rig: f"jobs/{rig.alice.submit(inputs=['in'])}/session/{name}"


def to_portal(method, path, body=None, headers=()):
    return lambda rig: timed(lambda: answer(rig.api.request(method, path, body, headers)))


def crowd(count, connect, path, *, unfinished):
    """So many connections, each with a request that is answered, or whose body never comes."""

    def get(connection, headers):
        connection.request("GET", path, None, headers)
        return connection.getresponse()

    def is_served(rig):
        with ExitStack() as stack:
            return get(*connect(rig, stack)).status == 200

    def attempt(rig):
        with ExitStack() as stack:
            for _ in range(count):
                connection, headers = connect(rig, stack)
                if unfinished:
                    connection.request("POST", path, None, headers | {"Content-Length": "10"})
                    continue
                if (reply := get(connection, headers)).status != 200:
                    break
                reply.read()
            connection, headers = connect(rig, stack)
            refused = timed(lambda: get(connection, headers).read().decode())
        until(lambda: is_served(rig), "the crowd's requests to end")
        return refused

    return attempt


def ce_connection(rig, stack):
    return stack.enter_context(rig.alice.connect()), {}


def portal_connection(rig, stack):
    return stack.enter_context(closing(rig.api.connect())), rig.api.headers


def until_refused(most, make):
    """`make(rig, stack)` gives a request, which is repeated until it returns a refusal."""

    def attempt(rig):
        with ExitStack() as stack:
            request = make(rig, stack)
            for _ in range(most):
                if (last := timed(request)).answer:
                    break
            return last

    return attempt


def new_token(rig, _):
    return lambda: rig.pool.roost("token", "create", user=rig.other, check=False).stderr


def new_delegation(rig, stack):
    """Not alice's, who has further use for hers."""
    connection = stack.enter_context(rig.grid_user("user bob").connect())

    def request():
        connection.request("POST", f"{BASE}/delegations?action=new")
        return (reply := connection.getresponse()).read().decode() * (reply.status != 201)

    return request


def includes(count):
    return lambda rig: rig.submit_file(f"include : {rig.file('empty.inc', '')}\n" * count + "queue")


def chain(depth, name, line, start):
    def attempt(rig):
        for n in range(depth):
            rig.file(name.format(n), line.format(n + 1))
        rig.file(name.format(depth), "")
        return start(rig, line.format(0))

    return attempt


def spliced_nodes(rig):
    rig.file("leaf.dag", words(1000, "JOB n{} node.sub", "\n"))
    rig.file("branch.dag", words(100, "SPLICE s{} leaf.dag", "\n"))
    return rig.dag(words(100, "SPLICE s{} branch.dag", "\n"))


def spliced_links(rig):
    names = words(100, between=" "), words(100, "m{}", " ")
    jobs = words(100, "JOB n{0} node.sub\nJOB m{0} node.sub", "\n")
    rig.file("leaf.dag", f"{jobs}\n" + "PARENT {} CHILD {}\n".format(*names) * 500)
    return rig.dag(words(1000, "SPLICE s{} leaf.dag", "\n"))


def many_includes(rig):
    rig.file("leaf.dag", f"INCLUDE {rig.file('empty.dag', '')}\n" * 1000)
    return rig.dag("JOB a node.sub\n" + "INCLUDE leaf.dag\n" * 1000)


def jdl(attributes):
    return lambda rig: rig.jdl(
        f'[Executable = "/bin/true"; {attributes() if callable(attributes) else attributes}]'
    )


def jdl_dag(nodes, dependencies):
    listed = words(nodes, 'n{} = [description = [Executable = "x"]]', ";")
    return f'[Type = "dag"; Nodes = [{listed}]; Dependencies = {dependencies}]'


def sandbox(make):
    def attempt(rig):
        text = f'[Executable = "/bin/true"; InputSandbox = {{"{make(rig)}"}}]'
        return rig.glite("wms-job-submit", "-a", rig.file("job.jdl", text))

    return attempt


def many_grid_jobs(rig):
    text = '[JobType = "Parametric"; Executable = "/bin/true"; Arguments = "_PARAM_"; Parameters = 500000]'
    return rig.glite("wms-job-submit", "-a", rig.file("job.jdl", text))


def rate_at_agent(rig, stack):
    connection = stack.enter_context(rig.connect())
    return lambda: frames.Channel(connection).send(calls.AskHost()) or reason(connection)


def rate_at(connect, path):
    def make(rig, stack):
        connection, headers = connect(rig, stack)

        def request():
            connection.request("GET", path, None, headers)
            return (reply := connection.getresponse()).read().decode() * (reply.status == 429)

        return request

    return make


def endless(*command):
    def attempt(rig):
        (fifo := rig.pool.cwd / "fifo").unlink(missing_ok=True)
        os.mkfifo(fifo)
        with subprocess.Popen(["sh", "-c", 'exec yes >"$0"', fifo], stderr=subprocess.DEVNULL) as writer:
            try:
                return rig.command(*command, fifo)
            finally:
                writer.kill()

    return attempt


def evaluated(expression):
    """In a submit file, where an evaluation has all its steps."""
    return submit(f"x = {expression}\narguments = $INT(x)\nqueue")


def inherited_lists(rig):
    nodes = ",".join(['[Executable = "x"]'] * 10_000)
    files = words(2000, '"gsiftp://127.0.0.1/f{}"')
    return rig.jdl(f'[Type = "collection"; InputSandbox = {{{files}}}; Nodes = {{{nodes}}}]')


def huge_job(rig):
    def refusal():
        with pytest.raises(RoostError) as caught:
            client.submit([JobArray(JobSpec("/", "/bin/true", environment={"X": "x" * 80 * MIB}))])
        return str(caught.value)

    with rig.client(rig.user) as client:
        return timed(refusal)


def pool_with(settings):
    return lambda rig: rig.command(
        "roost", "pool", "start", "--dir=never", "--config", rig.file("pool.yml", settings)
    )
