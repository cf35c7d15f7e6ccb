"""Real Allot clusters for end-to-end tests. docs/testing.md shows how to write one."""

from harness.cluster import Cluster
from harness.commands import BIN, ROOT, allot
from harness.processes import is_running
from harness.recorder import Recorder, now
from harness.waiting import PATIENCE, holds_for, wait_until

__all__ = [
    "BIN", "PATIENCE", "ROOT", "Cluster", "Recorder", "allot", "holds_for", "is_running", "now",
    "wait_until",
]
