"""Measure what a queue of 10,000, 100,000 and a million jobs costs, and print a Markdown table."""

import argparse
import contextlib
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import isolation
from crowd import PATIENCE, add_users, disk_bytes, fill
from pretend_nodes import cpu_seconds, heap_bytes
from processes import daemon, run, state_directory, wait_for
from system import Figures
from system_allot import JOB, Allot, ask

TARGET_JOBS = 1_000_000
SLACK = 1.5  # For noise, and for the caches that a larger state misses.
SWEEP_MAX = 100_000  # Jobs that one command may cancel.
RESTARTS = 3
INSPECTION_DELAY_S = 5  # From storage/store.c.


class Row(NamedTuple):
    title: str
    figure: str
    grows: bool | None = True  # In step with the jobs, or not at all; None is not judged.
    most: float | None = None  # With TARGET_JOBS.


ROWS = [
    Row("Submits a second", "per_s", None),
    Row("To submit them all (s)", "fill_s"),
    Row("The largest replica's heap (MB)", "heap_mb"),
    Row("That heap for each job (bytes)", "heap_each", False, 1000),
    Row("A replica's data directory (MB)", "disk_mb"),
    Row("`allot queue` (ms)", "table_ms"),
    Row("`allot queue --json` (ms)", "json_ms"),
    Row("`allot queue --user`, for one of them (ms)", "user_ms"),
    Row("`allot status` (ms)", "status_ms", False),
    Row("`allot why` (ms)", "why_ms", False),
    Row("A follower restarts, to its first answer (s)", "one_s", True, 3),
    Row("All three restart, to the next accepted job (s)", "all_s", True, 3),
    Row("`allot cancel` of a tenth of them (ms)", "cancel_ms"),
    Row("Elections, apart from the restarts'", "elections", None, 0),
]


