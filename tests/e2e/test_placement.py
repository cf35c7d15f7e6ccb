"""Labels, constraints and several options, in a real cluster and in the simulator."""

import csv
import json

import pytest
import yaml

from harness import commands
from harness.nodes import reconfigure, wait_node, wait_node_state
from harness.waiting import wait_until


def nodes_of(status):
    return sorted(status["attempts"][-1]["nodes"])


def refusal(cluster, *flags):
    result = cluster.allot("submit", "--budget", "team", "--min-runtime", "0", *flags, "--", "true",
                           status=None)
    assert result.returncode in (1, 2) and not result.stdout
    return result.stderr


@pytest.mark.cluster(replicas=1, nodes=4, rack_size=2, label="gpu=a100")
def test_labels_steer_jobs_and_promises(cluster):
    cluster.allot("node", "label", "n3", "n4", "gpu=h100")
    assert [node["labels"] for node in cluster.json("node", "list")] == (
        2 * [["gpu=a100", "rack=rack1"]] + 2 * [["gpu=h100", "rack=rack2"]])
    assert "gpu is a100 or h100" in refusal(cluster, "--gpus", 1, "--require", "gpu=b200")
    assert "3 nodes in one rack" in refusal(cluster, "--gpus", 24, "--within", "rack")

    short = cluster.submit("sleep", "600", gpus=8, min_runtime="1h", require="gpu=h100")
    long = cluster.submit("sleep", "600", gpus=8, min_runtime="2h", require="rack=rack1")
    assert nodes_of(cluster.wait_state(short, "running")) == ["n3"]
    assert nodes_of(cluster.wait_state(long, "running")) == ["n1"]
    gang = cluster.submit("true", gpus=16, min_runtime="1h", within="rack")
    wait_node(cluster, "n4", "to be promised", lambda node: node["promised_to"] == gang)
    assert "2 nodes in one rack" in cluster.json("why", gang)["answer"]

    assert f"job {gang} loses" in cluster.allot("node", "label", "n4", "rack=rack3").stderr
    wait_node(cluster, "n2", "to be promised", lambda node: node["promised_to"] == gang)

    # What the administrator set outlasts a restart of everything, and the executor's file.
    reconfigure(cluster, "n2", labels=["rack=rack3"])
    cluster.kill("r1")
    cluster.up()
    assert nodes_of(cluster.wait_state(gang, "succeeded")) == ["n2", "n4"]
    cluster.allot("node", "label", "n4", "--unset", "rack")
    assert cluster.json("node", "status", "n4")["labels"] == ["gpu=h100", "rack=rack2"]
    cluster.allot("cancel", short, long)


def add_west(cluster):
    """A second pool, of one node with 4 GPUs, which `dev up` runs as its n2."""
    cluster.allot("pool", "set", "west")
    added = cluster.allot("node", "add", "n2", "--pool", "west", "--gpus", 4, "--label", "site=w")
    settings = yaml.load((cluster.dir / "n1" / "executor.yaml").read_text(), yaml.BaseLoader)
    settings |= yaml.load(added.stdout, yaml.BaseLoader) | {"spool": "spool"}
    (cluster.dir / "n2").mkdir()
    (cluster.dir / "n2" / "executor.yaml").touch(mode=0o600)
    (cluster.dir / "n2" / "executor.yaml").write_text(yaml.safe_dump(settings))
    cluster.up()
    wait_node_state(cluster, "n2", "up")


