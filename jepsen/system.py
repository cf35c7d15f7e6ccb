"""Commands, system calls and waiting."""

import ctypes
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
libc = ctypes.CDLL(None, use_errno=True)


class SuiteError(Exception):
    """The suite could not do its work, which says nothing about Allot."""


def run(*command: str | Path, stdin: str = "", env: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, env=env)
    if result.returncode:
        raise SuiteError(f"`{' '.join(map(str, command))}` failed: {result.stderr.strip()}")
    return result.stdout


def call(function: str, *arguments: int) -> None:
    if getattr(libc, function)(*arguments) != 0:
        raise SuiteError(f"{function} failed: {os.strerror(ctypes.get_errno())}")


def wait_for(condition: Callable[[], object], seconds: float, pause: float = 0.02) -> bool:
    """Whether the condition came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True
