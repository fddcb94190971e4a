"""The roles' units, as systemd scores them."""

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


def analysed(folder, text, *options):
    (path := folder / "tried.service").write_text(text)
    command = ["systemd-analyze", "security", "--offline=true", *options, path]
    return subprocess.check_output(command, text=True)


@pytest.mark.parametrize("unit", UNITS)
def test_no_unit_is_more_exposed_than_the_manual_says(tmp_path, unit):
    manual = (CHECKOUT / "docs/security.md").read_text()
    (recorded,) = re.findall(rf"(?m)^\| `{unit}` \| ([\d.]+) \|", manual)
    (score,) = re.findall(r"exposure level for \S+ ([\d.]+)", analysed(tmp_path, rendered(unit)))
    assert float(score) <= float(recorded)


def test_the_jobs_unit_passes_no_hardening_to_jobs(tmp_path):
    bare = "[Service]\nType=notify\nExecStart=/bin/true\nDelegate=yes\n"
    assert analysed(tmp_path, rendered("roost-jobs")) == analysed(tmp_path, bare)
