"""Keeps a cgroup's processes from some character devices: by a list on v1, and by a BPF program on v2."""

import ctypes
import errno
import os
import struct
from collections.abc import Sequence

from roost.isolation import linux

#: A major and a minor number.
Device = tuple[int, int]

# From linux/bpf.h.
_PROG_LOAD, _PROG_ATTACH = 5, 8
_PROG_TYPE_CGROUP_DEVICE, _CGROUP_DEVICE, _ALLOW_MULTI = 15, 6, 2
_DEV_CHAR = 2
_LOAD_WORD, _AND, _MOVE, _SKIP_UNLESS, _EXIT = 0x61, 0x57, 0xB7, 0x55, 0x95
_RESULT, _CONTEXT, _KIND, _MAJOR, _MINOR = range(5)


def v1_rule(device: Device) -> str:
    """For `devices.deny`."""
    return f"c {device[0]}:{device[1]} rwm"


def deny_on_v2(folder: str, devices: Sequence[Device]) -> None:
    """The program lasts as long as the cgroup. Those of its ancestors, such as systemd's, still apply."""
    code = _program(devices)
    instructions, licence = ctypes.create_string_buffer(code), ctypes.create_string_buffer(b"")
    addresses = ctypes.addressof(instructions), ctypes.addressof(licence)
    program = _bpf(_PROG_LOAD, struct.pack("=IIQQ", _PROG_TYPE_CGROUP_DEVICE, len(code) // 8, *addresses))
    try:
        cgroup = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            _bpf(_PROG_ATTACH, struct.pack("=IIII", cgroup, program, _CGROUP_DEVICE, _ALLOW_MULTI))
        finally:
            os.close(cgroup)
    finally:
        os.close(program)


def _program(devices: Sequence[Device]) -> bytes:
    """Its context is three words: access and kind of device, major, and minor. It returns 1 to allow."""

    def step(code: int, register: int = 0, source: int = 0, offset: int = 0, value: int = 0) -> bytes:
        return struct.pack("<BBhi", code, source << 4 | register, offset, value)

    def answer(value: int) -> list[bytes]:
        return [step(_MOVE, _RESULT, value=value), step(_EXIT)]

    steps = [step(_LOAD_WORD, into, _CONTEXT, 4 * n) for n, into in enumerate((_KIND, _MAJOR, _MINOR))]
    steps.append(step(_AND, _KIND, value=0xFFFF))
    for major, minor in devices:
        for skip, register, value in ((4, _KIND, _DEV_CHAR), (3, _MAJOR, major), (2, _MINOR, minor)):
            steps.append(step(_SKIP_UNLESS, register, offset=skip, value=value))
        steps += answer(0)
    return b"".join(steps + answer(1))


def _bpf(command: int, attributes: bytes) -> int:
    number = {"x86_64": 321, "aarch64": 280, "riscv64": 280, "ppc64le": 361}.get(os.uname().machine)
    if number is None:
        raise OSError(errno.ENOSYS, f"Roost cannot load a BPF program on {os.uname().machine}")
    return linux.syscall("bpf", number, command, attributes, len(attributes))
