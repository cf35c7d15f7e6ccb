"""A reader of the ledger that shares no code with Allot's. The end-to-end tests use it too."""

import hashlib
import json
from collections import defaultdict

from jepsen.checkers.verdict import Inconclusive, require
from jepsen.history import History, Json


def check_chain(text: str) -> list[Json]:
    """Check the numbering and the hashes of an export, and return its entries."""
    require(text.endswith("\n"), "the last line is incomplete")
    entries: list[Json] = []
    previous = "0" * 64
    for number, line in enumerate(text.split("\n")[:-1], start=1):
        entry = json.loads(line)
        require(entry["seq"] == number, f"line {number} has seq {entry['seq']}")
        require(entry["prev"] == previous, f"the chain is broken at line {number}")
        require(isinstance(entry["kind"], str) and isinstance(entry["time_ms"], int),
                f"line {number} lacks its kind or its time")
        require(not entries or entry["time_ms"] >= entries[-1]["time_ms"],
                f"time goes back at line {number}")
        entries.append(entry)
        previous = hashlib.sha256(line.encode()).hexdigest()
    return entries


def check_tiling(entries: list[Json], jobs: list[Json]) -> None:
    """Check that the usage lines cover each attempt of these ended jobs once, and nothing else."""
    usage = defaultdict(list)
    for entry in entries:
        if entry["kind"] == "usage":
            usage[entry["job"], entry["attempt"]].append(entry)
    for job in jobs:
        for attempt in job["attempts"]:
            which = f"attempt {attempt['attempt']} of job {job['id']}"
            if attempt["start_ms"] is None:
                continue
            # A gang that never fully started is requeued uncharged.
            is_charged = job["min_runtime_ms"] > 0 and attempt.get("outcome") != "not_launched"
            terms = job["budget"], job["pool"], round(job["gpus"] * 1000)
            reached = attempt["start_ms"]
            for line in usage.pop((job["id"], attempt["attempt"]), []):
                require(reached == line["from_ms"] <= line["to_ms"],
                        f"a gap or an overlap in {which}")
                require(
                    (line["budget"], line["pool"], line["milli_gpus"]) == terms
                    and line["allocated"] == (is_charged and "booking" not in line),
                    f"{which} is charged on other terms than its own")
                reached = line["to_ms"]
            require(reached == attempt["end_ms"], f"the usage of {which} misses its end")
    require(not usage, f"usage of attempts that never ran: {sorted(usage)}")


def check(history: History) -> str:
    if history.ledger is None or history.jobs is None:
        raise Inconclusive("the ledger could not be read")
    entries = check_chain(history.ledger)
    check_tiling(entries, history.jobs)
    return f"{len(entries)} lines, {sum(len(job['attempts']) for job in history.jobs)} attempts"
