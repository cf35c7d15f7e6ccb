"""Jobs that keep their own record, so that a test need not take the scheduler's word."""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from harness.waiting import wait_until


def now():
    """Seconds on the monotonic clock that recorded jobs use."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@dataclass
class Run:
    """One process of a recorded job. Times are by `now`, and None until they happen."""

    pid: int
    job: int
    attempt: int
    rank: int
    env: dict
    started: float
    noticed: float | None = None  # When SIGTERM arrived.
    ended: float | None = None  # Stays None if it is killed.


class Recorder:
    """A command to submit, and what its processes have written down.

    The job runs until `release` is called, `seconds` have passed, or its stop notice comes. With
    on_notice="ignore" it records the notice and carries on.
    """

    def __init__(self, directory, on_notice="exit", seconds=300):
        assert on_notice in ("exit", "ignore")
        self.directory = directory
        directory.mkdir()
        (directory / "events").touch()
        program = Path(__file__).with_name("recorded_job.py")
        self.command = [sys.executable, "-IS", program, directory, on_notice, seconds]

    def runs(self):
        """Every process that has started, in the order that they first wrote."""
        runs, by_pid = [], {}
        for line in (self.directory / "events").read_text().split("\n")[:-1]:
            event = json.loads(line)
            if "started" in event:
                runs.append(Run(**event))
                by_pid[event["pid"]] = runs[-1]
            else:
                vars(by_pid[event["pid"]]).update(event)
        return runs

    def wait(self, event="started", attempt=1, rank=0):
        """Return that Run once it has "started", "noticed" or "ended"."""
        def reached():
            runs = (run for run in self.runs() if (run.attempt, run.rank) == (attempt, rank))
            return next((run for run in runs if getattr(run, event) is not None), None)

        return wait_until(reached, f"attempt {attempt}, rank {rank} to have {event}")

    def release(self, exit_code=0):
        """Make every process, now or later, exit with this status."""
        draft = self.directory / "release.draft"
        draft.write_text(str(exit_code))
        draft.rename(self.directory / "release")
