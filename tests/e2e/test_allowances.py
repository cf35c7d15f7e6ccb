"""Guarantees, limits, start times and spot nodes, through the real programs and the simulator.
tests/scenarios has their rules."""

import csv
import json

import pytest

from harness import commands, wait_until


def ledger(cluster, *kinds):
    lines = map(json.loads, cluster.allot("ledger", "export").stdout.splitlines())
    return [line for line in lines if line["kind"] in kinds]


def allowances(cluster, *flags):
    return {row["budget"]: (row["guarantee"], row["limit"])
            for row in cluster.json("budget", "tree", *flags)}


def cause(cluster, job):
    return cluster.json("why", job)["cause"]


@pytest.mark.cluster(nodes=2)
def test_an_owner_takes_back_what_was_lent_after_a_failover(cluster):
    cluster.allot("budget", "set", "owner", "--guarantee", 8)
    cluster.allot("budget", "set", "team", "--limit", 16)
    assert "more than the pool" in cluster.allot(
        "budget", "set", "team", "--guarantee", 9, status=1).stderr
    protected = cluster.submit("sleep", 300, gpus=8, min_runtime="1h")
    cluster.wait_state(protected, "running")
    waiting = cluster.submit("sleep", 300, gpus=4, min_runtime="1h")
    assert cause(cluster, waiting) == "guarantee"
    borrower = cluster.submit("sleep", 300, gpus=8)
    cluster.wait_state(borrower, "running")
    cluster.kill_leader()

    cluster.wait_state(cluster.submit("sleep", 300, budget="owner", gpus=8, min_runtime="1h"),
                       "running")
    assert cluster.job(borrower)["attempts"][0]["outcome"] == "preempted"
    cluster.allot("budget", "set", "team", "--limit", 4)
    assert cause(cluster, waiting) == "limit"
    assert cluster.job(protected)["state"] == "running"
    assert [(line["kind"], line["budget"], line["before"], line["after"])
            for line in ledger(cluster, "guarantee", "budget_limit")] == [
        ("guarantee", "owner", None, 8), ("budget_limit", "team", None, 16),
        ("budget_limit", "team", 16, 4)]


@pytest.mark.cluster(replicas=1)
def test_files_set_guarantees_and_limits_and_an_export_restores_them(cluster):
    file = cluster.workdir / "in.yaml"
    file.write_text("lab:\n  guarantee: 6\n  limit: 7.5\n  x: {weight: 2, guarantee: 4}\n"
                    "team: {limit: 0}\n")
    assert "guarantee none -> 6; limit none -> 7.5" in cluster.allot(
        "budget", "apply", file, "--dry-run").stdout
    cluster.allot("budget", "apply", file)
    cluster.allot("budget", "set", "lab/x", "--limit", 5, "--pool", "default")
    usual = {"lab": (6, 7.5), "lab/x": (4, None), "team": (None, 0)}
    own = {"lab": (6, None), "lab/x": (4, 5), "team": (None, None)}
    assert (allowances(cluster), allowances(cluster, "--pool", "default")) == (usual, own)

    for name, form in [("a.csv", ["--format", "csv"]), ("a.yaml", []), ("a.json", ["--json"])]:
        for pool, expected in [([], usual), (["--pool", "default"], own)]:
            file = cluster.workdir / name
            file.write_text(cluster.allot("budget", "export", *form, *pool).stdout)
            cluster.allot("budget", "set", "lab/x", "--guarantee", "none", "--limit", 6, *pool)
            cluster.allot("budget", "apply", file, *pool)
            assert allowances(cluster, *pool) == expected

    file = cluster.workdir / "weights.csv"
    file.write_text("budget,weight\nlab,3\n")
    cluster.allot("budget", "apply", file)
    file.write_text("budget,weight,guarantee\nlab,9,3\n")
    assert "parent's" in cluster.allot("budget", "apply", file, status=1).stderr
    assert allowances(cluster) == usual
    assert cluster.json("budget", "tree")[0]["weight"] == 3


