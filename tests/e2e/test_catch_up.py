"""A replica that was away catches up by itself, from the log or from a copy of the records."""

import pytest

from harness import wait_until


def progress(cluster, name):
    (row,) = (row for row in cluster.json("cluster", "status")["replicas"] if row["name"] == name)
    return row


def contents(cluster, name):
    """What that replica holds, by its own account."""
    config = cluster.config_via(name)
    weights = cluster.json("budget", "tree", "--stale", config=config)
    return {
        "budgets": {row["budget"]: row["weight"] for row in weights},
        "jobs": cluster.json("queue", "--all", "--stale", config=config),
        "ledger": cluster.allot("ledger", "export", "--stale", config=config).stdout,
    }


def run_jobs(cluster, count):
    cluster.allot("wait", *(cluster.submit("true", min_runtime="1m") for _ in range(count)))


def wait_until_level(cluster, name):
    target = progress(cluster, cluster.leader())["applied_index"]
    wait_until(lambda: (progress(cluster, name)["applied_index"] or 0) >= target, f"{name}'s log")


def test_a_replica_a_little_behind_catches_up_from_the_log(cluster, replicas):
    absent = cluster.followers()[0]
    cluster.kill(absent)
    run_jobs(cluster, 3)
    cluster.up()
    wait_until_level(cluster, absent)
    assert progress(cluster, absent)["transfers"] == 0
    assert contents(cluster, absent) == contents(cluster, cluster.leader())


@pytest.mark.cluster(checkpoint_entries=8, trailing_entries=4)
def test_a_replica_behind_the_compacted_log_gets_a_copy_and_can_lead_from_it(cluster, replicas):
    absent = cluster.followers()[0]
    cluster.kill(absent)
    left_at = progress(cluster, cluster.leader())["applied_index"]

    def compacted():
        run_jobs(cluster, 5)
        rows = cluster.json("cluster", "status")["replicas"]
        others = [row for row in rows if row["name"] != absent]
        return all((row["checkpoint_index"] or 0) > left_at + 20 for row in others)

    wait_until(compacted, "the others to compact their logs")
    cluster.up()
    wait_until_level(cluster, absent)
    assert progress(cluster, absent)["transfers"] >= 1
    expected = contents(cluster, cluster.leader())
    assert len(expected["jobs"]) >= 5
    assert contents(cluster, absent) == expected

    # The copy is on its disk, not only in its memory.
    cluster.kill(absent)
    cluster.up()
    wait_until_level(cluster, absent)
    assert progress(cluster, absent)["transfers"] == 0
    assert contents(cluster, absent) == expected

    # Commit a write on a bare majority that includes it, then keep only it of that majority.
    # No other replica has the write, so no other can be elected.
    others = [name for name in cluster.replicas if name != absent]
    behind, ahead = others[:replicas // 2], others[replicas // 2:]
    cluster.kill(*behind)
    cluster.budgets(last=7)
    cluster.kill(*ahead)
    for name in behind:
        cluster.start(name)
    assert cluster.leader() == absent
    assert contents(cluster, absent)["budgets"] == {**expected["budgets"], "last": 7}
    assert cluster.submit("true") == len(expected["jobs"]) + 1
