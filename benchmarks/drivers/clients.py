"""Each way to give a system jobs. A job is a script of the work folder, with a number as its argument."""

import os
import re
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.drivers.shell import call, until

SUBMITTERS = 8


class Client(ABC):
    @abstractmethod
    def submit(self, number: int, script: str = "job.sh", cpus: int = 1) -> str:
        """One job. Returns its id."""

    @abstractmethod
    def array(self, count: int) -> None:
        """Of job.sh, numbered from 0."""

    @abstractmethod
    def drain(self) -> None:
        """Until the queue is empty."""

    def run(self, number: int) -> None:
        """Until the job has ended."""
        self.submit(number)
        self.drain()

    def separately(self, count: int, script: str = "job.sh", cpus: int = 1) -> list[str]:
        """Numbered from 0, each under an id of its own."""
        with ThreadPoolExecutor(SUBMITTERS) as threads:
            return list(threads.map(partial(self.submit, script=script, cpus=cpus), range(count)))


class Commands(Client):
    """Each submission is a process."""

    SUBMIT: str
    ARRAY: str
    LIST: str
    RUN: str

    def submit(self, number: int, script: str = "job.sh", cpus: int = 1) -> str:
        return re.split(r"\D", call(self.SUBMIT.format(number=number, script=script, cpus=cpus)))[0]

    def array(self, count: int) -> None:
        call(self.ARRAY.format(count=count, last=count - 1))

    def drain(self) -> None:
        until(lambda: not re.search(r"(?m)^\d", call(self.LIST)), "the queue to empty")

    def run(self, number: int) -> None:
        call(self.RUN.format(number=number))


class RoostCommands(Commands):
    SUBMIT = "roost submit each.sub script={script} n={number} cpus={cpus}"
    ARRAY = "roost submit numbered.sub count={count}"
    LIST = "roost jobs"
    RUN = "roost run -- ./job.sh {number}"


class Qsub(RoostCommands):
    SUBMIT = "qsub -v NUMBER={number} -l ncpus={cpus} -j oe -o /dev/null {script}"


class Condor(Commands):
    SUBMIT = "condor_submit -terse script={script} n={number} cpus={cpus} each.sub"
    ARRAY = "condor_submit count={count} numbered.sub"
    LIST = "condor_q -af ClusterId"

    def separately(self, count: int, script: str = "job.sh", cpus: int = 1) -> list[str]:
        """With one command: HTCondor starts a new cluster whenever the executable's name changes."""
        jobs = (f"executable = {'./' * (n % 2)}{script}\narguments = {n}\nqueue\n" for n in range(count))
        Path("separate.sub").write_text(f"request_cpus = {cpus}\n{''.join(jobs)}")
        return re.findall(r"(?m)^\d+", call("condor_submit -terse separate.sub"))


class Slurm(Commands):
    SUBMIT = "sbatch --parsable --output=/dev/null --cpus-per-task={cpus} {script} {number}"
    ARRAY = "sbatch --output=/dev/null --array=0-{last} job.sh"
    LIST = "squeue --noheader --format=%A"
    RUN = "srun ./job.sh {number}"


class RoostApi(RoostCommands):
    def __init__(self) -> None:
        import roost

        self._site = roost.connect()

    def submit(self, number: int, script: str = "job.sh", cpus: int = 1) -> str:
        command = [f"./{script}", str(number)]
        return str(self._site.submit(command, cpus=cpus, output=os.devnull, error=os.devnull).id)

    def run(self, number: int) -> None:
        self._site.job(self.submit(number)).wait().check()


class HyperQueue(Client):
    """With a server and a worker of its own, which end with this process."""

    def __init__(self, slots: int) -> None:
        os.environ["TQDM_DISABLE"] = "1"
        api = import_module(
            "hyperqueue"
        )  # Only `make bench` installs it, so the type checker cannot know it.
        self._cluster = api.LocalCluster(os.path.abspath("hq"), api.cluster.WorkerConfig(slots))
        self._client, self._new_job = self._cluster.client(), api.Job
        self._unfinished: list[Any] = []

    def submit(self, number: int, script: str = "job.sh", cpus: int = 1) -> str:
        return self._submit(script, range(number, number + 1))

    def array(self, count: int) -> None:
        self._submit("job.sh", range(count))

    def separately(self, count: int, script: str = "job.sh", cpus: int = 1) -> list[str]:
        """Its client is for one thread."""
        return [self.submit(number, script) for number in range(count)]

    def drain(self) -> None:
        if self._unfinished:
            self._client.wait_for_jobs(self._unfinished)
        self._unfinished = []

    def _submit(self, script: str, numbers: range) -> str:
        job = self._new_job()
        for number in numbers:
            job.program([f"./{script}", str(number)], stdout=None, stderr=None)
        self._unfinished.append(self._client.submit(job))
        return str(self._unfinished[-1].id)