@pytest.mark.cluster(replicas=1)
def test_start_times_outlive_a_restart_and_fall_due_on_an_idle_cluster(cluster, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    submit = ["submit", "--budget", "team", "--gpus", 1, "--min-runtime", 0]
    later = [*submit, "--begin", "+1d", "--request-id", "once", "--", "true"]
    first = cluster.allot(*later)
    assert "+05:30 (Asia/Kolkata)" in first.stderr
    assert cluster.allot(*later).stdout == first.stdout
    job = int(first.stdout)
    assert "passed" in cluster.allot(
        *submit, "--start-by", "2020-01-01T00:00Z", "--", "true", status=1).stderr
    blocker = cluster.submit("sleep", 300, gpus=7, min_runtime="1h")
    cluster.wait_state(blocker, "running")
    doomed = cluster.submit("true", gpus=2, min_runtime="1h", start_by="+1d")
    cluster.kill(*cluster.replicas)
    cluster.up()

    assert cause(cluster, job) == "begin"
    wait_until(lambda: cause(cluster, doomed) == "protection", "the node to be back")
    cluster.allot("update", doomed, "--start-by", "+1s")
    cluster.allot("wait", doomed, status=125)
    reason = cluster.job(doomed)["reason"]
    assert reason.startswith("expired") and "7 protected" in reason
    cluster.allot("update", job, "--begin", "+1s")
    cluster.allot("wait", job)
    status = cluster.job(job)
    assert status["attempts"][0]["start_ms"] >= status["begin_ms"]


@pytest.mark.cluster(replicas=1, nodes=2)
def test_a_node_evicts_itself_and_its_job_is_killed_in_time(cluster):
    config = cluster.dir / "n1" / "executor.yaml"
    cluster.kill("n1")
    config.write_text(config.read_text() + "interruptible: true\n")
    cluster.up()
    wait_until(lambda: cluster.json("node", "status", "n1")["interruptible"], "n1 to say so")
    blocker = cluster.submit("sleep", 300, gpus=8, min_runtime="1h")
    assert cluster.wait_state(blocker, "running")["attempts"][0]["nodes"] == ["n2"]
    recorder = cluster.recorder(on_notice="ignore")
    job = cluster.submit(*recorder.command, grace="30s")
    recorder.wait()
    cluster.wait_state(job, "running")

    evict = ["node", "evict", "--in", "2s", "--executor-config", config]
    nobody = cluster.workdir / "no-client.yaml"
    assert "the node itself" in cluster.allot(*evict, "n2", config=nobody, status=1).stderr
    cluster.allot(*evict, config=nobody)
    attempt = cluster.wait_state(job, "queued")["attempts"][0]
    assert (attempt["outcome"], attempt["exit_code"]) == ("evicted", 137)
    assert attempt["end_ms"] - attempt["stop_ms"] < 30000
    assert cluster.json("node", "status", "n1")["state"] == "evicted"
    assert [(line["job"], line["by"]) for line in ledger(cluster, "evicted")] == [(job, "n1")]
    cluster.allot("node", "resume", "n1")
    recorder.wait(attempt=2)
    cluster.allot("cancel", blocker)
    recorder.release()


def test_the_simulator_has_them_all(tmp_path):
    tables = {
        "nodes": "node,gpus,interruptible\nn1,8,\nn2,8,no\nn3,8,yes\n",
        "budgets": "budget,weight,guarantee,limit\nowner,1,8,\nbig,1,,\nsmall,1,,4\n",
        "evictions": "node,at_s,back_s\nn3,500,700\n",
        "jobs": "job,submit_s,budget,gpus,duration_s,min_runtime_s,begin_s,start_by_s\n"
                "first,0,big,8,5000,7200,,\nkept-out,1,big,8,100,7200,,\n"
                "expires,1,big,8,100,7200,,900\nowned,2,owner,8,5000,7200,100,\n"
                "spot,200,small,4,1000,0,,\nlimited,201,small,4,10,0,,\n",
    }
    for name, text in tables.items():
        (tmp_path / f"{name}.csv").write_text(text)
    for policy in "fifo", "allot":
        figures = json.loads(commands.allot(
            "sim", tmp_path, "--policy", policy, "--runs", tmp_path / "runs.csv", "--json").stdout)
        with open(tmp_path / "runs.csv") as runs:
            starts = [(run["job"], run["node"], int(run["start_s"]))
                      for run in csv.DictReader(runs)]
        assert figures["expired"] == 1
        assert starts == [("first", "n1", 0), ("owned", "n2", 100), ("spot", "n3", 200),
                          ("spot", "n3", 700), ("limited", "n3", 1520), ("kept-out", "n1", 5000)]
