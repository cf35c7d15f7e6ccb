"""Measure Allot beside its peers, in one run, and print a Markdown table."""

import argparse
import os
import platform
import re
import shlex
import sys
import time
from pathlib import Path

import isolation
import table
from measurements import MEASUREMENTS, Effort, disk_sync
from system import System
from system_allot import Allot
from system_etcd import Etcd
from system_nomad import Nomad
from system_slurm import Slurm

PEERS: dict[str, System] = {peer.name: peer for peer in [Slurm(), Nomad(), Etcd()]}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=list(MEASUREMENTS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    for name, kind, default, meaning in [
        ("seconds", float, Effort.seconds, "of each timed loop"),
        ("trials", int, Effort.trials, "of each kind of failover"),
        ("jobs", int, Effort.jobs, "to run to completion"),
        ("queued", int, Effort.queued, "jobs in the backlog"),
        ("sync-ms", int, 0, "added to every sync; no target is then judged"),
    ]:
        parser.add_argument(f"--{name}", type=kind, default=default, metavar="N",
                            help=f"{meaning} ({default:,})")
    parser.add_argument("--cgroups", action="store_true", help="let jobs be put in cgroups")
    options = parser.parse_args()
    if not 0 < options.seconds <= 600 or options.trials < 1:
        parser.error("--seconds must be above 0 and at most 600, and --trials at least 1")
    if not (0 < options.jobs <= 10_000 and 0 < options.queued <= 1_000_000):
        parser.error("--jobs must be from 1 to 10,000, and --queued from 1 to 1,000,000")
    if not 0 <= options.sync_ms <= isolation.SYNC_MS_MAX:
        parser.error(f"--sync-ms must be from 0 to {isolation.SYNC_MS_MAX}")
    return options


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}"


def measure(names: list[str], systems: list[System], effort: Effort) -> table.Results:
    """A machine's speed drifts, so each peer that a target names is measured next to Allot."""
    turns = {Slurm.name: 0, Allot.name: 1, Etcd.name: 2}
    results: table.Results = {}
    for name in names:
        take, kind = MEASUREMENTS[name]
        for system in sorted(systems, key=lambda system: turns.get(system.name, len(turns))):
            began = time.monotonic()
            figures = take(system, effort) if isinstance(system, kind) else {}
            results.setdefault(name, {})[system.name] = figures
            if figures:
                shown = ", ".join(f"{key} {table.number(value)}" for key, value in figures.items())
                print(f"{name}, {system.name}, in {time.monotonic() - began:.0f} s: {shown}",
                      file=sys.stderr)
    return results


def main() -> int:
    options = parse_arguments()
    isolation.enter(options.cgroups, [options.sync_ms])
    effort = Effort(options.seconds, options.trials, options.jobs, options.queued)
    obstacles = {name: PEERS[name].obstacle() for name in options.peers}
    systems = [Allot(), *(PEERS[name] for name, obstacle in obstacles.items() if not obstacle)]
    sync_ms = disk_sync()["p50_ms"]

    began, foreign = time.monotonic(), isolation.foreign_cpu_seconds()
    results = measure(options.only, systems, effort)
    foreign = (isolation.foreign_cpu_seconds() - foreign) / (time.monotonic() - began)

    print(table.markdown(results, [system.name for system in systems]))
    are_met = options.sync_ms or table.judge(results, Allot.name)
    print(f"\n{', '.join(system.version() for system in systems)};",
          f"`{shlex.join(['bench/run', *sys.argv[1:]])}`.")
    print(f"{hardware()}; a sync takes {sync_ms:.2f} ms;",
          f"other programs used {max(foreign, 0):.2f} cores meanwhile.")
    for name, obstacle in obstacles.items():
        if obstacle:
            print(f"Left out {name}: {obstacle}.")
    if any(row[Allot.name].get("lost") for row in results.values()):
        sys.exit("Allot lost acknowledged writes")
    return 0 if are_met else 1


if __name__ == "__main__":
    sys.exit(main())
