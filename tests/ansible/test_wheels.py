"""The wheels that the controller ships."""

import shutil
import tarfile

import pytest
from plugins.plugin_utils import wheels


def test_markers_are_evaluated_for_the_node():
    def needs(python):
        return {pin.partition("==")[0] for pin in wheels.Platform(python, "x86_64", "2.36").requirements()}

    assert needs("3.11.2") - needs("3.13.5") == {"typing-extensions"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("python", "machine", "glibc"),
    [("3.12.3", "aarch64", "2.34"), ("3.11.0", "aarch64", "2.35"), ("3.14.4", "x86_64", "2.43")],
    ids=["el9", "ubuntu-22.04", "newest"],
)
def test_wheels_fit_the_node_not_the_controller(tmp_path, python, machine, glibc):
    platform = wheels.Platform(python, machine, glibc)
    with tarfile.open(wheels.dependencies(tmp_path, platform)) as archive:
        names = archive.getnames()
    assert sum(name.endswith(".dist-info") for name in names) == len(platform.requirements())
    built_for = {name.partition(".cpython-")[2] for name in names if name.endswith("-gnu.so")}
    assert built_for == {f"3{python.split('.')[1]}-{machine}-linux-gnu.so"}


@pytest.mark.slow
def test_the_build_is_reproducible_and_named_by_its_sources(tmp_path):
    source, cache = tmp_path / "source", tmp_path / "cache"
    for name in ("scheduler", "requirements"):
        shutil.copytree(wheels.COLLECTION / name, source / name)
    shutil.copy(wheels.COLLECTION / "pyproject.toml", source)
    first = wheels.build(cache, source)
    content = first.read_bytes()
    shutil.rmtree(cache / "releases")
    assert wheels.build(cache, source).read_bytes() == content
    assert first.exists()
    (source / "scheduler/roost/added.py").touch()
    assert wheels.build(cache, source).parent != first.parent
