"""Two million jobs run through a cluster that keeps an ended job for only a few seconds."""

import argparse
import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import isolation
from crowd import add_users, disk_bytes, fill
from loading import Targets
from pretend_nodes import Fleet, all_back, fleet, heap_bytes
from processes import run, state_directory
from system_allot import ask

ROUNDS = 8
NODES, WINDOW = 200, 2048
REQUEST_IDS_MAX = 1_000_000  # For each user.
HEAP_GROWTH_MAX, OTHER_GROWTH_MAX = 0.1, 0.1


class Sample(NamedTuple):
    jobs: int
    per_s: float
    heap: int
    disk: int
    parts: Counter[str]  # Bytes of the directory.
    ended_jobs: int
    request_ids: int


def run_round(lab: Path, users: list[str], nodes: Fleet, jobs: int, before: int) -> Sample:
    per_s = fill(users, jobs, f"--window={WINDOW}")["per_s"]
    nodes.wait(lambda counts: not counts["unreleased"] and not ask("queue"))
    census = json.loads(run("allot-census", str(lab / "r1/data")))
    parts = Counter({"Raft log": disk_bytes(lab / "r1/data", "log*")})
    for name, size in census["bytes"]:
        parts[name] += size
    heap = max(heap_bytes(replica["pid"])
               for replica in ask("dev", "status", "--dir", str(lab))["replicas"])
    print(f"{before + jobs:,} jobs have run", file=sys.stderr)
    return Sample(before + jobs, per_s, heap, disk_bytes(lab / "r1/data"), parts,
                  census["ended_jobs"], census["request_ids"])


def print_samples(samples: list[Sample]) -> None:
    def row(title: str, values: list[float], decimals: int = 0) -> None:
        print(f"| {title} |", *(f"{value:,.{decimals}f} |" for value in values))

    row("Jobs so far", [sample.jobs for sample in samples])
    print("|---|" + "--:|" * len(samples))
    row("Jobs a second", [sample.per_s for sample in samples])
    row("Ended jobs on record", [sample.ended_jobs for sample in samples])
    row("Request ids on record", [sample.request_ids for sample in samples])
    row("The largest replica's heap (MB)", [sample.heap / 1e6 for sample in samples], 1)
    row("A replica's data directory (MB)", [sample.disk / 1e6 for sample in samples], 1)
    for name, _ in sum((sample.parts for sample in samples), Counter[str]()).most_common():
        row(f"Of which {name}", [sample.parts[name] / 1e6 for sample in samples], 1)
    print()


def judge(samples: list[Sample], users: int, retention_s: int, targets: Targets) -> None:
    """Growth is from the middle of the run, when one user's request ids fill their table."""
    early, late = samples[:ROUNDS // 2], samples[ROUNDS // 2:]
    middle, last = early[-1], late[-1]
    jobs = last.jobs - middle.jobs
    growth = max(sample.heap for sample in late) / max(sample.heap for sample in early) - 1
    targets.row("The heap's peak in the second half, over that in the first", f"{growth:+.1%}",
                f"at most {HEAP_GROWTH_MAX:+.0%}", growth <= HEAP_GROWTH_MAX)
    ledger = last.parts["ledger"] - middle.parts["ledger"]
    other = last.disk - middle.disk - ledger
    targets.row("The ledger's growth in the second half (bytes a job)", f"{ledger / jobs:.0f}")
    if middle.request_ids < users * REQUEST_IDS_MAX:
        ids = last.parts["request ids"] - middle.parts["request ids"]
        other -= ids
        targets.row("That of request ids, whose table is not yet full", f"{ids / jobs:.0f}")
    targets.row("That of the rest of the directory", f"{other / jobs:.0f}",
                f"at most {OTHER_GROWTH_MAX:.0%} of the ledger's",
                other <= OTHER_GROWTH_MAX * ledger)
    kept_s = max(sample.ended_jobs / sample.per_s for sample in samples)
    targets.row("The most ended jobs on record, in seconds of the load", f"{kept_s:.1f}",
                f"at most {2 * retention_s}", kept_s <= 2 * retention_s)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run churn", description=__doc__)
    parser.add_argument("--jobs", type=int, default=2_000_000, help="(default: 2000000)")
    parser.add_argument("--users", type=int, default=1,
                        help="(default: 1, whose table of request ids is full halfway)")
    parser.add_argument("--retention", type=int, default=2, help="in seconds (default: 2)")
    options = parser.parse_args()
    if min(options.jobs // ROUNDS, options.users, options.retention) < 1:
        parser.error(f"give at least {ROUNDS} jobs, one user and one second")
    isolation.enter(keeps_cgroups=False)
    with state_directory() as directory:
        lab, each = directory / "dev", options.jobs // ROUNDS
        os.environ["ALLOT_CONFIG"] = str(lab / "client.yaml")
        run("allot", "dev", "up", "--dir", str(lab), "--nodes", "0")
        run("allot", "cluster", "set", "--job-retention", f"{options.retention}s")
        users, term = add_users(directory, options.users), ask("cluster", "status")["term"]
        with fleet(lab / "client.yaml", lab / "fleet.log", NODES, "--run-ms=5") as nodes:
            nodes.wait(all_back)
            samples = [run_round(lab, users, nodes, each, done * each) for done in range(ROUNDS)]
            counts = nodes.counts()
        elections = ask("cluster", "status")["term"] - term
        run("allot", "ledger", "verify", timeout=600)
        run("allot", "dev", "down", "--dir", str(lab))

    print_samples(samples)
    targets = Targets()
    targets.row("Attempts that ran and ended", f"{counts['released']:,}",
                f"at least {ROUNDS * each:,}", counts["released"] >= ROUNDS * each)
    judge(samples, options.users, options.retention, targets)
    targets.row("From an exit until it is on record: p99, worst (ms)",
                f"{counts['exit_p99_ms']}, {counts['exit_max_ms']}")
    targets.row("Elections", str(elections), "0", not elections)
    return 0 if targets.are_met else 1


if __name__ == "__main__":
    sys.exit(main())
