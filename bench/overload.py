"""Users offer far more than the cluster can take, while its nodes go on finishing jobs."""

import argparse
import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import isolation
from fleet import Lab
from loading import Targets
from pretend_nodes import Counts, all_back, fleet, heap_bytes
from processes import run, show_logs, state_directory
from system_allot import JOB, ask

USERS = 8
NODES = 100
ANSWER_MS = 500
EXIT_MS = 1000
HEAP_BYTES = 512e6  # Apart from the jobs that were accepted,
JOB_BYTES = 1000    # which get this much each.


class Flood(NamedTuple):
    title: str
    options: str


FLOODS = {
    "connections": Flood("6,000 connections, 4 submissions each", "--connections=6000 --window=4"),
    "pipelined": Flood("200 connections, 1,000 submissions each",
                       "--connections=200 --window=1000"),
    "large": Flood("800 connections, a submission of 1 MB each",
                   "--connections=800 --bytes=1000000"),
    "arrays": Flood("32 connections, 4 arrays of 10,000 each",
                    "--connections=32 --window=4 --array=10000"),
    "deaf": Flood("200 connections, 1,000 listings each, never read",
                  "--connections=200 --window=1000 --list --deaf"),
}
ROUTES = {"leader": slice(0, 1), "followers": slice(1, 3)}


@contextlib.contextmanager
def cluster(directory: Path) -> Iterator[Lab]:
    lab = Lab(directory, NODES)
    pids = [replica["pid"] for replica in lab.replicas()]
    try:
        yield lab
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGKILL)


def add_user(directory: Path, name: str, addresses: list[str]) -> Path:
    lines = run("allot", "user", "add", name, "--budget", "bench", "--unix-user", "nobody")
    credentials = [line for line in lines.splitlines() if line.startswith(("identity:", "key:"))]
    path = directory / f"{name}.yaml"
    path.touch(mode=0o600)
    path.write_text("\n".join([f"replicas: {json.dumps(addresses)}", *credentials, ""]))
    return path


class Outcome(NamedTuple):
    flood: Counts
    probe: Counts
    heap_growth: int
    bystander_ms: list[float]  # Each submitted one job.
    bystander_failures: int


def offer(command: list[str], options: list[str], pids: list[int], bystander: Path) -> Outcome:
    """Meanwhile each of its users submits one small job at a time on one more connection, which is
    the probe, and another user runs `allot submit`."""
    before, growth, times, failures = [heap_bytes(pid) for pid in pids], 0, [], 0
    environment = os.environ | {"ALLOT_CONFIG": str(bystander)}
    with (subprocess.Popen([*command, "--paced"], stdout=subprocess.PIPE) as probe,
          subprocess.Popen([*command, *options], stdout=subprocess.PIPE) as flood):
        while flood.poll() is None:
            began = time.monotonic()
            with subprocess.Popen(["allot", "submit", *JOB, "--", "true"], env=environment,
                                  stdout=subprocess.DEVNULL) as submit:
                while submit.poll() is None:
                    growth = max(growth, *(heap_bytes(pid) - was for pid, was in zip(pids, before)))
                    time.sleep(0.01)
            times.append((time.monotonic() - began) * 1000)
            failures += submit.returncode != 0
            time.sleep(0.05)
        printed = [process.communicate()[0] for process in (flood, probe)]
    if flood.returncode or probe.returncode:
        raise OSError("allot-flood failed")
    return Outcome(json.loads(printed[0]), json.loads(printed[1]), growth, sorted(times), failures)


def newest_job() -> int:
    return int(run("allot", "submit", *JOB, "--timeout", "1m", "--", "true"))


