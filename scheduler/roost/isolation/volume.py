"""The storage of one job at a time: its sandbox and its temporary folders.

An image is a sparse ext4 file system, larger than the quota, in which a root-owned ballast file takes up
all but the quota. A plain folder stands in where the quota is waived.
"""

import fcntl
import os
import shutil
import struct
import subprocess
from contextlib import suppress

from roost.isolation import folders, linux, loop
from roost.model.units import MIB

#: The search path for programs that the worker itself runs.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

#: Room beyond the quota, by which a job that broke its limit is told from one that just met it.
_SLACK = 3 * MIB
#: An image with more than this in it, or that has grown by more, is replaced instead of wiped.
_WIPE_FILES, _WIPE_BYTES, _WIPE_GROWTH = 64, 4 * MIB, 32 * MIB
#: ext4 finds room for a power of two in half the time that it takes for its longest extent.
_BALLAST_STEP = 64 * MIB
_EXT4_IOC_SHUTDOWN, _WITHOUT_FLUSHING = 0x8004587D, struct.pack("I", 2)


def run_tool(*command: str) -> None:
    done = subprocess.run(
        command, capture_output=True, env={"PATH": SYSTEM_PATH}, errors="replace", check=False
    )
    if done.returncode:
        raise OSError(f"{command[0]} failed: {done.stderr.strip()}")


class Volume:
    """A plain folder. Methods marked slow belong in a thread."""

    device = ""
    #: The largest quota that it can be given.
    room = 0

    def __init__(self, path: str) -> None:
        self.path = path
        #: Only root can change the entries of this folder, so it is safe to follow them.
        self.root = self._open()

    def _open(self) -> int:
        return os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)

    def furnish(self, uid: int, gid: int, *, mounted: bool) -> None:
        """Unless it is mounted, the volume is within other users' reach, and nothing in it may be open to all."""
        for name in folders.ALL:
            os.mkdir(name, 0o700, dir_fd=self.root)
            if mounted and name in (folders.TMP, folders.VAR_TMP):
                os.chmod(name, 0o1777, dir_fd=self.root)
            elif uid != os.geteuid():
                os.chown(name, uid, gid, dir_fd=self.root)

    def sandbox_is_empty(self) -> bool:
        try:
            sandbox = os.open(folders.SANDBOX, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=self.root)
        except OSError:
            return False
        try:
            with os.scandir(sandbox) as entries:
                return next(entries, None) is None
        finally:
            os.close(sandbox)

    def usage(self, quota: int) -> tuple[int, bool]:
        """Bytes in use, and whether there is no room for another file."""
        return 0, False

    @property
    def has_lost_writes(self) -> bool:
        """Whether its files may differ from what was written to them, though no call has failed."""
        return False

    def wipe(self) -> bool:
        """Make the volume as empty as a new one, if that is quick."""
        try:
            for name in folders.ALL:
                os.rmdir(name, dir_fd=self.root)
        except OSError:
            return False
        return True

    @property
    def is_free(self) -> bool:
        """After `wipe`: no process still holds a deleted file."""
        return True

    def sync(self) -> None:
        """Slow."""
        linux.syncfs(self.root)

    def destroy(self) -> None:
        """Slow."""
        os.close(self.root)
        discard(self.path)


