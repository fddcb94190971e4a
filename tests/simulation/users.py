"""People at work, through the real client. What each is told goes to the oracle."""

import os
from contextlib import suppress
from itertools import count
from signal import SIGRTMIN

from msgspec.structs import replace
from tests.simulation import poison
from tests.simulation.edges import USERS
from tests.simulation.site import SUBMIT_HOSTS, WORKERS
from tests.simulation.world import Process, sleep

from roost.client.api import Client
from roost.model import template
from roost.model.control import Command
from roost.model.edit import Edit
from roost.model.errors import RoostError, Unreachable
from roost.model.files import Files
from roost.model.graph import Graph, Link, Node, Phase, Report
from roost.model.job import JobId
from roost.model.node import Scope
from roost.model.query import Selection
from roost.model.spec import Chunk, Dependency, ExitPolicy, JobArray, JobSpec, Periodic, Placement, Throttle
from roost.model.units import GIB
from roost.transfer.routing import route
from roost.wire import calls
from roost.wire.graphs import Conduct, News, SubmitGraph

#: No run lasts so long, so this comes true only if a jump of the clock is taken for time that has passed.
AN_AGE = 3000
_TOO_OLD = Periodic(cancel_if=f"time() - QDate > {AN_AGE} || time() - EnteredCurrentStatus > {AN_AGE}")
#: For a job that nothing else would end.
_SOON = Periodic(cancel_if="time() - QDate > 40")
_KINDS = ("single", "array") * 2 + ("separate", "after", "parallel", "held", "local", "timed", "poison")
#: A submission of more ranges is stored in parts.
PART = 2


