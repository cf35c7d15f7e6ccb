"""allot-fleet in the background, and what the replicas use meanwhile."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Counts = dict[str, int]


class Fleet:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self.pid = process.pid

    def _ask(self, line: str) -> Counts:
        assert self._process.stdin and self._process.stdout
        print(line, file=self._process.stdin, flush=True)
        counts: Counts = json.loads(self._process.stdout.readline())
        return counts

    def counts(self) -> Counts:
        """Since the last mark: see print_counts in fleet.c."""
        return self._ask("")

    def mark(self) -> Counts:
        """Return the counts, and start them again."""
        return self._ask("mark")

    def wait(self, ready: Callable[[Counts], bool], limit: float = 120) -> Counts:
        """Return the first counts that are ready, or else those at the limit."""
        deadline = time.monotonic() + limit
        while not ready(counts := self.counts()) and time.monotonic() < deadline:
            time.sleep(0.2)
        return counts


def all_back(counts: Counts) -> bool:
    return counts["back"] == counts["nodes"]


@contextlib.contextmanager
def fleet(config: Path, log: Path, nodes: int, *options: str) -> Iterator[Fleet]:
    """The nodes have been added, and are dialling, when the block begins."""
    command = ["allot-fleet", str(config), f"--nodes={nodes}", *options]
    pipe = subprocess.PIPE
    with log.open("ab") as errors, subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=errors, text=True) as process:
        assert process.stdout
        try:
            if not process.stdout.readline():
                raise OSError(f"allot-fleet exited {process.wait()}")
            yield Fleet(process)
        finally:
            process.kill()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def proc_figure(pid: int, file: str, name: str) -> int:
    """A number from /proc/PID/status or /proc/PID/io."""
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def heap_bytes(pid: int) -> int:
    """Resident memory that no file backs, so not the map of the database."""
    return proc_figure(pid, "status", "RssAnon") * 1024
