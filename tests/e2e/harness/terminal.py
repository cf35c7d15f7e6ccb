"""A pseudo-terminal with a program on it, as a person's window would be."""

import fcntl
import os
import re
import select
import signal
import struct
import termios
import time

from harness import commands
from harness.waiting import PATIENCE


def _take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # Tests that a script starts in the background inherit these as ignored.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    """Starts the program in a session of its own. The options are those of commands.spawn."""

    def __init__(self, *argv, size=(24, 80), **options):
        self._master, self._slave = os.openpty()
        self.resize(*size)
        self.first_modes = self.modes()
        self.screen = ""  # All that has been shown.
        self._seen = 0
        self.process = commands.spawn(
            *argv, stdin=self._slave, stdout=self._slave, stderr=self._slave,
            start_new_session=True, preexec_fn=_take_terminal, **options)

    def modes(self):
        return termios.tcgetattr(self._master)

    def resize(self, rows, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def _read(self, seconds):
        ready = select.select([self._master], [], [], seconds)[0]
        if ready:
            self.screen += os.read(self._master, 65536).decode(errors="replace")
        return bool(ready)

    def expect(self, pattern):
        """Return the match of the next output that has this pattern."""
        __tracebackhide__ = True
        deadline = time.monotonic() + PATIENCE
        while not (match := re.compile(pattern).search(self.screen, self._seen)):
            over = self.process.poll() is not None or time.monotonic() > deadline
            assert self._read(0.1) or not over, f"no {pattern!r} in {self.screen[-2000:]!r}"
        self._seen = match.end()
        return match

    def wait(self):
        """Return the program's exit status, having checked that it left the modes as they were."""
        __tracebackhide__ = True
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None:
            self._read(0.02)
            assert time.monotonic() < deadline, f"it did not end after {self.screen[-2000:]!r}"
        while self._read(0):
            pass
        assert self.modes() == self.first_modes
        return self.process.returncode

    def close(self):
        """As closing the window does."""
        for descriptor in {self._master, self._slave} - {None}:
            os.close(descriptor)
        self._master = self._slave = None