class Image(Volume):
    def __init__(self, path: str, device: str = "") -> None:
        """Slow."""
        self.device = device
        super().__init__(path)
        self.size = os.stat(path).st_size
        #: What the ballast leaves free.
        self.quota = 0
        self._when_empty: tuple[int, int, int] | None = None

    @classmethod
    def make(cls, path: str, size: int) -> "Image":
        """Slow. There is no journal, since scratch space need not survive a crash."""
        try:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as image:
                image.truncate(size)
            features = "^has_journal,^resize_inode,sparse_super2"
            extended = "lazy_itable_init=1,nodiscard,num_backup_sb=0"
            run_tool("mkfs.ext4", "-qF", "-b4096", "-m0", "-i16384", "-O", features, "-E", extended, path)
            made = cls(path)
        except OSError:
            discard(path)
            raise
        os.rmdir("lost+found", dir_fd=made.root)
        return made

    def _open(self) -> int:
        self.device, holder = loop.reopen(self.path, self.device) if self.device else loop.attach(self.path)
        try:
            return linux.mount_detached(self.device, "ext4", ("noinit_itable", "nobarrier"))
        finally:
            os.close(holder)

    def set_quota(self, quota: int) -> None:
        """Slow. The volume is empty."""
        ballast = os.open("ballast", os.O_WRONLY | os.O_CREAT, 0o600, dir_fd=self.root)
        try:
            for _ in range(3):  # The ballast's own extent tree changes what is free.
                size = os.fstat(ballast).st_size
                spare = self._free()[0] - quota - _SLACK
                if spare > 0:
                    _extend(ballast, size, size + spare)
                elif spare < 0:
                    os.ftruncate(ballast, size + spare)
            self.room = quota + os.fstat(ballast).st_size
        finally:
            os.close(ballast)
        self.quota = quota
        self._when_empty = (*self._free(), self._when_empty[2] if self._when_empty else self._allocated())

    def change_quota(self, quota: int, room: int) -> None:
        """Slow. The volume is in use, and `room` is what it was when empty."""
        with open(os.open("ballast", os.O_WRONLY, dir_fd=self.root), "wb") as ballast:
            size, wanted = os.fstat(ballast.fileno()).st_size, room - quota
            if wanted != size:
                self._when_empty = None
            if wanted > size:
                _extend(ballast.fileno(), size, wanted)
            else:
                ballast.truncate(wanted)

    def usage(self, quota: int) -> tuple[int, bool]:
        free_bytes, free_files = self._free()
        return quota + _SLACK - free_bytes, free_files == 0

    @property
    def has_lost_writes(self) -> bool:
        """As when the image could not grow. To ext4, failed metadata is an error and failed data a warning."""
        for counter in ("errors_count", "warning_count"):
            path = f"/sys/fs/ext4/{os.path.basename(self.device)}/{counter}"
            with (
                suppress(FileNotFoundError),
                open(path, "rb", buffering=0) as file,
            ):  # Linux 5.9 added the second.
                if int(file.read(32)):
                    return True
        return False

    def wipe(self) -> bool:
        if self._when_empty is None or self.has_lost_writes:
            return False
        (free_bytes, free_files), (all_bytes, all_files, allocated) = self._free(), self._when_empty
        if all_files - free_files > _WIPE_FILES or all_bytes - free_bytes > _WIPE_BYTES:
            return False
        if self._allocated() - allocated > _WIPE_GROWTH:
            return False
        try:
            for name in folders.ALL:
                try:
                    os.rmdir(name, dir_fd=self.root)
                except OSError:
                    shutil.rmtree(name, dir_fd=self.root)
        except OSError:
            return False
        return True

    @property
    def is_free(self) -> bool:
        return self._when_empty is not None and self._free() == self._when_empty[:2]

    def sync(self) -> None:
        super().sync()
        with open(self.path, "rb") as image:
            os.fsync(image.fileno())

    def destroy(self) -> None:
        with suppress(OSError):
            fcntl.ioctl(self.root, _EXT4_IOC_SHUTDOWN, _WITHOUT_FLUSHING)
        super().destroy()

    def _free(self) -> tuple[int, int]:
        status = os.fstatvfs(self.root)
        return status.f_bavail * status.f_frsize, status.f_favail

    def _allocated(self) -> int:
        return os.stat(self.path).st_blocks * 512


def image_size(room: int) -> int:
    """With ext4's own tables and reserve."""
    return (room + room // 32 + 64 * MIB) // MIB * MIB


def _extend(ballast: int, size: int, wanted: int) -> None:
    for offset in range(size, wanted, _BALLAST_STEP):
        os.posix_fallocate(ballast, offset, min(_BALLAST_STEP, wanted - offset))


def discard(path: str) -> None:
    """Slow. Remove a volume that is not open. Neither tool follows a link, or minds how deep a tree is."""
    if os.path.isdir(path):
        if os.geteuid():
            with suppress(OSError):
                run_tool("chmod", "-R", "u+rwx", path)
        run_tool("rm", "-rf", "--one-file-system", path)
    else:
        with suppress(FileNotFoundError):
            os.unlink(path)
