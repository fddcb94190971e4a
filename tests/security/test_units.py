"""The roles' units, as systemd scores them."""

import json
import re
import subprocess

import jinja2
import pytest
from tests.ansible.checkout import CHECKOUT

pytestmark = pytest.mark.slow

TEMPLATES = sorted(CHECKOUT.glob("roles/*/templates"))
UNITS = sorted(path.name.split(".")[0] for folder in TEMPLATES for path in folder.glob("roost-*.service.j2"))


def rendered(unit):
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), trim_blocks=True, undefined=jinja2.ChainableUndefined
    )
    jinja.filters |= {"dirname": lambda path: path.rpartition("/")[0], "bool": bool}
    return jinja.get_template(f"{unit}.service.j2").render(
        __roost_daemon=unit.removeprefix("roost-"), __roost_site={"release": "/opt/roost/1"}
    )


def analysed(folder, unit, *options):
    (path := folder / f"{unit}.service").write_text(rendered(unit))
    return subprocess.check_output(
        ["systemd-analyze", "security", "--offline=true", *options, path], text=True
    )


@pytest.mark.parametrize("unit", UNITS)
def test_no_unit_is_more_exposed_than_the_manual_says(tmp_path, unit):
    (recorded,) = re.findall(rf"(?m)^\| `{unit}` \| ([\d.]+) \|", (CHECKOUT / "docs/security.md").read_text())
    (score,) = re.findall(r"exposure level for \S+ ([\d.]+)", analysed(tmp_path, unit))
    assert float(score) <= float(recorded)


def test_the_jobs_unit_passes_no_hardening_to_jobs(tmp_path):
    checks = json.loads(analysed(tmp_path, "roost-jobs", "--json=short"))
    (bare := tmp_path / "bare.service").write_text(
        "[Service]\nType=notify\nExecStart=/bin/true\nDelegate=yes\n"
    )
    command = ["systemd-analyze", "security", "--offline=true", "--json=short", bare]
    assert checks == json.loads(subprocess.check_output(command))
