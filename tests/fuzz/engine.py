"""Fuzzes one target: `python -m tests.fuzz.engine TARGET FOLDER SECONDS`, as root and with no network."""

import gc
import hashlib
import importlib
import os
import pkgutil
import pwd
import resource
import signal
import socket
import sys
import time
import traceback
from pathlib import Path
from random import Random
from types import FunctionType
from unittest import mock

import atheris
from tests.fuzz import languages, seeds
from tests.fuzz.mutation import Mutator
from tests.fuzz.targets import TARGETS

import roost

_PRODUCT = Path(roost.__file__).parent
#: Of CPU time for one input, with the instrumentation's cost.
_HANG_SECONDS = 5
_MEMORY_BYTES = 2 << 30
_INPUT_BYTES = 2048
#: Lowered, since the largest submissions that are allowed would take all the time.
_COUNTS = (
    "roost.dialects.htcondor.reader.JOBS_PER_SUBMISSION",
    "roost.dialects.jdl.limits.NODES",
    "roost.dialects.jdl.limits.STEPS",
    "roost.model.limits.DISTINCT_JOBS_PER_SUBMISSION",
)
_MOST_JOBS = 120
_PACKAGES = ("classad", "dialects", "model", "config", "core", "policy")
#: What the product, or the standard library, imports on first use.
_LATE = (
    "_strptime csv defusedxml.ElementTree difflib fractions glob regex shlex subprocess unicodedata uuid "
    "encodings.utf_8_sig encodings.utf_16 encodings.idna encodings.unicode_escape"
)


class Hang(BaseException):
    """No handler of the product's catches it."""


def _hang(*_):
    raise Hang


def _import_all():
    """Nothing can be imported after `_confine`."""
    for package in (importlib.import_module(f"roost.{each}") for each in _PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    for module in _LATE.split():
        importlib.import_module(module)


def _instrument(sources):
    files = {str(path) for source in sources for path in _PRODUCT.glob(source)}
    for each in gc.get_objects():
        if type(each) is FunctionType and each.__code__.co_filename in files:
            atheris.instrument_func(each)


def _stock(folder, inputs, words):
    for name in ("corpus", "etc", "findings", "seeds", "work"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(inputs):
        (folder / f"seeds/{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in escaped))


def _confine(folder):
    """The folder, which holds no program, becomes the whole file system of an account that owns nothing else."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the fuzzer needs an empty network namespace; start it with `make fuzz`")
    nobody = pwd.getpwnam("nobody")
    (folder / "etc/passwd").write_text(f"nobody:x:{nobody.pw_uid}:{nobody.pw_gid}::/work:\n")
    for name in ("corpus", "findings", "work"):
        os.chown(folder / name, nobody.pw_uid, nobody.pw_gid)
    os.chroot(folder)
    os.chdir("/work")
    os.setgroups([])
    os.setgid(nobody.pw_gid)
    os.setuid(nobody.pw_uid)
    resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))


def _keep(data, error):
    """The shortest input for each kind of exception and each place in the product that raises it."""
    frames = [
        f"{os.path.relpath(frame.f_code.co_filename, _PRODUCT)}:{frame.f_code.co_name}"
        for frame, _ in traceback.walk_tb((error.__cause__ or error).__traceback__)
        if frame.f_code.co_filename.startswith(str(_PRODUCT))
    ]
    kind = type(error).__name__
    place = frames[:2] if kind in ("Hang", "RecursionError") else frames[-2:]
    signature = f"{kind} {error if kind in ('Finding', 'ValidationError') else ''} {place}"
    path = Path("/findings", hashlib.sha256(signature.encode(errors="replace")).hexdigest()[:12])
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        report = "".join(traceback.format_exception(error, limit=-8))
        path.with_suffix(".txt").write_text(f"{signature}\n{data!r}\n{report}", errors="replace")


def main(name, folder, seconds):
    target, runs = TARGETS[name], 0
    inputs, words = target.seeds(), seeds.words(target.sources)
    mutator = Mutator(inputs, words)

    def run(data):
        nonlocal runs
        if not runs:  # Only now has libFuzzer been loaded.
            _confine(folder)
            languages.lay_out()
        runs += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, _HANG_SECONDS)
            target.harness(data)
            signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, Hang) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            _keep(data, error)
        spent = time.process_time() - began
        if spent >= seconds or not runs % 1000:
            print(f"progress: {spent:.0f} {runs}", flush=True)
        if spent >= seconds:
            os._exit(0)

    def mutate(data, most, seed):
        random = Random(seed)
        return mutator.mutate(data, random)[:most] if random.random() < 0.6 else atheris.Mutate(data, most)

    options = f"-dict=../dictionary -max_len={_INPUT_BYTES} -rss_limit_mb=0 -artifact_prefix=../findings/"
    atheris.Setup([name, *options.split(), "../corpus", "../seeds"], run, custom_mutator=mutate)
    _stock(folder, inputs, words)
    _import_all()
    _instrument((*target.sources, *target.beyond))
    os.chdir(folder / "work")
    languages.without_effects().start()
    for limit in _COUNTS:
        mock.patch(limit, _MOST_JOBS).start()
    signal.signal(signal.SIGPROF, _hang)
    began = time.process_time()
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
