"""Decides at submission, as the user, which files are used in place and which are transferred."""

import os
import pwd
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Literal

from msgspec.structs import replace

from roost.model import template
from roost.model.errors import RoostError
from roost.model.files import Files, Route
from roost.model.node import Sharing
from roost.model.spec import HOME, JobArray, JobSpec
from roost.transfer import ensembles, layout, preflight, urls

#: Programs here are installed on workers too, and would not work apart from their libraries.
INSTALLED = Sharing(("/bin", "/sbin", "/usr", "/opt", "/cvmfs", "/snap", "/nix"))

#: All of a job that its route and its checks depend on.
_DECIDING = (
    *(
        "folder",
        "executable",
        "script",
        "files",
        "log",
        "java",
        "container",
        "start_in",
        "local",
        "from_machine",
    ),
    *("hold", "after", "awaits", "follows", "not_before", "timetable"),
)
_deciding = attrgetter(*_DECIDING)

Moved = Literal["executable", "stdin", "stdout", "stderr", "proxy", "image"]


def route(arrays: list[JobArray], sharing: Sharing) -> list[JobArray]:
    """The arrays with their routes, divided where jobs differ in that. Refuses a job that could not start."""
    router = _Router(sharing)
    routed: list[JobArray] = []
    first = 0
    for array in arrays:
        routed += router.divide(router.with_members(array) if array.spec.ensemble else array, first)
        first += array.count
    return routed


def reroute(old: JobSpec, new: JobSpec, sharing: Sharing) -> Route:
    """For a job whose paths are edited. It goes by their names alone, so the head can call it."""
    return (
        Route(in_place=True) if new.local else _Rerouter(sharing, old).route(new, has_script=bool(new.script))
    )