def timed_ms(*arguments: str) -> float:
    began = time.monotonic()
    subprocess.run(["allot", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                   check=True)
    return 1000 * (time.monotonic() - began)


def time_reads(jobs: int) -> Figures:
    listings: dict[str, list[str]] = {
        "table_ms": [], "json_ms": ["--json"], "user_ms": ["--user", "user-1"]}
    figures = {name: statistics.median(timed_ms("queue", *flags) for _ in range(5))
               for name, flags in listings.items()}
    chosen = random.Random(1).sample(range(2, jobs + 2), 21)
    for command in ["status", "why"]:
        figures[f"{command}_ms"] = statistics.median(timed_ms(command, str(job)) for job in chosen)
    return figures


def is_listening(replica: Any) -> bool:
    host, port = replica["address"].rsplit(":", 1)
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def restart(lab: Path, replicas: list[Any], stack: contextlib.ExitStack,
            serve: Callable[[], object]) -> float:
    """Kill the replicas. Return the seconds from starting them again until `serve` returns."""
    for replica in replicas:
        os.kill(replica["pid"], signal.SIGKILL)
    wait_for("the replicas to die", lambda: not any(map(is_listening, replicas)))
    began = time.monotonic()
    for replica in replicas:
        home = lab / replica["name"]
        replica["pid"] = stack.enter_context(
            daemon(home / "again.log", "allot-server", "--config", str(home / "server.yaml")))
    # So that no client's back-off is counted.
    wait_for("a replica", lambda: any(map(is_listening, replicas)), PATIENCE)
    serve()
    return time.monotonic() - began


def time_restarts(lab: Path, replicas: list[Any], last_job: int,
                  stack: contextlib.ExitStack) -> Figures:
    follower = next(replica for replica in replicas if replica["role"] == "follower")
    alone = lab.parent / "follower.yaml"
    alone.touch(mode=0o600)
    alone.write_text("\n".join([f'replicas: ["{follower["address"]}"]', *(
        line for line in (lab / "client.yaml").read_text().splitlines()
        if line.startswith(("identity:", "key:")))]))

    def read() -> None:
        wait_for("the last job", lambda: run("env", f"ALLOT_CONFIG={alone}", "allot", "status",
                                             str(last_job), "--stale"), PATIENCE)

    def write() -> None:
        run("allot", "submit", *JOB, "--timeout", f"{PATIENCE}s", "--", "true", timeout=PATIENCE)

    return {name: statistics.median(restart(lab, some, stack, serve) for _ in range(RESTARTS))
            for name, some, serve in [("one_s", [follower], read), ("all_s", replicas, write)]}


def wait_for_inspection(replicas: list[Any]) -> None:
    """Soon after it starts, a replica reads all of its records to check them."""
    def is_idle() -> bool:
        before = sum(cpu_seconds(replica["pid"]) for replica in replicas)
        time.sleep(1)
        return sum(cpu_seconds(replica["pid"]) for replica in replicas) - before < 0.2

    time.sleep(INSPECTION_DELAY_S)
    wait_for("the replicas to fall idle", is_idle, PATIENCE)


def time_sweep(sweeper: str, jobs: int) -> float:
    """The first user, who has a tenth of the jobs, cancels them all."""
    administrator, os.environ["ALLOT_CONFIG"] = os.environ["ALLOT_CONFIG"], sweeper
    taken = timed_ms("cancel", "--state", "queued", "--timeout", "10m")
    os.environ["ALLOT_CONFIG"] = administrator
    if len(ask("queue", "--state", "cancelled")) != jobs // 10:
        sys.exit("the wrong number of jobs was cancelled")
    return taken


def term() -> int:
    return int(ask("cluster", "status")["term"])


def measure(jobs: int, users: int) -> Figures:
    print(f"Queueing {jobs:,} jobs", file=sys.stderr)
    with state_directory() as directory, Allot().cluster(directory), \
            contextlib.ExitStack() as restarted:
        lab = directory / "dev"
        configs, first_term = add_users(directory, users), term()
        figures = fill(configs, jobs)
        figures["fill_s"] = jobs / figures["per_s"]
        figures |= time_reads(jobs)
        replicas = ask("dev", "status", "--dir", str(lab))["replicas"]
        heap = max(heap_bytes(replica["pid"]) for replica in replicas)
        figures |= {"heap_mb": heap / 1e6, "heap_each": heap / jobs,
                    "disk_mb": disk_bytes(lab / "r1/data") / 1e6, "elections": term() - first_term}
        figures |= time_restarts(lab, replicas, jobs + 1, restarted)
        if run("allot", "queue", "--state", "queued").count("\n") != jobs + 1 + RESTARTS:
            sys.exit("the restarted cluster does not list every job")
        wait_for_inspection(replicas)
        first_term = term()
        figures["cancel_ms"] = time_sweep(configs[0], jobs)
        figures["elections"] += term() - first_term
    return figures


def judge(row: Row, columns: dict[int, Figures]) -> tuple[str, str, bool]:
    """The growth between the two largest sizes, the targets, and whether they are met."""
    growth, targets, is_met = "", [], True
    if row.most is not None and (TARGET_JOBS in columns or not row.most):
        judged = [columns[TARGET_JOBS]] if row.most else columns.values()
        targets.append(f"at most {row.most:,}{' at a million' if row.most else ''}")
        is_met = all(figures[row.figure] <= row.most for figures in judged)
    if row.grows is not None and len(columns) > 1:
        small, large = sorted(columns)[-2:]
        times = columns[large][row.figure] / columns[small][row.figure]
        most = SLACK * (large / small if row.grows else 1)
        growth = f"{times:.1f}"
        targets.append(f"growth at most {most:.3g}")
        is_met &= times <= most
    return growth, ", ".join(targets) + ("" if is_met else " **missed**"), is_met


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run scale", description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[10_000, 100_000, TARGET_JOBS],
                        help="the length of each queue (default: 10000 100000 1000000)")
    parser.add_argument("--users", type=int, default=200, help="(default: 200)")
    options = parser.parse_args()
    if options.users < 65 or not 100 <= min(options.jobs) <= max(options.jobs) <= 10 * SWEEP_MAX:
        parser.error("give at least 65 users, and from 100 to 1000000 jobs")
    isolation.enter(keeps_cgroups=False)
    columns = {jobs: measure(jobs, options.users) for jobs in sorted(options.jobs)}

    print("| Queued jobs |", *(f"{jobs:,} |" for jobs in columns), "Growth | Target |")
    print("|---|" + "--:|" * (len(columns) + 1) + "---|")
    are_met = True
    for row in ROWS:
        growth, target, is_met = judge(row, columns)
        values = [figures[row.figure] for figures in columns.values()]
        cells = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values]
        print("| " + " | ".join([row.title, *cells, growth, target]) + " |")
        are_met &= is_met
    size = columns[max(columns)]["environment_bytes"]
    print(f"\n{options.users} users; each job's environment has {size:,} bytes.")
    return 0 if are_met else 1


if __name__ == "__main__":
    sys.exit(main())
