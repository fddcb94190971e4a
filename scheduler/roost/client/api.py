"""Submit, control and look at jobs. Failures are RoostError. A client is for one thread at a time."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Self, TypeVar

from msgspec import Raw
from msgspec.structs import replace

from roost.client.connection import Connection, encode, find_socket
from roost.config.places import SITE_VARIABLE
from roost.model import limits
from roost.model.control import Command
from roost.model.edit import Edit
from roost.model.errors import RoostError, Unreachable
from roost.model.job import Action, JobId, JobView, Share
from roost.model.node import NodeView, Reservation, Scope
from roost.model.query import Row, Selection
from roost.model.spec import Dependency, JobArray
from roost.wire import calls

T = TypeVar("T")


class Client:
    def __init__(
        self,
        socket: str | None = None,
        *,
        site: str = "",
        on_behalf: str = "",
        identities: tuple[str, ...] = (),
    ) -> None:
        """`site` names this site or one in `roost_sites`. Without that or a socket, ROOST_SITE may name it.

        `on_behalf` names an account that the agent's configuration lets the caller act for.
        `identities` are then what the caller has verified of the grid user behind that account.
        """
        self.connection = Connection(socket or find_socket())
        self._on_behalf, self._identities = on_behalf, identities
        if site := site or ("" if socket else os.environ.get(SITE_VARIABLE, "")):
            self._turn_to(site)

    def _turn_to(self, name: str) -> None:
        from roost.client.sites import find

        with self:
            site = find(self.host, name)
        if site != self.host.site:
            self.connection = Connection(self.host.sockets[site])
            try:
                self.host = self.connection.ask(calls.AskHost(), calls.Host)
            except Unreachable:
                raise Unreachable(
                    f"cannot reach the site {site}: its agent is not running at {self.connection.path}"
                ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    @cached_property
    def host(self) -> calls.Host:
        return self.connection.ask(calls.AskHost(), calls.Host)

    def submit(
        self,
        arrays: list[JobArray],
        *,
        token: str = "",
        id: int = 0,
        trial: bool = False,
        patient: bool = False,
    ) -> calls.Submitted:
        """The jobs are on the head's disk when this returns. Repeating a recent token repeats only the answer."""
        from roost.transfer.routing import route

        request = calls.Submit(route(arrays, self.host.sharing), token or os.urandom(12).hex(), id, trial)
        if len(encoded := encode(request)) > limits.JOB_BYTES:
            # The head checks every job, but only once it has been sent them.
            limits.check_job_size(len(encode(arrays[0].spec)))
        return self._ask(encoded, calls.Submitted, patient)

    def reserve_id(self) -> int:
        """For `submit`. It lapses when the head restarts."""
        return self.call(calls.ReserveId(), calls.Submitted).id

    def control(self, action: Action, job: JobId) -> int:
        """Returns how many jobs that changed."""
        return self.call(calls.Control(action, job, os.urandom(8).hex()), calls.Controlled).changed

    def control_all(
        self, command: Command, selections: list[Selection], *, patient: bool = False
    ) -> calls.Tallies:
        return self.call(
            calls.ControlJobs(command, selections, os.urandom(8).hex()), calls.Tallies, patient=patient
        )

    def set_attributes(self, selection: Selection, assignments: list[tuple[str, str]]) -> calls.Edited:
        return self.call(calls.SetAttributes(selection, assignments, os.urandom(6).hex()), calls.Edited)

    def depend(self, submission: int, after: tuple[Dependency, ...]) -> None:
        self.call(calls.Depend(submission, after), calls.Done)

    def await_logs(self) -> None:
        """Until all that has happened to the caller's jobs so far is in their logs on this host."""
        self.call(calls.AwaitLogged(), calls.Done)

    def edit(self, edit: Edit, job: JobId | None = None, constraint: str = "") -> calls.Edited:
        """Change the jobs under an id, or those that meet a constraint, or both. Each is changed or refused."""
        return self.call(calls.EditJobs(edit, job, constraint), calls.Edited)

    def wait(self, job: JobId, *, until_held: bool = False, deadline: float | None = None) -> calls.Waited:
        """Until every job under the id has finished, through any restart of the head."""
        return self.call(calls.Wait(job, until_held), calls.Waited, patient=True, deadline=deadline)

    def tether(self, job: JobId | None, *others: JobId) -> None:
        """Have the jobs cancelled if this client closes or dies. None undoes that."""
        self.connection.preamble = calls.Tether(job, others)
        self.connection.ask(self.connection.preamble, calls.Done)

    def jobs(self, job: JobId | None = None, *, everyone: bool = False) -> Iterator[JobView]:
        """With an id, its jobs in any state. Without, the unfinished ones."""
        cursor = None
        while True:
            page = self.call(calls.ListJobs(job, everyone, cursor), calls.JobPage)
            yield from page.views
            if not (cursor := page.cursor):
                return

    def history(self, most: int, *, everyone: bool = False) -> Iterator[JobView]:
        """Latest first."""
        cursor = None
        while most > 0:
            page = self.call(calls.ListHistory(everyone, cursor, most), calls.JobPage)
            yield from page.views
            most -= len(page.views)
            if not (cursor := page.cursor):
                return

    def query(self, request: calls.QueryJobs) -> Iterator[list[Row]]:
        """Pages of the chosen attributes of the chosen jobs: unfinished ones, or for a QueryHistory finished ones."""
        if max(len(request.projection.columns), len(request.projection.attributes)) > limits.COLUMNS:
            raise RoostError(f"a listing is limited to {limits.COLUMNS:,} expressions or attributes")
        while True:
            page = self.call(request, calls.Rows)
            yield page.rows
            if not page.cursor:
                return
            most = request.most and request.most - sum(row.stop - row.first for row in page.rows)
            request = replace(request, most=most, cursor=page.cursor)

    def totals(self) -> calls.Totals:
        return self.call(calls.AskTotals(), calls.Totals)

    def describe(self, job: JobId) -> calls.Description:
        return self.call(calls.Describe(job), calls.Description)

    def nodes(self) -> list[NodeView]:
        return self.call(calls.ListNodes(), calls.Nodes).nodes

    def status(self) -> calls.Status:
        return self.call(calls.AskStatus(), calls.Status)

    def pause(
        self,
        scope: Scope,
        reason: str = "",
        grace: int | None = None,
        *,
        kill: bool = False,
        until_empty: bool = False,
    ) -> None:
        """For operators. `grace` is the seconds after which a node's running jobs are queued again."""
        self.call(calls.SetPause(scope, reason, grace, kill=kill, until_empty=until_empty), calls.Done)

    def wake(self, nodes: list[str], seconds: int) -> None:
        """For operators: start elastic workers, and keep them on for that long."""
        self.call(calls.Wake(nodes, seconds), calls.Done)

    def resume(self, scope: Scope) -> None:
        self.call(calls.SetPause(scope, lift=True), calls.Done)

    def shares(self) -> list[Share]:
        return self.call(calls.AskShares(), calls.Shares).shares

    def reservations(self) -> dict[str, Reservation]:
        return self.call(calls.ListReservations(), calls.Reservations).reservations

    def reserve(self, name: str, reservation: Reservation | None, *, force: bool = False) -> None:
        """For operators. None removes it. Only with `force` may it cut running jobs short."""
        self.call(calls.SetReservation(name, reservation, force), calls.Done)

    def call(
        self, request: calls.Message, reply: type[T], *, patient: bool = False, deadline: float | None = None
    ) -> T:
        """Any request for the head."""
        return self._ask(encode(request), reply, patient, deadline)

    def _ask(self, encoded: bytes, reply: type[T], patient: bool, deadline: float | None = None) -> T:
        call = calls.Call(Raw(encoded), self._on_behalf, patient, self._identities)
        return self.connection.ask(call, reply, deadline=deadline)