class _Router:
    def __init__(self, sharing: Sharing) -> None:
        self._sharing = sharing
        self._real = Sharing(tuple(map(os.path.realpath, sharing.paths)))
        sandbox = os.environ.get("ROOST_SANDBOX")
        #: Within a job, the folders that are the job's own, which the agent cannot see.
        self._own = Sharing((os.path.dirname(sandbox), *layout.TEMPORARY.paths)) if sandbox else None
        self._real_folder = cache(os.path.realpath)
        self._shared = cache(self._shared_path)
        self._is_folder = cache(os.path.isdir)
        #: What decided a route that holds whatever a job's number, and that route.
        self._latest: tuple[object, Route] = None, Route()

    def with_members(self, array: JobArray) -> JobArray:
        """An ensemble runs in place only if all its members' streams are at hand."""
        spec = array.spec
        paths = [os.path.join(spec.folder, path) for path in ensembles.streams(spec) if not urls.is_url(path)]
        at_hand = len(paths) == len(ensembles.streams(spec)) and all(map(self._shared, paths))
        if at_hand and self._runs_in_place(spec):
            for member in spec.ensemble.members[1:] if spec.ensemble else ():
                stdin, stdout, stderr = member.streams
                files = Files(stdin, stdout or "", stderr or "")
                preflight.check(JobSpec(spec.folder, "", files=files), Route(in_place=True), self._is_folder)
            return array
        return replace(array, spec=ensembles.with_transfer(spec))

    def divide(self, array: JobArray, first: int) -> Iterator[JobArray]:
        spec = array.spec
        deciding = _deciding(spec)
        if deciding == self._latest[0]:
            yield replace(array, spec=replace(spec, route=self._latest[1]))
            return
        paths = JobSpec(**dict(zip(_DECIDING, deciding, strict=True)))
        if spec.from_machine:  # These are as little known as the submission's id.
            unknown = map(template.from_machine, range(len(spec.from_machine)))
            paths = template.fill(paths, dict.fromkeys(unknown, template.ID))

        def route_of(position: int) -> Route:
            row = array.rows[position] if array.rows else ()
            values = template.member_values(0, first + position, row, spec.labels)
            del values[template.ID]
            member = template.fill(paths, values)
            found = Route(in_place=True) if spec.local else self.route(member, has_script=bool(spec.script))
            if self._own and (self._own.covering(member.folder) or (found.moved and found.in_place)):
                raise RoostError("a job that submits another must keep that job's files in a shared folder")
            preflight.check(member, found, self._is_folder)
            return found

        if not array.rows or template.fill(paths, template.member_values(0, 0, array.rows[0])) == paths:
            preflight.check_numbered(paths, range(first, first + array.count))
            # Numbers do not change a route, so the first and last job speak for an array of any length.
            if array.count > 1:
                route_of(array.count - 1)
            found = route_of(0)
            if template.fill(paths, dict.fromkeys((template.INDEX, template.LABEL), "")) == paths:
                self._latest = deciding, found
            yield replace(array, spec=replace(spec, route=found))
            return
        for found, positions in groupby(range(array.count), route_of):
            rows = tuple(array.rows[position] for position in positions)
            yield JobArray(replace(spec, route=found), len(rows), rows)

    def route(self, spec: JobSpec, *, has_script: bool) -> Route:
        files = spec.files
        if spec.start_in:
            needs = {self._shared(spec.folder), self._shared_start(spec)}
            in_place = None not in needs and not files.inputs and not files.remote
        else:
            in_place = self._runs_in_place(spec)
            needs = {self._shared(spec.folder)} if in_place else set()
        moved: list[Moved] = ["proxy"] if files.proxy or files.token else []
        if "/" in spec.executable and not has_script:
            program = os.path.join(spec.folder, spec.executable)
            shared = self._shared(program)
            if self._sends_program(spec, program, in_place=in_place):
                moved.append("executable")
            elif not INSTALLED.covering(program) and (in_place or os.path.isabs(spec.executable)):
                needs.add(shared)
        if in_place:
            needs |= {self._shared(os.path.join(spec.folder, path)) for path in files.inputs}
        for name, path in _streams(files):
            is_at_hand = in_place and not urls.is_url(path)
            if spec.start_in:  # A folder that is missing now is made when the stream is delivered.
                is_at_hand = os.path.isabs(path) and self._is_folder(os.path.dirname(path))
            shared = self._shared(os.path.join(spec.folder, path)) if is_at_hand else None
            needs.add(shared)
            if not shared and name not in files.on_worker:
                moved.append(name)
        image = layout.image_source(spec)
        if image and (in_place or not layout.listed_image(spec)):
            shared = None if urls.is_url(image) else self._shared(image)
            needs.add(shared)
            moved += () if shared else ["image"]
        named = filter(urls.is_url, (image, files.stdin, *files.inputs, *files.remote, *layout.targets(spec)))
        schemes = {urls.scheme(url) for url in named}.difference(urls.BUILT_IN)
        return Route(in_place, tuple(sorted(filter(None, needs))), tuple(moved), tuple(sorted(schemes)))

    def _shared_start(self, spec: JobSpec) -> str | None:
        """The shared path that holds the folder where the program starts."""
        path = spec.start_in
        if path == HOME:
            with suppress(KeyError):
                path = pwd.getpwuid(os.getuid()).pw_dir
        elif layout.TEMPORARY.covering(path) and path != spec.folder:
            raise RoostError(f"a job has temporary folders of its own, so it cannot start in {path}")
        return self._shared(path) if os.path.isabs(path) and self._is_folder(path) else None

    def _sends_program(self, spec: JobSpec, program: str, *, in_place: bool) -> bool:
        wish, shared = spec.files.send_executable, self._shared(program)
        if wish is None:
            return not INSTALLED.covering(program) and (not shared or spec.files.mode == "sandbox")
        if wish:
            return not (shared and in_place and os.access(_known_part(program), os.X_OK))
        return os.path.isabs(spec.executable) and bool(layout.TEMPORARY.covering(program))

    def _runs_in_place(self, spec: JobSpec) -> bool:
        files = spec.files
        if (
            files.mode == "sandbox"
            or files.destination
            or files.remote
            or any(map(urls.is_url, files.inputs))
        ):
            return False
        if not self._shared(spec.folder):
            if files.mode == "in_place" and not layout.TEMPORARY.covering(
                self._real_folder(_known_part(spec.folder))
            ):
                listed = ", ".join(self._sharing.paths) or "none"
                raise RoostError(
                    f"the job is to run without file transfer, but workers do not share {preflight.shown(spec.folder)} "
                    f"(shared folders: {listed})"
                )
            return False
        # In place, a job would not find its declared files under the names that a sandbox gives them.
        class_path = spec.java.files if spec.java else ()  # Java is told where these are.
        at_hand = all(
            self._shared(path)
            if path in class_path
            else layout.is_same(layout.input_name(spec, path), path, spec.folder)
            for path in files.inputs
        )
        moves = not files.relative_paths and any("/" in path for path in files.outputs)
        at_hand = at_hand and not files.remaps and not moves
        if files.keep_paths and not at_hand:  # A command names such inputs by the paths that it was given.
            at_hand = all(self._shared(os.path.join(spec.folder, path)) for path in files.inputs)
        return files.mode == "in_place" or at_hand

    def _shared_path(self, path: str) -> str | None:
        """The shared path that holds both the name and whatever it links to."""
        path = os.path.normpath(_known_part(path))
        folder, name = os.path.split(path)
        real = (
            os.path.realpath(path) if os.path.islink(path) else os.path.join(self._real_folder(folder), name)
        )
        if (
            layout.TEMPORARY.covering(path)
            or layout.TEMPORARY.covering(real)
            or not self._real.covering(real)
        ):
            return None
        return self._sharing.covering(path)


class _Rerouter(_Router):
    def __init__(self, sharing: Sharing, old: JobSpec) -> None:
        self._sharing, self._real_folder, self._shared = (
            sharing,
            cache(os.path.normpath),
            cache(self._shared_path),
        )
        paths = {**dict(_streams(old.files)), "executable": old.executable}
        moved = [paths.get(name, "") for name in old.route.moved if name != "proxy"]
        #: Any of these may be a link that leads out of the shared folders, so they are still transferred.
        self._unshared = {os.path.normpath(os.path.join(old.folder, path)) for path in moved}
        if not old.route.in_place and old.files.mode != "in_place":
            self._unshared.add(old.folder)

    def _sends_program(self, spec: JobSpec, program: str, *, in_place: bool) -> bool:
        return spec.files.send_executable or super()._sends_program(spec, program, in_place=in_place)

    def _shared_path(self, path: str) -> str | None:
        path = os.path.normpath(path)
        return (
            None
            if path in self._unshared or layout.TEMPORARY.covering(path)
            else self._sharing.covering(path)
        )


def _streams(files: Files) -> Iterator[tuple[Moved, str]]:
    named: tuple[tuple[Moved, str], ...] = (
        ("stdin", files.stdin),
        ("stdout", files.stdout),
        ("stderr", files.stderr),
    )
    return ((name, path) for name, path in named if path and path != os.devnull)


def _known_part(path: str) -> str:
    """The path with the submission's id, which has yet to be chosen, as some number."""
    return path.replace(template.ID, "0")
