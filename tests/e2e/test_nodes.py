"""Nodes that misbehave: silent, shrunken, or unable to launch."""

import shutil

import pytest
import yaml

from harness.waiting import holds_for, wait_until

pytestmark = pytest.mark.cluster(nodes=2)


def states(cluster):
    return {node["name"]: node["state"] for node in cluster.json("node", "list")}


def test_a_shorter_node_silence_harms_no_healthy_node(cluster):
    job = cluster.submit("sleep", "300", gpus=16, min_runtime="1h")
    cluster.wait_state(job, "running")
    # Shorter than the heartbeats that the executors were told to send.
    cluster.allot("cluster", "set", "--node-silence", "4s")
    holds_for(5.5, lambda: cluster.job(job)["state"] == "running", "the job goes on")
    assert len(cluster.job(job)["attempts"]) == 1


def test_a_node_that_comes_back_smaller_is_lost_and_then_joins(cluster):
    cluster.allot("cluster", "set", "--node-silence", "4s")
    job = cluster.submit("sleep", "300", gpus=8, min_runtime="1h", grace="1s")
    node = cluster.wait_state(job, "running")["attempts"][0]["nodes"][0]
    cluster.kill(node)
    path = cluster.dir / node / "executor.yaml"
    path.write_text(yaml.safe_dump(yaml.load(path.read_text(), yaml.BaseLoader) | {"gpus": "4"}))
    cluster.up()
    wait_until(lambda: len(cluster.job(job)["attempts"]) == 2, "the job to be placed again")
    first, second = cluster.job(job)["attempts"]
    assert first["outcome"] == "lost" and second["nodes"] != [node]
    wait_until(lambda: 4 in [n["gpus"] for n in cluster.json("node", "list")], "its join")


def test_a_node_that_cannot_launch_does_not_trap_a_job(cluster):
    cluster.allot("cluster", "set", "--launch-deadline", "3s")
    shutil.rmtree(cluster.dir / "n1" / "spool")
    job = cluster.submit("true", gpus=8, min_runtime="1h")
    cluster.allot("wait", job)
    attempts = cluster.job(job)["attempts"]
    assert (attempts[0]["nodes"], attempts[0]["outcome"]) == (["n1"], "not_launched")
    assert attempts[-1]["nodes"] == ["n2"]
    wait_until(lambda: states(cluster)["n1"] == "up", "n1 to be tried again")
