"""Ten thousand executors lose their leader, and find the next."""

import argparse
import contextlib
import itertools
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import isolation
from loading import Targets
from pretend_nodes import Fleet, all_back, cpu_seconds, fleet, heap_bytes, proc_figure
from processes import run, state_directory, wait_for
from system_allot import ask

BACK_SECONDS = 10
ARRAY_MAX = 10_000
GPUS = 8
FAULTS = {"kill": "Leader killed", "freeze": "Leader frozen", "restart": "All replicas restarted"}
LAYOUTS = {"spread": "spread over the replicas", "crowded": "all on the leader"}
LOADS = {"idle": "idle", "running": "running jobs"}


class Case(NamedTuple):
    load: str
    layout: str
    fault: str


class Lab:
    """Three replicas as `allot dev up` starts them, with no nodes."""

    def __init__(self, directory: Path, nodes: int) -> None:
        self.directory, self.nodes = directory / "dev", nodes
        self.config = self.directory / "client.yaml"
        os.environ["ALLOT_CONFIG"] = str(self.config)
        self.start()
        run("allot", "budget", "set", "bench", "--weight", "1")

    def start(self) -> None:
        run("allot", "dev", "up", "--dir", str(self.directory), "--nodes", "0", "--timeout", "1m")

    def replicas(self) -> list[dict[str, Any]]:
        """The leader first."""
        leader = ask("cluster", "status")["leader"]
        replicas = ask("dev", "status", "--dir", str(self.directory))["replicas"]
        return sorted(replicas, key=lambda replica: bool(replica["name"] != leader))

    def count_up(self) -> int:
        return sum(node["state"] == "up" for node in ask("node", "list"))

    def count_lost(self) -> int:
        lines = run("allot", "ledger", "export", timeout=600).splitlines()
        return sum(json.loads(line).get("event") == "lost" for line in lines)

    @contextlib.contextmanager
    def fleet(self, case: Case, attempts: int) -> Iterator[Fleet]:
        through = [f"--through={self.replicas()[0]['address']}"] * (case.layout == "crowded")
        jobs = self.nodes * attempts * (case.load == "running")
        with fleet(self.config, self.directory / "fleet.log", self.nodes, *through) as nodes:
            if not all_back(nodes.wait(all_back)):
                raise TimeoutError("the nodes did not all join")
            for first in range(0, jobs, ARRAY_MAX):
                run("allot", "submit", "--budget", "bench", "--gpus", str(GPUS // attempts),
                    "--min-runtime", "8h", "--array", f"1-{min(jobs - first, ARRAY_MAX)}",
                    "--", "sleep", "8h")
            if nodes.wait(lambda counts: counts["running"] == jobs, 300)["running"] != jobs:
                raise TimeoutError("the jobs did not all start")
            yield nodes
            if jobs:
                run("allot", "cancel", "--budget", "bench", "--timeout", "1m")
                nodes.wait(lambda counts: not counts["running"] + counts["unreleased"])


def position() -> tuple[int, int]:
    """The term and the length of the log, by a read that adds nothing to it."""
    status = ask("cluster", "status", "--stale")
    return status["term"], max(replica["applied_index"] for replica in status["replicas"])


def is_gone(pid: int) -> bool:
    return not Path(f"/proc/{pid}").exists()


def fail_over(lab: Lab, nodes: Fleet, case: Case, calm: float, targets: Targets) -> None:
    time.sleep(calm)
    replicas = lab.replicas()
    victims = [replica["pid"] for replica in replicas[:3 if case.fault == "restart" else 1]]
    term, before = position()[0], nodes.mark()
    survivors = [replica["pid"] for replica in replicas[len(victims):]]
    began, cpu = time.monotonic(), {pid: cpu_seconds(pid) for pid in [nodes.pid, *survivors]}
    for pid in victims:
        os.kill(pid, signal.SIGSTOP if case.fault == "freeze" else signal.SIGKILL)
    if case.fault == "restart":
        wait_for("the replicas to end", lambda: all(map(is_gone, victims)))
        lab.start()
    nodes.wait(all_back)
    generator, *used = (cpu_seconds(pid) - was for pid, was in cpu.items())
    used = used or [cpu_seconds(replica["pid"]) for replica in lab.replicas()]
    time.sleep(calm)  # A node that is back and drops out again was not back.
    after = nodes.wait(all_back)
    seconds = after["last_welcome_ms"] / 1000 - began
    elections, up = ask("cluster", "status")["term"] - term, lab.count_up()
    disturbed = before["running"] - after["running"] + after["started"]

    on_leader = before[f"through {replicas[0]['address']}"]
    targets.row(
        f"{FAULTS[case.fault]}, with {on_leader:,} nodes on it and {before['running']:,} attempts",
        f"{up:,} back in {seconds:.1f} s; {elections} election{'s' * (elections != 1)}, "
        f"{after['hellos']:,} hellos, {disturbed} attempts disturbed; "
        f"CPU {sum(used):.1f} s in the replicas, {generator:.1f} s in the generator",
        f"all in {BACK_SECONDS} s, none disturbed",
        all_back(after) and up == lab.nodes and seconds <= BACK_SECONDS and not disturbed)
    if case.fault == "freeze":
        os.kill(victims[0], signal.SIGKILL)
    if case.fault != "restart":
        wait_for("the replica to end", lambda: is_gone(victims[0]))
        lab.start()


def watch_idle(lab: Lab, nodes: Fleet, seconds: float, bare: list[int], targets: Targets) -> None:
    pids = [replica["pid"] for replica in lab.replicas()]
    time.sleep(min(seconds, 5))  # Records are written a little after their entries.
    nodes.mark()
    (term, index), cpu = position(), [cpu_seconds(pid) for pid in [*pids, nodes.pid]]
    written = proc_figure(pids[0], "io", "write_bytes")
    time.sleep(seconds)
    written = proc_figure(pids[0], "io", "write_bytes") - written
    cores = [(cpu_seconds(pid) - was) / seconds for pid, was in zip([*pids, nodes.pid], cpu)]
    (last_term, last_index), hellos = position(), nodes.counts()["hellos"]

    targets.row(f"Idle for {seconds:.0f} s: log entries, bytes that the leader wrote to disk",
                f"{last_index - index}, {written:,}", "at most 2 entries", last_index - index <= 2)
    targets.row("Elections and reconnections meanwhile", f"{last_term - term}, {hellos}", "0, 0",
                last_term == term and not hellos)
    targets.row("CPU of the leader, the followers, and the generator (cores)",
                ", ".join(f"{one:.3f}" for one in cores))
    targets.row("Heap for each node, on the leader and the followers (KB)", ", ".join(
        f"{(heap_bytes(pid) - was) / lab.nodes / 1000:.1f}" for pid, was in zip(pids, bare)))


def widen_ports(lab: Lab) -> None:
    """In this network namespace only. Real nodes each have ports of their own."""
    taken = [one[key].rpartition(":")[2] for one in lab.replicas() for key in ("address", "http")]
    Path("/proc/sys/net/ipv4/ip_local_reserved_ports").write_text(",".join(taken))
    Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("1024 65535")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run fleet", description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000, help="(default: 10,000)")
    parser.add_argument("--attempts", type=int, default=2, choices=[1, 2, 4, 8],
                        help="on each node that is running jobs (default: 2)")
    parser.add_argument("--idle", type=float, default=70, metavar="SECONDS",
                        help="0 leaves it out (default: 70, which is longer than a node's silence)")
    parser.add_argument("--calm", type=float, default=6, metavar="SECONDS",
                        help="before and after each fault (default: 6)")
    for name, choices in [("faults", FAULTS), ("layouts", LAYOUTS), ("loads", LOADS)]:
        parser.add_argument(f"--{name}", nargs="*", choices=choices, default=list(choices),
                            help="; ".join(choices.values()).lower() + " (default: each)")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    isolation.enter(keeps_cgroups=False)
    with state_directory() as directory:
        lab, targets = Lab(directory, options.nodes), Targets()
        widen_ports(lab)
        if options.idle:
            bare = [heap_bytes(replica["pid"]) for replica in lab.replicas()]
            with lab.fleet(Case("idle", "spread", ""), options.attempts) as nodes:
                watch_idle(lab, nodes, options.idle, bare, targets)
        for case in itertools.starmap(
                Case, itertools.product(options.loads, options.layouts, options.faults)):
            if (case.layout, case.fault) != ("crowded", "restart"):
                with lab.fleet(case, options.attempts) as nodes:
                    fail_over(lab, nodes, case, options.calm, targets)
        lost = lab.count_lost()
        targets.row("Nodes marked lost, in the whole run", str(lost), "0", not lost)
    return 0 if targets.are_met else 1


if __name__ == "__main__":
    sys.exit(main())
