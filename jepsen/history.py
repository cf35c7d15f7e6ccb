"""Everything that a run saw. The checkers and the timeline read only this.

Times are seconds since the run began, by the kernel's boot clock, which no fault alters.
"""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Json = dict[str, Any]
Outcome = Literal["ok", "refused", "unknown"]


@dataclass
class Operation:
    """One request. After an unknown outcome, a write may take effect at any time or never."""

    client: str
    kind: str  # write, read, submit, cancel, drain or resume.
    start: float
    end: float
    outcome: Outcome
    key: str = ""  # A budget, a request id, a job or a node.
    value: Any = None  # The weight written, the weights read, or the submission.
    job: int | None = None  # That a submission was given.
    error: str = ""


@dataclass
class Fault:
    """One injection, from just before it began until it had been undone."""

    kind: str
    detail: str
    start: float
    end: float
    hosts: list[str]  # That it was aimed at.
    impaired: list[str]  # The replicas that cannot be counted on meanwhile.
    effect: str = ""


@dataclass
class Process:
    """One process of a job, by its own record."""

    job: int
    attempt: int
    rank: int
    node: str
    gpus: list[int]
    born: float  # No later than its fork.
    started: float | None = None  # It held its GPUs from then until at least `last_seen`.
    last_seen: float = 0
    noticed: float | None = None
    finished: bool = False  # It did all its work.
    clashed: bool = False  # Another process had one of its GPUs locked.


@dataclass
class Digest:
    """A replica's hash of one page of its records."""

    replica: str
    index: int
    first_key: str
    next_key: str | None
    sha256: str


@dataclass
class History:
    replicas: list[str] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    registers: dict[str, int] = field(default_factory=dict)  # Budgets, and their first weights.
    operations: list[Operation] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    stalls: list[tuple[float, float]] = field(default_factory=list)  # Of the machine itself.
    failures: list[tuple[float, str]] = field(default_factory=list)  # Of daemons, without a cause.
    digests: list[Digest] = field(default_factory=list)
    ended: float = 0  # When the clients stopped.
    # The rest is collected after the healing. None: the cluster did not answer.
    processes: list[Process] = field(default_factory=list)
    jobs: list[Json] | None = None  # As `allot status --json` gives them.
    ledger: str | None = None

    def __post_init__(self) -> None:
        self.origin = time.clock_gettime(time.CLOCK_BOOTTIME)

    def now(self) -> float:
        return round(time.clock_gettime(time.CLOCK_BOOTTIME) - self.origin, 6)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self), default=vars, indent=1) + "\n")