class Users:
    def __init__(self, site, oracle):
        self._site, self._world, self._oracle, self._random = site, site.world, oracle, site.world.random
        self._tokens = (f"t{number}" for number in count())
        self._signals = count(SIGRTMIN)
        self._submitted = []
        #: The command that conducts each graph.
        self._conductors = {}

    def act(self):
        """Somebody starts a command."""
        actions = {self._submit: 10, self._graph: 1, self._control: 7, self._edit: 2, self._wait: 1}
        actions |= {self._signal: 3, self._drain: 1}
        (action,) = self._random.choices(list(actions), list(actions.values()))
        user = "root" if action == self._drain else self._random.choice(("ann", "bob"))
        self._run(user, action)

    def tidy(self):
        """An operator resumes every worker, and releases whatever is held or lost, and cancels what cannot end."""

        def tidy(client):
            for name in WORKERS:
                client.resume(Scope("node", name))
            client.control_all(Command("release"), [Selection()])
            for view in client.jobs(everyone=True):
                conductor = self._conductors.get(view.name)
                if view.name.startswith(poison.NAME) or (conductor and not conductor.is_alive):
                    client.control("cancel", JobId(view.jobs.submission))

        self._run("root", tidy)

    def _run(self, user, action):
        def main():
            with suppress(RoostError), Client("agent.sock") as client:
                action(client)

        if (host := self._world.hosts[self._random.choice(SUBMIT_HOSTS)]).is_up:
            Process(host, user, USERS[user]).start_blocking(main)

    def _ask(self, client, request, reply):
        """As a script that tries until it has an answer, and now and then once more."""
        repeats = self._random.random() < 0.3
        while True:
            try:
                answer = client.call(request, reply)
            except Unreachable:
                sleep(2)
                continue
            except RoostError as error:
                self._world.note(f"is refused: {error}")
                raise
            self._oracle.answered(request, answer)
            if not repeats:
                return answer
            repeats = False
            sleep(self._random.random())

    def _spec(self, client):
        pick, draw = self._random.choice, self._random.random
        folder = self._site.shared if draw() < 0.45 else f"{self._site.folder}/{client.host.name}/home"
        inputs = ()
        if draw() < 0.3:
            with open(f"{folder}/input", "w") as file:
                inputs = (os.path.basename(file.name),)
        return JobSpec(
            folder,
            "/bin/true",
            (str(pick([0.01, 1, 4, 15, 15, 30])), str(pick([0, 0, 0, 1, 2])), str(int(draw() < 0.2))),
            chunks=(Chunk(pick([1, 1, 2])),),
            walltime=pick([0, 0, 10, 100]),
            queue=pick(["normal", "normal", "spare", "urgent"]),
            on_exit=ExitPolicy(retries=pick([0, 1])),
            periodic=pick([None, None, _TOO_OLD]),
            stop_grace=3,
            rerunnable=draw() < 0.9,
            files=Files(stdout=f"out-{template.ID}.{template.INDEX}", inputs=inputs),
            log=pick(["", f"log-{template.ID}", f"log-{client.host.name}-{self._world.current.role}"]),
        )

    def _submit(self, client):
        spec, size, others, pick = self._spec(client), 1, [], self._random.choice
        match pick(_KINDS):
            case "separate":
                spec = replace(spec, throttle=pick([None, Throttle(running=2)]))
                others = [JobArray(replace(spec, priority=n % 2, hold=n == 2)) for n in range(2 * PART)]
            case "array":
                spec, size = replace(spec, throttle=pick([None, Throttle(running=2)])), pick([2, 5])
            case "after" if self._submitted:
                when = pick(["start", "success", "failure", "end"])
                spec = replace(spec, after=(Dependency(when, pick(self._submitted)),))
            case "parallel":
                spec = replace(spec, chunks=(Chunk(count=pick([2, 3])),), placement=Placement("scatter"))
            case "held":
                spec = replace(spec, hold=True)
            case "local":
                spec = replace(spec, local=True, queue="", files=replace(spec.files, inputs=()))
                spec = replace(spec, files=replace(spec.files, stdout=f"{spec.folder}/{spec.files.stdout}"))
            case "poison":
                spec, size = poison.poisoned(spec, self._random), pick([1, 3])
            case "timed":
                spec = replace(spec, requirements="time() < 0", periodic=_SOON)
        request = calls.Submit(
            route([JobArray(spec, size), *others], client.host.sharing), next(self._tokens)
        )
        self._submitted.append(self._ask(client, request, calls.Submitted).id)

    def _graph(self, client):
        """A diamond, with its conductor."""
        nodes = [Node(name, retries=1, post=name == "b") for name in "abcd"]
        graph = Graph(nodes, [Link((0,), (1, 2)), Link((1, 2), (3,))])
        self._conductors[name := f"graph{len(self._conductors)}"] = self._world.current
        request = SubmitGraph(JobSpec(self._site.shared, name), graph, next(self._tokens))
        number = self._ask(client, request, calls.Submitted).id
        cursor, reports = (0, 0), []
        while True:
            news = self._ask(client, Conduct(number, 0, reports, cursor, 60), News)
            if news.dismissed or news.state.code is not None:
                return
            cursor, reports = news.cursor, reports[news.taken :]
            for node in (node for node in news.nodes if node.due):
                arrays = [JobArray(self._spec(client))] if node.phase is Phase.READY else []
                reports.append(
                    Report(node.position, node.retry, node.phase, arrays=route(arrays, client.host.sharing))
                )

    def _some_job(self, client):
        """One of their own, or all of its submission. Those that run are the likelier."""
        own = [view.jobs for view in client.jobs()]
        if not own:
            raise RoostError("they have no jobs")
        (jobs,) = self._random.choices(own, [1 + 4 * jobs.on_node for jobs in own])
        return JobId(jobs.submission, self._random.choice([None, jobs.first]))

    def _command(self, client, command, job):
        self._ask(client, calls.ControlJobs(command, [Selection((job,))], next(self._tokens)), calls.Tallies)

    def _control(self, client):
        verb, job = (
            self._random.choice(["cancel", "hold", "release", "evict", "suspend"]),
            self._some_job(client),
        )
        self._command(client, Command(verb), job)
        if undo := {"hold": "release", "suspend": "continue"}.get(verb):
            sleep(self._random.choice([0, 1, 10]))
            self._command(client, Command(undo), job)

    def _signal(self, client):
        """Each request has a number of its own."""
        if (number := next(self._signals)) <= 64:
            self._command(client, Command("signal", signal=number), self._some_job(client))

    def _edit(self, client):
        edit = self._random.choice(
            [Edit(memory=GIB), Edit(walltime=200), Edit(priority=3), Edit(rank="Memory")]
        )
        self._ask(client, calls.EditJobs(edit, self._some_job(client)), calls.Edited)

    def _wait(self, client):
        job = self._some_job(client)
        self._oracle.answered(calls.Wait(job), client.wait(job))

    def _drain(self, client):
        scope = Scope("node", self._random.choice(list(WORKERS)))
        self._ask(client, calls.SetPause(scope, grace=self._random.choice([None, 0, 5])), calls.Done)
        sleep(self._random.uniform(1, 20))
        self._ask(client, calls.SetPause(scope, lift=True), calls.Done)
