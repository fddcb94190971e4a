"""What one user may do to a site, each for as long as another user's jobs are timed beside it."""

import os
import select
import time
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import count

from msgspec import Raw
from tests.limits.ways import costly

from roost.model.control import Command
from roost.model.files import Files
from roost.model.job import JobId
from roost.model.query import Projection, Selection
from roost.model.spec import Chunk, JobArray, JobSpec
from roost.wire import calls, frames

#: A flood ends after so many requests, or so many seconds.
_REQUESTS, _SECONDS = 100_000, 20
_SAMPLES, _SAMPLING_SECONDS = 10, 3
#: Just within an evaluation's steps, and a search that uses all its time.
_COSTLY = f"{costly(15)} > 0"
_BACKTRACKING = f'isError(regexp("^(a|aa)+$", "{"a" * 100}b"))'


def job(**fields):
    return JobSpec(
        **{"executable": "/bin/true", "folder": "/", "chunks": (Chunk(memory=1 << 26, disk=1 << 26),)}
        | fields
    )


def call(request):
    return frames.frame(frames.encode(calls.Call(Raw(frames.encode(request)))))


@contextmanager
def in_background(work):
    """In a process of its own, so that it does not slow the one that takes the times."""
    if not (pid := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    try:
        yield pid
    finally:
        os.kill(pid, 9)
        os.waitpid(pid, 0)


def flood(connections, request):
    """Each connection asks again as soon as it has its answer. `request` gets a number."""

    def load(rig):
        def work():
            channels = {(one := rig.connect()).fileno(): frames.Channel(one) for _ in range(connections)}
            poll, numbers, end = select.poll(), count(), time.monotonic() + _SECONDS
            for descriptor, channel in channels.items():
                poll.register(descriptor, select.POLLIN)
                channel.socket.sendall(call(request(next(numbers))))
            while time.monotonic() < end:
                for descriptor, _ in poll.poll(100):
                    channels[descriptor].receive()
                    if (number := next(numbers)) > _REQUESTS:
                        return
                    channels[descriptor].socket.sendall(call(request(number)))

        return in_background(work)

    return load


def submissions(connections, **fields):
    """`NUMBER` in an expression makes each job's different."""

    def request(number):
        own = {
            name: value.replace("NUMBER", str(number)) if isinstance(value, str) else value
            for name, value in fields.items()
        }
        return calls.Submit([JobArray(job(**own))], "")

    return flood(connections, request)


def once(make):
    """The times are taken until it has its answer."""

    @contextmanager
    def load(rig):
        request = call(make(rig))

        def work():
            (connection := rig.connect()).sendall(request)
            frames.Channel(connection).receive()

        with in_background(work) as pid:
            yield lambda: not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    return load


def queued(text, load=None):
    """That submit file is queued first."""

    @contextmanager
    def both(rig):
        assert not (refusal := rig.submit_file(text).answer), refusal
        with load(rig) if load else nullcontext() as goes_on:
            yield goes_on

    return both


def listing(constraint=""):
    query = calls.QueryJobs(Selection(constraint=constraint), Projection(("ProcId", "Args")))
    return lambda _: query


def held_open(number, connect, sent=b""):
    @contextmanager
    def load(rig):
        with ExitStack() as stack:
            for _ in range(number):
                with suppress(ConnectionError):
                    stack.enter_context(connect(rig)).sendall(sent)
            yield

    return load


def churn(rig):
    def work():
        end = time.monotonic() + _SECONDS
        for _ in range(_REQUESTS):
            rig.connect().close()
            if time.monotonic() > end:
                return

    return in_background(work)


@contextmanager
def many_chunks(rig):
    """It needs all the worker's CPUs, of which a running job has one."""
    rig.pool.submit("sleep 600", "--memory=64MB", "--walltime=1h", user=rig.user)
    chunks = tuple(Chunk(memory=(1 << 20) + 1024 * n, disk=1 << 20) for n in range(1000))
    with rig.client(rig.user) as client:
        client.submit([JobArray(job(chunks=chunks))])
    yield


def _all_of_the_users(verb):
    return once(lambda rig: calls.ControlJobs(Command(verb), [Selection(owners=(rig.user.pw_name,))]))


_MANY = "hold = true\narguments = $(Process)\nqueue 100000"
_SEPARATE = "priority = $(Process)\ndeferral_time = 4000000000\nqueue 100000"
_VOLATILE = "+N = $(Process)\nrequirements = N < 0 || CurrentTime < 0\nqueue 100000"

LOADS = {
    "nothing": lambda _: nullcontext(),
    "submissions on 500 connections": submissions(500, hold=True),
    "listings of 100,000 jobs on 200 connections": queued(_MANY, flood(200, listing())),
    "connections opened and closed": churn,
    "costly requirements, each different": submissions(20, requirements=f"{_COSTLY} && Cpus < -NUMBER"),
    "costly ranks, each different": submissions(
        20, requirements="Cpus < 0 || CurrentTime < 0", rank=f"{_COSTLY} + NUMBER"
    ),
    "a costly regular expression in requirements": submissions(
        20, requirements=f"{_BACKTRACKING} && Cpus < -NUMBER"
    ),
    "costly constraints on 50 connections": queued(_MANY, flood(50, listing(f"ProcId >= 0 && !({_COSTLY})"))),
    "a costly periodic policy of 100,000 jobs": queued(
        f"periodic_remove = ProcId >= 0 && {costly(10)} < 0\n{_MANY}"
    ),
    "900 half frames of 200MB": held_open(
        900, lambda rig: rig.connect(), (200 << 20).to_bytes(4) + b"x" * 1000
    ),
    "300 answers never read": queued(_MANY, held_open(300, lambda rig: rig.connect(), call(listing()(0)))),
    **{
        f"3,000 stalled handshakes at the {door}": held_open(
            3000, lambda rig, door=door: rig.dial(door), b"\x16\x03\x01\x02\x00\x01"
        )
        for door in ("head", "agent")
    },
    "100,000 requirements that read the time": queued(_VOLATILE),
    "a waiting job of 1,000 chunks": many_chunks,
    "one submission of 100,000 separate jobs": once(
        lambda _: calls.Submit([JobArray(job(hold=True, arguments=(str(n),))) for n in range(100_000)], "")
    ),
    "holding 100,000 separate jobs": queued(_SEPARATE, _all_of_the_users("hold")),
    "cancelling 100,000 separate jobs": queued(_SEPARATE, _all_of_the_users("cancel")),
    "cancelling 100,000 jobs whose requirements differ": queued(_VOLATILE, _all_of_the_users("cancel")),
}


def times_beside(rig, load):
    """Seconds from submission to end, of each of the other user's jobs. Each has its output brought back."""
    times = []
    spec = job(folder=str(rig.pool.cwd), walltime=60, files=Files(stdout="bystander.out"))
    with rig.client(rig.other) as client, load(rig) as goes_on:
        end = time.monotonic() + _SAMPLING_SECONDS
        while len(times) < _SAMPLES or time.monotonic() < end or (callable(goes_on) and goes_on()):
            began = time.monotonic()
            waited = client.wait(
                JobId(client.submit([JobArray(spec)]).id), until_held=True, deadline=began + 60
            )
            times.append(time.monotonic() - began)
            assert not waited.failures, waited
    with rig.client(rig.user) as client:
        client.control_all(Command("cancel"), [Selection(owners=(rig.user.pw_name,))])
    return times