def test_a_job_runs_once_on_the_first_option_to_start_and_may_resume_on_another(cluster):
    add_west(cluster)
    assert "a half as 0.5" in refusal(cluster, "--gpus", "0,5")
    assert '"west" has 4 GPUs' in refusal(cluster, "--gpus", 8, "--require", "site=w")
    told = cluster.workdir / "told"
    told.touch()

    # Both pools are free, and both plan in the round that follows the submission.
    tell = f'echo "$ALLOT_JOB_ID $ALLOT_POOL $ALLOT_GPUS $ALLOT_OPTION" >> {told}; exec sleep 600'
    first = int(cluster.allot("submit", "--budget", "team", "--gpus", 2, "--min-runtime", "1h",
                              "--pool", "west,default", "--array", "0-4", "--", "sh", "-c",
                              tell).stdout.split()[0])
    wait_until(lambda: len(told.read_text().splitlines()) == 5, "five jobs to start")
    assert sorted(told.read_text().splitlines()) == (
        [f"{first + i} west 2 1" for i in (0, 1)] + [f"{first + i} default 2 2" for i in (2, 3, 4)])

    job = cluster.submit("sh", "-c", tell, gpus="8,4", min_runtime="1h", pool="default,west")
    wait_until(lambda: cluster.job(job)["promised_start_ms"], "a promise")
    assert job in [row["id"] for row in cluster.json("queue", "--pool", "west")]
    cluster.kill_leader()
    cluster.allot("cancel", first, first + 1)
    status = cluster.wait_state(job, "running")
    assert (status["pool"], status["gpus"], status["option"]) == ("west", 4, 3)
    assert [node["promised_to"] for node in cluster.json("node", "list")] == [None, None]

    cluster.allot("cancel", *range(first + 2, first + 5))
    cluster.allot("wait", *range(first + 2, first + 5), status=None)
    wait_until(lambda: len(told.read_text().splitlines()) == 6, "it to say what it got")
    cluster.allot("requeue", job)
    wait_until(lambda: len(told.read_text().splitlines()) == 7, "it to resume")
    assert told.read_text().splitlines()[5:] == [f"{job} west 4 3", f"{job} default 8 1"]
    assert [(one["pool"], one["gpus"]) for one in cluster.job(job)["attempts"]] == [
        ("west", 4), ("default", 8)]
    cluster.allot("cancel", job)


def play(directory):
    result = commands.allot("sim", directory, "--runs", directory / "runs.csv", "--json")
    return json.loads(result.stdout), list(csv.DictReader((directory / "runs.csv").open()))


def test_the_simulator_has_pools_labels_and_options(tmp_path):
    (tmp_path / "budgets.csv").write_text("budget,weight\na,1\n")
    (tmp_path / "nodes.csv").write_text(
        "node,gpus,pool,labels\nn1,8,east,rack=a\nn2,8,east,rack=b gpu=h\nn3,8,east,rack=a\n"
        "w1,4,west,\n")
    header = "job,submit_s,budget,gpus,duration_s,min_runtime_s,pool,other_gpus,require,within\n"
    (tmp_path / "jobs.csv").write_text(
        header + "gang,0,a,16,900,900,,,,rack\nh,0,a,6,900,900,,,gpu=h,\n"
        "any,1,a,8,100,900,east west,4 2,,\n")
    _, runs = play(tmp_path)
    assert sorted((run["job"], run["node"], run["gpus"], run["end_s"]) for run in runs) == [
        ("any", "w1", "4", "201"), ("gang", "n1", "8", "900"), ("gang", "n3", "8", "900"),
        ("h", "n2", "6", "900")]
    (tmp_path / "jobs.csv").write_text(header + "h,0,a,6,900,900,,,gpu=x,\n")
    assert "jobs.csv:2:9: require" in commands.allot("sim", tmp_path, status=1).stderr


def test_options_shorten_the_longest_waits_of_the_same_jobs(tmp_path):
    def waits(*flags):
        commands.allot("sim", "generate", tmp_path, "--nodes", 8, "--teams", 3, "--days", 6,
                       "--pools", 2, *flags)
        return play(tmp_path)[0]["waits"]

    fixed, flexible = waits(), waits("--flexible", "pools", "--flexible", "sizes")
    assert fixed["jobs"] == flexible["jobs"]
    assert flexible["p99_s"] < fixed["p99_s"]
