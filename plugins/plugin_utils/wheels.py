"""Builds Roost's wheel, and fetches the wheels that it needs on a node."""

import compileall
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ansible.errors import AnsibleActionFail
from packaging.requirements import Requirement

from .cache import digest, made_once

COLLECTION = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Platform:
    """What decides which wheels fit a node."""

    python_version: str
    machine: str
    glibc: str

    def requirements(self) -> list[str]:
        """pip would evaluate the markers for the controller, not for the node."""
        node = {
            "python_full_version": self.python_version,
            "python_version": self.python_version.rpartition(".")[0],
            "platform_machine": self.machine,
            "sys_platform": "linux",
            "platform_system": "Linux",
        }
        return _pins("runtime", node)

    def pip_options(self) -> list[str]:
        glibcs = range(int(self.glibc.split(".")[1]), 16, -1)
        tags = [*(f"manylinux_2_{minor}" for minor in glibcs), "manylinux2014"]
        return [
            f"--python-version={self.python_version}",
            "--implementation=cp",
            *(f"--platform={tag}_{self.machine}" for tag in tags),
        ]


def build(cache: Path, source: Path = COLLECTION) -> Path:
    """Roost's wheel, in a folder named after the release: the version, and a hash of its sources."""
    files = {
        path.relative_to(source): path.read_bytes()
        for path in sorted([source / "pyproject.toml", *source.glob("scheduler/**/*")])
        if path.is_file() and "__pycache__" not in path.parts
    }
    content = [bytes(name) + b"\0" + data for name, data in files.items()]
    content.append((source / "requirements/runtime.txt").read_bytes())
    [version] = re.findall(r'__version__ = "(.+)"', files[Path("scheduler/roost/__init__.py")].decode())

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as copy:
            # The README is left empty, so that editing it restarts no daemon.
            for name, data in (files | {Path("README.md"): b""}).items():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).write_bytes(data)
                (copy / name).chmod(0o755 if name.parent.name == "bin" else 0o644)
            tools = {"PYTHONPATH": str(_libraries(cache, _pins("build")))}
            _python("-m", "hatchling", "build", "-t", "wheel", "-d", str(folder), cwd=copy, extra=tools)

    return next(made_once(cache / "releases" / f"{version}-{digest(content)}", fill).glob("*.whl"))


def dependencies(cache: Path, platform: Platform) -> Path:
    """An archive of the other packages that a node of this platform needs."""
    arguments = platform.pip_options() + platform.requirements()
    return _unpacked(cache / "dependencies" / digest(map(str.encode, [sys.version, *arguments])), arguments)


def own(wheel: Path) -> Path:
    """An archive of Roost's own package."""
    return _unpacked(wheel.with_name(sys.implementation.cache_tag), ["--no-index", str(wheel)])


def _unpacked(folder: Path, arguments: list[str]) -> Path:
    """Wheels as they lie once installed. Doing that here, and compiling them, saves each node a second."""

    def for_root(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "root", "root"
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return None if member.name.endswith("/direct_url.json") else member

    def fill(new: Path) -> None:
        with tempfile.TemporaryDirectory() as tree:
            _pip("--no-compile", "--target", tree, *arguments)
            compileall.compile_dir(tree, quiet=2, stripdir=tree)
            with tarfile.open(new / "packages.tar.gz", "w:gz", compresslevel=4) as archive:
                archive.add(tree, ".", filter=for_root)

    return made_once(folder, fill) / "packages.tar.gz"


def load_scheduler() -> None:
    """Let this process import the parts of `roost` that need only what ansible-core needs."""
    sys.path.insert(0, str(COLLECTION / "scheduler"))


def load_schema(cache: Path) -> None:
    """Let this process import `roost.config` too."""
    load_scheduler()
    sys.path.insert(
        0, str(_libraries(cache, [pin for pin in _pins("runtime") if pin.startswith("msgspec=")]))
    )


def _libraries(cache: Path, pins: list[str]) -> Path:
    """A folder from which the controller's Python can import these."""
    name = digest(map(str.encode, [sys.version, *pins]))
    return made_once(cache / "libraries" / name, lambda folder: _pip("--target", str(folder), *pins))


def _pins(name: str, environment: dict[str, str] | None = None) -> list[str]:
    lines = (COLLECTION / "requirements" / f"{name}.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line[:1].isalnum()]
    return [
        f"{pin.name}{pin.specifier}" for pin in pins if not pin.marker or pin.marker.evaluate(environment)
    ]


def _pip(*arguments: str) -> None:
    _python("-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:", *arguments)


def _python(*arguments: str, cwd: str | None = None, extra: Mapping[str, str] = {}) -> None:
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env={**os.environ, **extra}, capture_output=True, text=True
    )
    if done.returncode:
        raise AnsibleActionFail(
            f"`{' '.join(arguments[1:3])}` failed on the controller: {done.stderr.strip()}"
        )
