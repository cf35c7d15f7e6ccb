"""The ledger, checked by a reader of its own and against the jobs' own clocks."""

import copy

import pytest

from harness import ledger, now
from jepsen.checkers.ledger import check_chain, check_tiling
from jepsen.checkers.verdict import Anomaly


@pytest.mark.cluster(nodes=2)
def test_usage_tiles_every_kind_of_attempt_through_a_failover(cluster, replicas):
    cluster.budgets(rival=1)
    filler, gang, doomed = cluster.recorder(), cluster.recorder(), cluster.recorder()
    unallocated = cluster.submit(*filler.command, gpus=16)
    for rank in (0, 1):
        filler.wait("started", rank=rank)

    submitted = now()
    wide = cluster.submit(*gang.command, budget="rival", gpus=16, min_runtime="1s")
    gang.wait("started")
    gang.wait("started", rank=1)
    # The charge begins at the exec. A recorder's start is the fork, which can be long before.
    cluster.wait_state(wide, "running")
    running = now()
    cluster.kill_leader()
    cluster.wait_state(wide, "running")
    gang.release()
    cluster.allot("wait", wide)
    elapsed = now() - submitted

    filler.release()
    cancelled = cluster.submit(*doomed.command, gpus=2, min_runtime="1h")
    doomed.wait("started")
    cluster.allot("cancel", cancelled)
    cluster.allot("wait", cancelled, status=125)
    cluster.allot("wait", cluster.submit("false", gpus=3, min_runtime="1m"), status=1)
    cluster.allot("wait", unallocated)

    usage = [entry for entry in ledger.audit(cluster) if entry["kind"] == "usage"]
    assert {(line["job"], line["attempt"]) for line in usage} >= {
        (unallocated, 1), (wide, 1), (cancelled, 1)}
    charged = sum(line["to_ms"] - line["from_ms"] for line in usage if line["job"] == wide) / 1000
    rounding = 0.002
    assert gang.wait("ended").ended - running - rounding <= charged <= elapsed + rounding
    cluster.allot("ledger", "verify")


@pytest.mark.cluster(replicas=1)
def test_both_verifiers_reject_a_tampered_export(cluster):
    for _ in range(3):
        cluster.allot("wait", cluster.submit("sleep", "0.05", min_runtime="1m"))
    export = cluster.allot("ledger", "export").stdout
    lines = export.splitlines(keepends=True)
    at = next(number for number, line in enumerate(lines) if '"usage"' in line)
    forgeries = {
        "altered": [*lines[:at], lines[at].replace('"team"', '"them"'), *lines[at + 1:]],
        "dropped": [*lines[:at], *lines[at + 1:]],
        "repeated": [*lines[:at + 1], *lines[at:]],
        "swapped": [*lines[:at], lines[at + 1], lines[at], *lines[at + 2:]],
    }

    path = cluster.workdir / "ledger.jsonl"
    path.write_text(export)
    cluster.allot("ledger", "verify", path)
    check_chain(export)
    for forgery in forgeries.values():
        path.write_text("".join(forgery))
        cluster.allot("ledger", "verify", path, status=1)
        with pytest.raises(Anomaly):
            check_chain("".join(forgery))


@pytest.mark.parametrize("line, field, value", [
    (0, "from_ms", 11), (1, "from_ms", 21), (1, "from_ms", 19), (1, "to_ms", 29), (1, "attempt", 2),
    (0, "milli_gpus", 1000), (0, "allocated", False),
])
def test_the_tiling_check_can_fail(line, field, value):
    job = {
        "id": 1, "budget": "team", "pool": "default", "gpus": 2, "min_runtime_ms": 5,
        "attempts": [{"attempt": 1, "start_ms": 10, "end_ms": 30}],
    }
    usage = {
        "kind": "usage", "job": 1, "attempt": 1, "budget": "team", "pool": "default",
        "milli_gpus": 2000, "allocated": True,
    }
    good = [{**usage, "from_ms": 10, "to_ms": 20}, {**usage, "from_ms": 20, "to_ms": 30}]
    check_tiling(good, [job])
    bad = copy.deepcopy(good)
    bad[line][field] = value
    with pytest.raises(Anomaly):
        check_tiling(bad, [job])
