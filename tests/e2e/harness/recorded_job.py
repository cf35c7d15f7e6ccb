"""A job that writes down what happens to it, by its own clock. recorder.py runs and reads it."""

import json
import os
import signal
import sys
import time
from pathlib import Path

directory, on_notice, seconds = Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def process_start():
    """By the kernel's record, to the tick below, since the interpreter is slow to reach here."""
    ticks = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    return int(ticks) / os.sysconf("SC_CLK_TCK")


def record(**fields):
    # One appending write, so that a reader never sees half a line.
    with open(directory / "events", "ab", buffering=0) as events:
        events.write(json.dumps({"pid": os.getpid(), **fields}).encode() + b"\n")


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
started = process_start()
record(
    started=started, job=int(os.environ["ALLOT_JOB_ID"]), attempt=int(os.environ["ALLOT_ATTEMPT"]),
    rank=int(os.environ["ALLOT_NODE_RANK"]), env=dict(os.environ))

release = directory / "release"
while now() < started + seconds and not release.exists():
    if signal.sigtimedwait([signal.SIGTERM], 0.05):
        record(noticed=now())
        if on_notice == "exit":
            record(ended=now())
            sys.exit(128 + signal.SIGTERM)

record(ended=now())
sys.exit(int(release.read_text()) if release.exists() else 0)
