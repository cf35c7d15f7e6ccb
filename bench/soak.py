"""Keep a cluster at full load, on this disk and then with slow syncs, and count its elections."""

import argparse
import os
import shutil
import sys
import time
from pathlib import Path

import isolation
from compare import hardware
from loading import Targets, load
from measurements import COMPLETION_SLOTS, Effort, disk_sync, latency, throughput
from processes import run, state_directory
from system import Figures
from system_allot import Allot, ask

CONNECTIONS = 64
SWEEP_S = 1
FREE_BYTES_MIN = 2 << 30


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of each run (10)")
    parser.add_argument("--sync-ms", type=int, nargs="+", default=[0, 5],
                        help="a run for each, with that added to every sync (0 5)")
    options = parser.parse_args()
    if not 0 < options.minutes <= 50:
        parser.error("--minutes must be above 0 and at most 50")
    if not all(0 <= delay <= isolation.SYNC_MS_MAX for delay in options.sync_ms):
        parser.error(f"--sync-ms must be from 0 to {isolation.SYNC_MS_MAX}")
    return options


def sweep(seconds: float) -> None:
    """Jobs come faster than they can run, so cancel those that wait, or the queue has no bound."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(SWEEP_S)
        run("allot", "cancel", "--state=queued")
        if shutil.disk_usage(".").free < FREE_BYTES_MIN:
            raise OSError("the disk is nearly full: set TMPDIR to a larger one")


def count(state: str) -> int:
    return len(run("allot", "queue", f"--state={state}", timeout=600).splitlines()[1:])


def submits(table: Targets, title: str, figures: Figures) -> None:
    table.row(f"{title}: submits a second", f"{figures['per_s']:,.0f}")
    table.row("Their latency: median, p99, worst (ms)",
              ", ".join(f"{figures[key]:,.1f}" for key in ("p50_ms", "p99_ms", "max_ms")))


def soak(table: Targets, directory: Path, seconds: float) -> None:
    term = ask("cluster", "status")["term"]
    with load(directory / "dev/client.yaml", CONNECTIONS) as figures:
        began, busy = time.monotonic(), isolation.busy_cpu_seconds()
        sweep(seconds)
        elapsed, busy = time.monotonic() - began, isolation.busy_cpu_seconds() - busy
    run("allot", "cancel", "--state=queued")
    elections = ask("cluster", "status")["term"] - term
    succeeded, failed = count("succeeded"), count("failed")

    submits(table, f"Beside running jobs and cancellations, for {elapsed:.0f} s", figures)
    table.row("The generator's CPU (cores)", f"{figures['generator_cores']:.2f}")
    table.row("Jobs run to completion", f"{succeeded:,}", "some", succeeded > 0)
    table.row("Jobs that failed", f"{failed:,}", "0", failed == 0)
    table.row("Processors busy", f"{busy / elapsed / (os.cpu_count() or 1):.0%}")
    table.row("Elections", str(elections), "0", elections == 0)


def main() -> int:
    options = parse_arguments()
    isolation.enter(keeps_cgroups=False, syncs_ms=options.sync_ms)
    allot, seconds = Allot(), options.minutes * 60
    print(f"{allot.version()}; {hardware()}; a sync takes {disk_sync()['p50_ms']:.2f} ms.\n")
    table = Targets()
    effort = Effort(seconds=min(10, seconds / 4))
    submits(table, "One connection, and no job starts", latency(allot, effort))
    submits(table, f"{CONNECTIONS} connections, and no job starts", throughput(allot, effort))
    with state_directory() as directory, allot.cluster(directory, True, COMPLETION_SLOTS):
        soak(table, directory, seconds)
    print()
    return 0 if table.are_met else 1


if __name__ == "__main__":
    sys.exit(main())
