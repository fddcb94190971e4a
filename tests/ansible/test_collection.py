"""The collection as a whole: what it ships, and what is generated from the schema."""

import ast
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml
from plugins.plugin_utils import reference
from plugins.plugin_utils.wheels import COLLECTION
from tests.ansible.checkout import copy_files

import roost

SHIPPED = (
    *("CHANGELOG.md", "README.md", "docs/", "meta/runtime.yml", "pyproject.toml", "scheduler/"),
    *("monitoring/", "plugins/", "roles/"),
    *("requirements/build.txt", "requirements/runtime.txt"),
)
LITTER = (".venv/x", ".cache/x", "dist/x", "inventories/mine/vault.yml", "ca.key", "roles/x.pem", "docs/.env")
#: The end of an inventory, up to a cache folder. Any attempt to connect only runs `false`.
OFFLINE = "[all:vars]\nansible_ssh_executable=/bin/false\nroost_cache_dir="


def ansible(program, *arguments, cwd=COLLECTION):
    return subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=cwd,
        input="",
        capture_output=True,
        text=True,
    )


def test_the_tarball_holds_the_product_and_nothing_else(tmp_path):
    copy = tmp_path / "copy"
    names = copy_files(copy)
    for name in LITTER:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text("secret")

    built = ansible("ansible-galaxy", "collection", "build", "--output-path", tmp_path, cwd=copy)
    assert built.returncode == 0, built.stderr
    with tarfile.open(tmp_path / f"roost-cluster-{roost.__version__}.tar.gz") as archive:
        packed = {member.name for member in archive if not member.isdir()}
    shipped = [name for name in names if name.startswith(SHIPPED) or re.fullmatch(r"playbooks/.*\.yml", name)]
    assert packed == {"MANIFEST.json", "FILES.json", *shipped}


def test_the_reference_page_and_argument_specs_follow_the_schema():
    stale = [str(path) for path, text in reference.files().items() if path.read_text() != text]
    assert not stale, "run `make reference`"


def test_no_role_has_defaults_of_its_own():
    assert not list(COLLECTION.glob("roles/*/defaults"))
    for spec in COLLECTION.glob("roles/*/meta/argument_specs.yml"):
        options = yaml.safe_load(spec.read_text())["argument_specs"]["main"]["options"]
        assert not any("default" in option for option in options.values())


@pytest.mark.parametrize("path", sorted(COLLECTION.glob("plugins/module*/*.py")), ids=lambda path: path.stem)
def test_code_for_nodes_is_python_3_9(path):
    tree = ast.parse(path.read_text(), feature_version=(3, 9))
    assert any(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inventory", "told"),
    [
        ("[roost_head]\nh roost_operator=ann\n", "did you mean roost_operators?"),
        ("[roost_workers]\nw\n", "must have one host"),
        ("[roost_head]\n", "must have one host"),
        (
            "[roost_head]\nh\n[roost_head:vars]\nroost_package_presets=['grid_worker']\n"
            "roost_package_rules=[{'package': 'condor', 'before': ['emi-wn']}]\n",
            "has a cycle: condor -> emi-wn -> condor",
        ),
    ],
)
def test_the_playbook_refuses_a_bad_inventory_though_no_host_answers(tmp_path, inventory, told):
    (tmp_path / "hosts.ini").write_text(f"{inventory}{OFFLINE}{tmp_path}/cache\n")
    done = ansible("ansible-playbook", "-i", tmp_path / "hosts.ini", "playbooks/site.yml")
    assert done.returncode != 0
    assert told in " ".join(done.stdout.split())
    assert done.stdout.count("PLAY [") <= 2


@pytest.mark.slow
def test_a_strategy_that_lets_hosts_run_ahead_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_STRATEGY", "free")
    (tmp_path / "hosts.ini").write_text(f"[roost_head]\nh\n{OFFLINE}{tmp_path}/cache\n")
    done = ansible("ansible-playbook", "-i", tmp_path / "hosts.ini", "playbooks/site.yml")
    assert "ANSIBLE_STRATEGY=linear" in done.stdout
    assert (done.returncode != 0, done.stdout.count("PLAY [")) == (True, 1)
