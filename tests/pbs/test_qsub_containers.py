import pytest
from tests.support.pbs import translate

from roost.dialects.pbs.errors import PbsError


@pytest.mark.parametrize(
    ("line", "image"),
    [
        ("-l container_image=debian:12", "docker://debian:12"),
        ("-l select=1:ncpus=2:container_image=a.sif", "/work/a.sif"),
        ("-v CONTAINER_IMAGE=oci:layout", "/work/layout"),
    ],
)
def test_an_image_is_no_property_of_the_host(line, image):
    spec = translate([], f"#PBS {line}\ndate\n".encode())[1].spec
    assert (spec.container.image, spec.chunks[0].properties, spec.login) == (image, (), None)


def test_the_submitters_path_does_not_hide_the_images():
    environ = {"PATH": "/opt/bin", "OTHER": "1"}
    spec = translate(["-V", "-l", "container_image=a"], environ=environ)[1].spec
    assert environ.keys() & spec.environment == {"OTHER"}


@pytest.mark.parametrize(
    "line",
    [
        "-l select=1:container_image=a+1:container_image=b",
        "-v CONTAINER_IMAGE=a,PBS_CONTAINER_ARGS=--privileged",
        "-v CONTAINER_IMAGE=--privileged",
    ],
)
def test_refusals(line):
    with pytest.raises(PbsError, match=r"(?i)container"):
        translate(line.split())


@pytest.mark.parametrize(
    "directive",
    [
        "-l container_ports=80",
        "-l select=1:container_image=a+1:container_image=b",
        "-l container_image=docker://a -S /bin/zsh",
        "-l container_image=docker://a -v PBS_CONTAINER_ARGS=-x",
        "-l container_image=docker://",
        "-v CONTAINER_IMAGE=docker://",
    ],
)
def test_a_refusal_names_the_directive(directive):
    with pytest.raises(PbsError, match=r"^job.sh:2: .*(?i:container)"):
        translate(["job.sh"], f"#PBS -N x\n#PBS {directive}\ndate\n".encode())
