"""The benchmark's load generator counts only what the cluster has stored."""

import json

from harness import BIN, commands


def test_every_write_that_the_generator_counts_is_a_job(cluster):
    cluster.budgets(bench=1)
    cluster.wait_state(cluster.submit("sleep", 300, gpus=8, min_runtime="1h"), "running")
    connections = 4
    result = commands.run(
        BIN / "allot-load", "allot", cluster.config, "--connections", connections,
        "--duration-ms", 200)

    figures = json.loads(result.stdout)
    names = [job["name"] for job in cluster.json("queue") if job["name"].startswith("load-")]
    assert len(set(names)) == len(names) == figures["writes"] >= connections
    assert 0 < figures["p50_ms"] <= figures["p99_ms"]


def test_a_refused_write_fails_the_generator(cluster):
    result = commands.run(BIN / "allot-load", "allot", cluster.config, "--once", "j1", status=1)
    assert "bench" in result.stderr
