"""Commands that are timed. They start with no pipe, thread or watchdog, which would add to it."""

import math
import os
import resource
import shutil
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

Command = list[str]
Figures = dict[str, float]

ERRORS = "commands.errors"


@cache
def _program(name: str) -> str:
    return shutil.which(name) or name


def begin(command: Command) -> int:
    """Start a command whose output is thrown away, and return its process id."""
    return os.posix_spawn(_program(command[0]), command, os.environb, file_actions=[
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDWR, 0),
        (os.POSIX_SPAWN_DUP2, 0, 1),
        (os.POSIX_SPAWN_OPEN, 2, ERRORS, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
    ])


def finish(pid: int = -1) -> int:
    """Wait for that child, or for any, and return its id. Raise OSError if it failed."""
    pid, status = os.waitpid(pid, 0)
    if status:
        said = Path(ERRORS).read_text(errors="replace")[-500:].strip()
        raise OSError(f"process {pid} exited {os.waitstatus_to_exitcode(status)}: {said}")
    return pid


def percentiles(seconds: list[float]) -> Figures:
    """By nearest rank, so below 100 samples p99 is the maximum."""
    ordered = sorted(seconds)
    ranks = {"p50_ms": 0.5, "p99_ms": 0.99}
    return {key: ordered[math.ceil(rank * len(ordered)) - 1] * 1000 for key, rank in ranks.items()}


def generator_cpu_seconds() -> float:
    """Of this process, and of the commands that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def closed_loop(commands: Iterable[Command], at_once: int, seconds: float = math.inf) -> Figures:
    """Keep that many running until the commands or the time run out."""
    running: dict[int, float] = {}
    latencies: list[float] = []

    def reap() -> None:
        started = running.pop(finish())
        latencies.append(time.monotonic() - started)

    began, cpu = time.monotonic(), generator_cpu_seconds()
    for command in commands:
        now = time.monotonic()
        running[begin(command)] = now
        if len(running) == at_once:
            reap()
        if now > began + seconds:
            break
    while running:
        reap()
    return rates(latencies, began, cpu)


def rates(latencies: list[float], began: float, cpu_before: float) -> Figures:
    """The figures that allot-load prints, for a load that has just ended."""
    elapsed = time.monotonic() - began
    return {"per_s": len(latencies) / elapsed, **percentiles(latencies),
            "generator_cores": (generator_cpu_seconds() - cpu_before) / elapsed}
