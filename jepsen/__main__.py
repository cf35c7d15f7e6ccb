"""The command line of jepsen/run."""

import argparse
import os
import random
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from jepsen.build import Build, make_build
from jepsen.experiment import Experiment
from jepsen.faults import FAULTS
from jepsen.isolation import run_isolated
from jepsen.system import SuiteError

# Each bug in native/plants.c, and the faults that bring it out soonest.
PLANTS = {
    "early-ack": ["isolate-leader"],
    "stale-read": ["isolate-leader"],
    "no-sync": ["power-loss-all"],
    "no-dedupe": ["lose-replies", "kill"],
    "early-preempt": ["clock-jump"],
}


def fault_names(text: str) -> list[str]:
    names = list(FAULTS) if text == "all" else text.split(",")
    for name in names:
        if name not in FAULTS:
            raise argparse.ArgumentTypeError(f"there is no fault called {name}: see --help")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="jepsen/run", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Runs Allot under faults and checks what happened. Needs root.\n"
                    "Exits 0 if all is well, 1 on an anomaly, and 2 if it could not run or tell.",
        epilog=textwrap.fill(f"The faults are {', '.join(FAULTS)}.", break_on_hyphens=False))
    add = parser.add_argument
    add("--seconds", type=float, default=60, metavar="N", help="of faults (default: 60)")
    add("--seed", type=int, default=random.randrange(1_000_000), metavar="S",
        help="for the choice of faults and operations (default: any)")
    add("--replicas", type=int, choices=[3, 5], default=5, help="(default: 5)")
    add("--faults", type=fault_names, metavar="NAME,...",
        help="(default: all; with --plant, those that bring the bug out soonest)")
    add("--alone", action="store_true", help="one fault at a time, each for about 3 s")
    add("--plant", choices=PLANTS, help="run a server with this bug, which should be found")
    add("--build", type=Path, metavar="DIR", help="use this build, made with -DALLOT_FAULTS=ON")
    add("--output", type=Path, metavar="DIR",
        help="keep the history, logs and timeline in this new directory, even after a pass")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    if os.geteuid():
        raise SuiteError("namespaces, loop devices and nftables need root")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    build = Build(options.build.resolve()) if options.build else make_build()
    if options.output:
        options.output.mkdir(parents=True)
    output = Path(options.output or tempfile.mkdtemp(prefix="allot-faults-")).resolve()
    title = f"Seed {options.seed}, {options.replicas} replicas, {options.seconds:g} s" + (
        f", planted {options.plant}" if options.plant else "")
    print(title)
    faults = options.faults or PLANTS.get(options.plant) or list(FAULTS)
    status = run_isolated(Experiment(title, build, output, options.seconds, options.seed,
                                     options.replicas, faults, options.alone, options.plant).run)
    if status or options.output:
        print(f"What the run recorded is in {output}")
    else:
        shutil.rmtree(output)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (SuiteError, OSError) as error:
        print(f"cannot run: {error}", file=sys.stderr)
        sys.exit(2)
