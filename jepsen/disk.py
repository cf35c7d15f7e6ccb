"""A replica's own ext4 file system, in an image file, and the ways in which it goes wrong."""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from jepsen.system import SuiteError, libc, run, wait_for

IMAGE_BYTES = 256 << 20
EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH = 0x8004587D, 2
TRAP_NONE, TRAP_CHECKPOINT, TRAP_COPY = range(3)


class Control(ctypes.Structure):
    """As in native/bad_disk.c."""

    _fields_ = [(name, ctypes.c_int32) for name in (
        "sync_delay_ms", "write_errno", "sync_errno", "trap", "trap_steps", "victim")]


class Disk:
    def __init__(self, directory: Path) -> None:
        self.path = directory / "disk"
        self.control_path = directory / "disk.control"
        self._image = directory / "disk.img"
        self.path.mkdir()
        self._image.touch()
        os.truncate(self._image, IMAGE_BYTES)
        run("mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-J", "size=4", "-E",
            "lazy_itable_init=0,lazy_journal_init=0", "-N", "64", self._image)
        self._mount()
        self.control_path.write_bytes(bytes(ctypes.sizeof(Control)))
        with self.control_path.open("r+b") as file:
            self.control = Control.from_buffer(mmap.mmap(file.fileno(), 0))

    def _mount(self) -> None:
        run("mount", "-t", "ext4", "-o", "loop,noatime", self._image, self.path)

    def cut_power(self) -> None:
        """From now on nothing more reaches the image, the journal included."""
        if not self.path.is_mount():
            raise SuiteError(f"{self.path} is not mounted")
        directory = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.ioctl(directory, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        finally:
            os.close(directory)

    def restore_power(self) -> None:
        """Forget what was only in memory. Nothing may be using the disk."""
        # A command that another thread is starting may hold one of our descriptors for a moment.
        if not wait_for(lambda: libc.umount(bytes(self.path)) == 0, 10):
            raise SuiteError(f"cannot unmount {self.path}")
        self._mount()

    def sync(self) -> None:
        run("sync", "--file-system", self.path)

    @contextlib.contextmanager
    def full(self) -> Iterator[None]:
        filler = self.path / "filler"
        with filler.open("wb") as file:
            size, step = 0, IMAGE_BYTES
            while step >= 4096:
                try:
                    os.posix_fallocate(file.fileno(), size, step)
                    size += step
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    step //= 2
        try:
            yield
        finally:
            filler.unlink()
            self.sync()  # Freed blocks can be used only after the journal's next commit.
