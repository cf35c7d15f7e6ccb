"""Running the commands and daemons of a system under test."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path


def run(*argv: str, timeout: float = 60) -> str:
    """Return a command's output; raise OSError if it fails or outlasts the timeout."""
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(argv, stdin=nothing, stdout=pipe, stderr=pipe, text=True) as process:
        # communicate(timeout=...) polls with sleeps, which would inflate short timings.
        watchdog = threading.Timer(timeout, process.kill)
        watchdog.start()
        out, err = process.communicate()
        watchdog.cancel()
    if process.returncode:
        raise OSError(f"{argv[0]} exited {process.returncode}: {err.strip()}")
    return out


def wait_for(what: str, ready: Callable[[], object], limit: float = 60,
             pause: float = 0.05) -> None:
    """Poll until ready() is true, treating OSError as not ready."""
    deadline = time.monotonic() + limit
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if ready():
                return
        time.sleep(pause)
    raise TimeoutError(f"gave up waiting for {what}")


def show_logs(directory: Path) -> None:
    for log in sorted(directory.rglob("*.log")):
        tail = log.read_text(errors="replace").splitlines()[-10:]
        print(f"--- {log}", *tail, sep="\n", file=sys.stderr)


@contextlib.contextmanager
def state_directory() -> Iterator[Path]:
    """Yield an empty directory, and show the end of each log in it on failure."""
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as name:
        try:
            yield Path(name)
        except Exception:
            show_logs(Path(name))
            raise


@contextlib.contextmanager
def daemon(log: Path, *argv: str) -> Iterator[int]:
    """Yield the id of a process that runs in a group of its own until the block ends."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
