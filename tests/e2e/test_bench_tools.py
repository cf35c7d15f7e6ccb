"""What the benchmarks' verdicts rest on: that syncs are slowed, and that a miss is called one."""

import sys
from pathlib import Path

import pytest

from harness import BIN, commands

BENCH = Path(__file__).parents[2] / "bench"
DELAY_MS = 40

SYNCS = """
import os, time
plain = os.open("file", os.O_WRONLY | os.O_CREAT)
synchronous = os.open("file", os.O_WRONLY | os.O_DSYNC)
for sync in (lambda: os.fsync(plain), lambda: os.fdatasync(plain),
             lambda: os.pwrite(synchronous, b"a", 0),
             lambda: os.pwritev(plain, [b"b"], 1, os.RWF_DSYNC)):
    began = time.monotonic()
    sync()
    print((time.monotonic() - began) * 1000)
os.pwrite(plain, b"c", 2)
"""


def test_each_kind_of_sync_is_slowed_and_still_done(tmp_path):
    result = commands.run(BIN / "allot-slow-sync", DELAY_MS, sys.executable, "-c", SYNCS,
                          cwd=tmp_path, status=None)
    if "cannot filter" in result.stderr:
        pytest.skip(result.stderr)
    assert [float(ms) >= DELAY_MS for ms in result.stdout.split()] == [True] * 4, result.stderr
    assert (tmp_path / "file").read_text() == "abc"


@pytest.mark.parametrize("rate, frozen_ms, missed", [(400, 500, 0), (399, 500, 1), (399, 501, 2)])
def test_targets_are_judged_by_their_own_bounds(rate, frozen_ms, missed):
    results = {
        "throughput": {"allot": {"per_s": rate}, "etcd": {"per_s": 100}},
        "kill": {"allot": {"median_ms": 10}, "etcd": {"median_ms": 1000}},
        "freeze": {"allot": {"median_ms": frozen_ms}, "etcd": {"median_ms": 5000}},
    }
    script = f"import table; raise SystemExit(not table.judge({results}, 'allot'))"
    result = commands.run(sys.executable, "-Bc", script, cwd=BENCH, status=min(missed, 1))
    assert result.stdout.count("missed") == missed
    assert result.stdout.count(": met") == 3 - missed
