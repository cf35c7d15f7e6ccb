"""What the measurements need from a system. To add one, subclass this and list it in compare.py."""

import itertools
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from launcher import Command, closed_loop
from processes import run

Figures = dict[str, float]

PAYLOAD = "v" * 200
SLOTS = 8  # The jobs that a node can run at once, unless a measurement asks for more.
SUBMITTERS = 8  # Of trivial jobs.

_serial = itertools.count()


def fresh_name() -> str:
    return f"j{next(_serial)}"


class System(ABC):
    """A fresh cluster for each measurement: its replicas, and one node if it runs jobs.

    A write stores one named item: a job that stays queued, or a key. Methods that write raise
    OSError unless the write was acknowledged. A target tells a client to use one replica.
    """

    name: str
    probe_interval_s = 0.02  # Between the new clients that look for the end of an outage.

    def obstacle(self) -> str:
        """Why it cannot be measured here, if it cannot."""
        return ""

    @abstractmethod
    def version(self) -> str:
        ...

    @abstractmethod
    def cluster(self, directory: Path, idle: bool = False,
                slots: int = SLOTS) -> AbstractContextManager[None]:
        """Run a fresh cluster. Its node is kept full, so that writes start no job, unless idle."""

    @abstractmethod
    def replicas(self) -> dict[str, int]:
        """The process id of each replica by its target, with the leader first."""

    def await_standby(self) -> None:
        """Return once another replica is ready to take over. Only failovers call it."""

    @abstractmethod
    def write_command(self, target: str, name: str) -> Command:
        """What a person would type to write. Run it before asking for another target's."""

    @abstractmethod
    def stored(self, target: str) -> set[str]:
        """The names of all the items."""

    def write(self, target: str, name: str, timeout_ms: int = 10000) -> None:
        """Write once, on a new connection."""
        run("allot-load", self.name, target, f"--once={name}", f"--timeout-ms={timeout_ms}")

    def load(self, target: str, connections: int, seconds: float) -> Figures:
        """Keep one write in flight on each connection; see load.c for the figures."""
        options = [f"--connections={connections}", f"--duration-ms={round(seconds * 1000)}"]
        figures: Figures = json.loads(
            run("allot-load", self.name, target, *options, timeout=seconds + 60))
        return figures


class Scheduler(System):
    """A system that runs jobs. These methods use the leader, and each job takes one slot."""

    trivial_max = backlog_max = 10**6  # The most jobs that it is given.

    @abstractmethod
    def job_command(self, script: str, is_attached: bool = False) -> Command:
        """What a person would type to run a shell command; if attached, to see its output."""

    def launch(self, script: str) -> None:
        """Run a shell command as a job, and return once it has ended."""
        run(*self.job_command(script))
        self.await_idle()

    def submit_trivial(self, count: int) -> None:
        """Submit jobs that end at once, in the quickest way that takes a request for each."""
        self.submit_trivial_by_command(count)

    def submit_trivial_by_command(self, count: int) -> None:
        closed_loop((self.job_command("true") for _ in range(count)), SUBMITTERS)

    @abstractmethod
    def await_idle(self) -> None:
        """Return as soon as every job has ended."""

    @abstractmethod
    def succeeded(self) -> int:
        """How many jobs have run and exited 0, by the system's own record."""

    @abstractmethod
    def queue_up(self, count: int) -> None:
        """Leave that many jobs waiting for the full node."""

    @abstractmethod
    def list_command(self) -> Command:
        """What a person would type to see a line for each waiting job."""

    @abstractmethod
    def node_processes(self) -> list[int]:
        """The daemon of the idle node, and then any process that it keeps beside it."""


class Preemptive(Scheduler):
    @abstractmethod
    def preempt(self, victim: str, successor: str, running: Callable[[], object]) -> None:
        """Fill the node with one bash command, call `running`, and preempt it for another.

        Returns once the second has ended.
        """
