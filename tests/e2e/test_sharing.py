"""Shared GPUs, placement and CPU pools, through the real programs."""

import csv
import json

import pytest

from harness import commands
from harness.ledger import audit


def start(cluster, **options):
    """Return a running job's id, node and environment, and its recorder."""
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command, **options)
    env = recorder.wait("started").env
    return job, cluster.wait_state(job, "running")["attempts"][0]["nodes"][0], env, recorder


@pytest.mark.cluster(replicas=1, nodes=1, gpus=2, gpu_memory="40G")
def test_fractions_share_a_gpu_know_their_allowance_and_pay_for_their_part(cluster):
    half, _, first, _ = start(cluster, gpus="0.5", min_runtime="1h",
                              env="XLA_CLIENT_MEM_FRACTION=0.95")
    recorder = cluster.recorder()
    cluster.allot("submit", "--budget", "team", "--gpu-memory", "10G", "--min-runtime", "1h", "--",
                  *recorder.command)
    second = recorder.wait("started").env
    assert [(env["CUDA_VISIBLE_DEVICES"], env["ALLOT_GPU_FRACTION"], env["ALLOT_GPU_MEMORY_MIB"],
             env["XLA_PYTHON_CLIENT_MEM_FRACTION"]) for env in (first, second)] == [
        ("0", "0.5", "20480", "0.45"), ("0", "0.25", "10240", "0.225")]
    assert "XLA_CLIENT_MEM_FRACTION" not in first
    assert cluster.job(half)["gpu_allowance_mib"] == 20480

    inherited = [f"--env={name}={first[name]}" for name in first if "FRACTION" in name]
    whole = cluster.allot("run", "--budget", "team", "--gpus", 1, *inherited, "--", "env").stdout
    assert "ALLOT_GPU_FRACTION=1\n" in whole and "XLA_PYTHON_CLIENT_MEM_FRACTION" not in whole

    start(cluster, gpus="0.25")
    recorder.release()
    cluster.allot("wait", half + 1)
    start(cluster, gpus="0.3", min_runtime="1h")
    cluster.kill("r1")
    cluster.up()
    gpus = cluster.json("node", "status", "n1")["devices"]
    assert [(gpu["held"], len(gpu["jobs"])) for gpu in gpus] == [(0.75, 2), (0.3, 1)]

    # What is unallocated could go, and would still free no whole GPU.
    start(cluster, gpus="0.05")
    waiting = cluster.submit("true", gpus=1, min_runtime="1h")
    assert cluster.json("why", waiting)["cause"] == "protection"
    cluster.allot("update", waiting, "--gpus", "0.7")
    cluster.allot("wait", waiting)

    for flags, cause in [(["--gpus", "1.5"], "whole number"), (["--gpu-memory", "41G"], "40G"),
                         (["--gpus", "0"], "CPU pool")]:
        refused = cluster.allot("run", "--budget", "team", *flags, "--", "true", status=1)
        assert cause in refused.stderr
    jobs = [job["id"] for job in cluster.json("queue")]
    cluster.allot("cancel", *jobs)
    cluster.allot("wait", *jobs, status=125)
    assert {line["milli_gpus"] for line in audit(cluster) if line["kind"] == "usage"
            and line["job"] in (half, half + 1)} == {500, 250}


@pytest.mark.cluster(replicas=1, nodes=2, gpus=4)
def test_spreading_and_a_cpu_pool_whose_cores_are_counted_apart(cluster):
    cluster.allot("pool", "set", "default", "--placement", "spread")
    first, second, third = (start(cluster, gpus=2, min_runtime="1h"), start(cluster),
                            start(cluster, placement="pack"))
    assert first[1] == third[1] != second[1]

    cluster.allot("dev", "up", "--dir", cluster.dir, "--nodes", 3, "--gpus", 0)
    job, node, env, recorder = start(cluster, gpus=0, cpus=3, min_runtime="1h")
    assert (node, env["CUDA_VISIBLE_DEVICES"], env["ALLOT_CPUS"]) == ("n3", "", "3")
    assert [(pool["name"], pool["unit"], pool["gpus_used"], pool["cores_used"])
            for pool in cluster.json("pool", "list")] == [
        ("default", "gpus", 4, 0), ("cpu", "cores", 0, 3)]
    team, = cluster.json("budget", "tree", "--pool", "cpu")
    assert (team["cores_allocated"], team["gpus_allocated"]) == (3, 0)

    either = cluster.submit("true", gpus="1,0", pool="default,cpu", cpus=2, hold=True)
    assert "1 in default, 2 cores in cpu" in cluster.allot("status", either).stdout

    shell = ["shell", "--budget", "team", "--gpus", 0, "--min-runtime", "2d", "--dry-run"]
    assert "--shell-runtime" in cluster.allot(*shell, status=1).stderr
    cluster.allot("pool", "set", "cpu", "--shell-runtime", "7d")
    assert "would start now on n3" in cluster.allot(*shell).stdout

    for each in (first, second, third):
        each[3].release()
    recorder.release()
    cluster.allot("wait", first[0], second[0], third[0], job)
    charged = [line for line in audit(cluster) if line["kind"] == "usage" and line["allocated"]]
    assert {(line["pool"], line["milli_gpus"], line.get("milli_cpus")) for line in charged} == {
        ("default", 2000, None), ("cpu", 0, 3000)}
    total = cluster.json("usage")["total"]
    for field, key in [("allocated_milli_gpu_ms", "milli_gpus"),
                       ("allocated_milli_core_ms", "milli_cpus")]:
        assert total[field] == sum(line.get(key, 0) * (line["to_ms"] - line["from_ms"])
                                   for line in charged)
    owed = cluster.json("report", "owed", "--pool", "cpu")
    assert owed["capacity_gpu_hours"] == 0 < owed["budgets"][0]["delivered_core_hours"]
    assert "core-hours" in cluster.allot("ledger", "refund", job, "--reason", "a test").stderr
    cluster.allot("ledger", "verify")


def simulate(directory, nodes, jobs, *flags):
    directory.mkdir()
    (directory / "nodes.csv").write_text(nodes)
    (directory / "budgets.csv").write_text("budget,weight\na,1\n")
    (directory / "jobs.csv").write_text("job,submit_s,budget,duration_s,min_runtime_s," + jobs)
    result = commands.allot("sim", directory, "--json", "--runs", directory / "runs", *flags)
    score = json.loads(result.stdout)
    with open(directory / "runs") as runs:
        return score, [(run["node"], run["gpus"], run["start_s"]) for run in csv.DictReader(runs)]


def test_the_simulator_shares_spreads_and_counts_cores(tmp_path):
    nodes = "node,gpus,gpu_memory\nx,1,80G\ny,1,80G\n"
    jobs = "gpus,gpu_memory\n1,0,a,60,60,0.5,\n2,0,a,60,60,,20G\n3,1,a,60,60,1,\n"
    assert simulate(tmp_path / "pack", nodes, jobs)[1] == [
        ("x", "0.5", "0"), ("x", "0.25", "0"), ("y", "1", "1")]
    assert simulate(tmp_path / "spread", nodes, jobs, "--placement", "spread")[1] == [
        ("x", "0.5", "0"), ("y", "0.25", "0"), ("x", "1", "60")]
    score, runs = simulate(tmp_path / "cpu", "node,gpus,cpus\nx,0,8\n",
                           "gpus,cpus\n1,0,a,3600,3600,0,6\n2,0,a,3600,3600,0,4\n")
    assert (score["unit"], score["last_end_s"], [run[2] for run in runs]) == (
        "cores", 7200, ["0", "3600"])