def report(outcome: Outcome, nodes: Counts, stored: int, targets: Targets) -> None:
    flood, probe, times = outcome.flood, outcome.probe, outcome.bystander_ms
    targets.row("Requests accepted, and told to retry", f"{flood['accepted']:,}, {flood['busy']:,}")
    if flood["busy"]:
        targets.row("The flood's wait for that, behind its own requests: median",
                    f"{flood['busy_p50_ms']:,} ms")
    if probe["busy"]:
        targets.row("The probe's wait for that: median, 99th percentile",
                    f"{probe['busy_p50_ms']:,} ms, {probe['busy_p99_ms']:,} ms",
                    f"at most {ANSWER_MS} ms", probe["busy_p99_ms"] <= ANSWER_MS)
    targets.row("The probe's wait when accepted: median, 99th percentile",
                f"{probe['accepted_p50_ms']:,} ms, {probe['accepted_p99_ms']:,} ms")
    targets.row("Another user's `allot submit`: median, worst, failures",
                f"{times[len(times) // 2]:,.0f} ms, {times[-1]:,.0f} ms, "
                f"{outcome.bystander_failures}", "no failure", not outcome.bystander_failures)
    targets.row("An exit, until it is on record: median, 99th percentile",
                f"{nodes['exit_p50_ms']:,} ms, {nodes['exit_p99_ms']:,} ms",
                f"at most {EXIT_MS:,} ms",
                nodes["released"] > 0 and nodes["exit_p99_ms"] <= EXIT_MS)
    bound = HEAP_BYTES + JOB_BYTES * stored
    targets.row(f"Growth of the largest heap, with {stored:,} new jobs",
                f"{outcome.heap_growth / 1e6:,.0f} MB", f"at most {bound / 1e6:,.0f} MB",
                outcome.heap_growth <= bound)
    acknowledged = flood["jobs"] + probe["jobs"] + len(times) - outcome.bystander_failures
    unknown = flood["unanswered_jobs"] + probe["unanswered_jobs"] + outcome.bystander_failures
    targets.row("Jobs stored without an acknowledgement", f"{stored - acknowledged:,}",
                f"at most the {unknown:,} unanswered", 0 <= stored - acknowledged <= unknown)


def measure(flood: Flood, route: str, seconds: float, targets: Targets) -> None:
    with state_directory() as directory, cluster(directory) as lab, fleet(
            lab.config, directory / "fleet.log", NODES, "--run-ms=1000") as nodes:
        replicas = lab.replicas()
        addresses = [replica["address"] for replica in replicas[ROUTES[route]]]
        bystander, *users = (add_user(directory, f"u{i}", addresses) for i in range(USERS + 1))
        nodes.wait(all_back)
        run("allot", "submit", *JOB, "--array", "1-10000", "--", "true")
        first, term = newest_job(), ask("cluster", "status")["term"]
        nodes.mark()
        outcome = offer(["allot-flood", *map(str, users), f"--duration-ms={seconds * 1000:.0f}"],
                        flood.options.split(), [replica["pid"] for replica in replicas], bystander)
        counts, stored = nodes.counts(), newest_job() - first - 1
        elections = ask("cluster", "status")["term"] - term
        lost = sum(node["state"] == "lost" for node in ask("node", "list"))
        if elections or lost:
            show_logs(directory)

        targets.row(f"**{flood.title}; at the {route}**", "")
        report(outcome, counts, stored, targets)
        targets.row("Elections, nodes lost, nodes' reconnections",
                    f"{elections}, {lost}, {counts['hellos']}", "no election, none lost",
                    not elections and not lost)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run overload", description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of each flood (default: 10)")
    parser.add_argument("--floods", nargs="+", choices=FLOODS, default=list(FLOODS),
                        help="(default: each)")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES),
                        help="where the users connect (default: each)")
    options = parser.parse_args()
    isolation.enter(keeps_cgroups=False)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    targets = Targets()
    for name in options.floods:
        for route in options.routes:
            measure(FLOODS[name], route, options.seconds, targets)
    return 0 if targets.are_met else 1


if __name__ == "__main__":
    sys.exit(main())
