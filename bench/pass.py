"""Time the policy's passes over one large, full pool, and print a Markdown table."""

import argparse
import json
import subprocess
import sys
from typing import Any

from compare import hardware

FEATURES = ["guarantees", "limits", "labels", "sharing", "bookings"]
TARGET_MS = 10
MINUTES_BETWEEN_STRETCHES = 30


def measure(options: argparse.Namespace, features: list[str]) -> Any:
    sizes = [options.nodes, options.budgets, options.queued, options.days,
             MINUTES_BETWEEN_STRETCHES, options.passes]
    done = subprocess.run(["allot-pass", *map(str, sizes), *features], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    return json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run pass", description=__doc__)
    for name, default, meaning in [("nodes", 10_000, "of 8 GPUs"),
                                   ("budgets", 1000, "with three users each"),
                                   ("queued", 1_000_000, "jobs, at all times"),
                                   ("days", 7, "that the pool runs before it is timed"),
                                   ("passes", 4000, "to time")]:
        parser.add_argument(f"--{name}", type=int, default=default,
                            help=f"{meaning} (default: {default})")
    parser.add_argument("--features", nargs="+", choices=[*FEATURES, "all"], default=[],
                        help="add a row for a pool that uses each of these")
    options = parser.parse_args()

    print("| Pool | Pass: median (ms) | p99 | Worst | Worst while an empty pool fills "
          "| `allot why`, median | Target |\n|---|--:|--:|--:|--:|--:|---|", flush=True)
    is_met = True
    for feature in ["", *options.features]:
        figures = measure(options, FEATURES if feature == "all" else feature.split())
        steady = figures["steady"]["wall_ms"]
        times = [steady["p50"], steady["p99"], steady["max"], figures["filling"]["wall_ms"]["max"],
                 figures["why_ms"]["p50"]]
        target = ""
        if not feature:
            is_met = steady["p99"] <= TARGET_MS
            target = f"p99 at most {TARGET_MS}{'' if is_met else ' **missed**'}"
        print(f"| {f'With {feature}' if feature else 'Plain'} |",
              *(f"{time:.1f} |" for time in times), target, "|", flush=True)
    print(f"\n{options.nodes:,} nodes, {options.budgets:,} budgets and {options.queued:,} queued "
          f"jobs; {hardware()}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
