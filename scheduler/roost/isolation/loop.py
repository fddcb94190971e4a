"""Loop devices that free themselves when their last user is gone."""

import errno
import fcntl
import os
import stat
import struct
from contextlib import suppress

_CONFIGURE, _GET_STATUS64, _CTL_GET_FREE = 0x4C0A, 0x4C05, 0x4C82
_AUTOCLEAR, _DIRECT_IO = 4, 16
#: struct loop_config: descriptor, block size, then loop_info64 with its flags, then reserved words.
_CONFIG = struct.Struct("=II52xI176x64x")
_INFO_BYTES = 232


def attach(image: str) -> tuple[str, int]:
    """A device for the image, and a descriptor that holds it. Direct I/O keeps data out of a second cache."""
    with open(image, "r+b") as backing, open("/dev/loop-control", "rb") as control:
        while True:
            device = _node(fcntl.ioctl(control, _CTL_GET_FREE))
            descriptor = os.open(device, os.O_RDWR)
            try:
                fcntl.ioctl(
                    descriptor, _CONFIGURE, _CONFIG.pack(backing.fileno(), 4096, _AUTOCLEAR | _DIRECT_IO)
                )
            except OSError as error:
                os.close(descriptor)
                if error.errno != errno.EBUSY:  # Someone else took the device first.
                    raise
            else:
                return device, descriptor


def reopen(image: str, device: str) -> tuple[str, int]:
    """The same device if a job still has the image on it, since a second would corrupt it; else a new one."""
    with suppress(OSError), open(device, "r+b") as attached:
        backing = struct.unpack_from("=QQ", fcntl.ioctl(attached, _GET_STATUS64, bytes(_INFO_BYTES)))
        status = os.stat(image)
        if backing == (status.st_dev, status.st_ino):
            return device, os.dup(attached.fileno())
    return attach(image)


def _node(number: int) -> str:
    """A container's /dev has only the devices that existed when it started."""
    device = f"/dev/loop{number}"
    if not os.path.exists(device):
        with open(f"/sys/block/loop{number}/dev") as numbers, suppress(FileExistsError):
            os.mknod(device, stat.S_IFBLK | 0o600, os.makedev(*map(int, numbers.read().split(":"))))
    return device
