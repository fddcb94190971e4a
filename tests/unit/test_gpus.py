"""Finding GPUs in a copy of what their drivers publish, and the device program of cgroup v2."""

import os
import subprocess
from pathlib import Path

import pytest
from tests.support.accounts import require_root

from roost.config.settings import GpuSetting
from roost.isolation import devices, gpus, hierarchy
from roost.model.errors import RoostError


def nvidia(model, minor, uuid, excluded="No"):
    facts = {"Model": model, "IRQ": 11, "GPU UUID": uuid, "Device Minor": minor, "GPU Excluded": excluded}
    return "".join(f"{name}: \t {value}\n" for name, value in facts.items())


@pytest.fixture
def found(tmp_path):
    cards, nodes = "proc/driver/nvidia/gpus", "sys/class/kfd/kfd/topology/nodes"
    files = {
        f"{cards}/0000:07:00.0/information": nvidia("NVIDIA A100-SXM4-80GB", 2, "GPU-aa"),
        f"{cards}/0000:0b:00.0/information": nvidia("NVIDIA A100-SXM4-80GB", 0, "GPU-????"),
        f"{cards}/0000:48:00.0/information": nvidia("NVIDIA L4", 1, "GPU-cc", excluded="Yes"),
        f"{cards}/0000:4c:00.0/information": nvidia("NVIDIA L4", 3, "GPU-dd"),
        "sys/bus/pci/devices/0000:07:00.0/drm/renderD128/dev": "226:128\n",
        f"{nodes}/0/properties": "cpu_cores_count 64\nsimd_count 0\ndrm_render_minor 0\n",
        f"{nodes}/1/properties": "simd_count 416\ngfx_target_version 90010\ndrm_render_minor 129\n",
        **dict.fromkeys(("dev/nvidia0", "dev/nvidia1", "dev/nvidia2", "dev/dri/renderD129"), ""),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return gpus.Gpus(gpus.detect(str(tmp_path)))


def test_only_usable_gpus_are_offered_and_all_are_guarded(found):
    assert found.counts() == {"a100": 2, "gfx90a": 1}
    assert found.others(["/dev/nvidia2"]) == ((195, 0), (195, 1), (195, 3), (226, 129))
    assert found.others([])[:2] == ((195, 2), (226, 128))


@pytest.mark.parametrize(
    ("paths", "confined", "cuda", "rocm"),
    [
        ([], True, "", ""),
        (["/dev/nvidia0"], True, "0", ""),
        (["/dev/nvidia2", "/dev/nvidia0"], False, "GPU-aa,1", ""),
        (["/dev/dri/renderD129"], True, "", "0"),
    ],
)
def test_each_vendors_variable_names_the_jobs_gpus(found, paths, confined, cuda, rocm):
    variables = found.variables(paths, confined=confined)
    assert (variables[gpus.CUDA], variables[gpus.ROCM]) == (cuda, rocm)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("Tesla V100-PCIE-32GB", "v100"),
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA GeForce RTX 3060", "rtx-3060"),
        ("TITAN V", "titan-v"),
    ],
)
def test_a_type_is_short(model, kind):
    assert gpus.type_of(model) == kind


def test_the_inventory_renames_and_withholds_detected_gpus():
    null = gpus.Gpu("/dev/nvidia0", "a100", ((1, 3), (226, 128)), gpus.CUDA, "GPU-aa")
    other = gpus.Gpu("/dev/nvidia1", "a100", ((195, 1),), gpus.CUDA, "GPU-bb")
    named = gpus.named([GpuSetting("Big", ("/dev/null",))], [null, other])
    assert named == [null._replace(path="/dev/null", type="big"), other._replace(type="")]
    with pytest.raises(RoostError, match="share a device"):
        gpus.named([GpuSetting("a", ("/dev/null",)), GpuSetting("a", ("/dev/zero", "/dev/null"))], [])
    with pytest.raises(RoostError, match="not a character device"):
        gpus.named([GpuSetting("a", ("/dev",))], [])


def test_the_v2_program_forbids_just_the_listed_devices():
    require_root()
    cgroup = Path(hierarchy.folders_of(os.getpid())[""], f"roost-test-{os.getpid()}")
    cgroup.mkdir()
    try:
        devices.deny_on_v2(str(cgroup), [(2, 3), (1, 5), (1, 7)])
        script = f"echo 0 >{cgroup}/cgroup.procs; for d in null zero full urandom; do head -c0 /dev/$d && echo $d; done"
        done = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    finally:
        cgroup.rmdir()
    assert (done.stdout.split(), done.stderr.count("not permitted")) == (["null", "urandom"], 2)
