"""A reader of the ledger that shares no code with Allot's."""

import hashlib
import json
from collections import defaultdict


def check_chain(text):
    """Check the numbering and the hashes of an export, and return its entries."""
    assert text.endswith("\n"), "the last line is incomplete"
    entries, previous = [], "0" * 64
    for number, line in enumerate(text.split("\n")[:-1], start=1):
        entry = json.loads(line)
        assert entry["seq"] == number, f"line {number} has seq {entry['seq']}"
        assert entry["prev"] == previous, f"the chain is broken at line {number}"
        assert isinstance(entry["kind"], str) and isinstance(entry["time_ms"], int)
        assert not entries or entry["time_ms"] >= entries[-1]["time_ms"], "time went back"
        entries.append(entry)
        previous = hashlib.sha256(line.encode()).hexdigest()
    return entries


def check_tiling(entries, jobs):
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
            reached = attempt["start_ms"]
            for line in usage.pop((job["id"], attempt["attempt"]), []):
                assert line["from_ms"] == reached, f"a gap or an overlap in {which}"
                assert line["to_ms"] >= line["from_ms"]
                assert (line["budget"], line["pool"]) == (job["budget"], job["pool"])
                assert line["milli_gpus"] == round(job["gpus"] * 1000)
                assert line["allocated"] is (job["min_runtime_ms"] > 0)
                reached = line["to_ms"]
            assert reached == attempt["end_ms"], f"the usage of {which} misses its end"
    assert not usage, f"usage of attempts that never ran: {sorted(usage)}"


def audit(cluster):
    """Check the whole ledger of a cluster whose jobs have all ended, and return its entries."""
    entries = check_chain(cluster.allot("ledger", "export").stdout)
    check_tiling(entries, [cluster.job(job["id"]) for job in cluster.json("queue", "--all")])
    return entries
