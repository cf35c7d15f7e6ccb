"""Pools that rent nodes, through the example provider and its real executors."""

import json
import shlex

import pytest
import yaml

from harness import BIN, wait_until
from harness.commands import ROOT, allot, run
from harness.waiting import holds_for

pytestmark = pytest.mark.cluster(nodes=1, gpus=1)

# Notes each call, then does as the files beside it say.
WRAPPER = """
cd {home}
echo "$verb $ALLOT_ORDER $*" >>calls
if [ $verb = grow ]; then
    cat >"keys.$ALLOT_ORDER"
    while [ -e slow ]; do echo waiting; sleep 0.05; done
    [ ! -e leak ] || {{ echo "bad: $(cat "keys.$ALLOT_ORDER")"; exit 3; }}
    [ ! -e noise ] || {{ cat noise; exit 4; }}
    exec <"keys.$ALLOT_ORDER"
fi
[ ! -e "break-$verb" ] || {{ echo "the API is down"; exit 1; }}
ALLOT_EXECUTOR={executor} exec {example} {home}/machines $verb "$@"
"""


class Cloud:
    def __init__(self, cluster):
        self.cluster = cluster
        self.home = cluster.workdir / "cloud"
        (self.home / "machines").mkdir(parents=True)
        (self.home / "calls").touch()
        paths = {"home": self.home, "executor": BIN / "allot-executor",
                 "example": ROOT / "examples/local-provider"}
        script = WRAPPER.format(**{name: shlex.quote(str(path)) for name, path in paths.items()})
        provider = {"name": "local"} | {verb: f"verb={verb}{script}" for verb in ("grow", "shrink")}
        cluster.kill(*cluster.replicas, signum=15)
        for replica in cluster.replicas:
            with open(cluster.server_config(replica), "a") as file:
                file.write(yaml.safe_dump({"providers": [provider]}))
        cluster.up()
        cluster.allot("pool", "set", "cloud")

    def scale(self, *flags, **options):
        return self.cluster.allot("pool", "scale", "cloud", *flags, **options)

    def calls(self, verb):
        lines = map(str.split, (self.home / "calls").read_text().splitlines())
        return [words[2:] for words in lines if words[0] == verb]

    def machines(self):
        return sorted(path.name.split(".")[1] for path in self.home.glob("machines/*.machine"))

    def view(self, **options):
        return self.cluster.json("pool", "list", **options)[1]["scaling"]

    def wait_rented(self, count):
        wait_until(lambda: self.view()["rented"] == len(self.machines()) == count,
                   f"{count} machines")

    def wait_cause(self, job, cause):
        return wait_until(lambda: (why := self.cluster.json("why", job))["cause"] == cause and why,
                          f"the cause to be {cause}")["answer"]


@pytest.fixture
def cloud(cluster):
    return Cloud(cluster)


def test_a_gang_is_ordered_once_through_a_failover_and_given_back(cluster, cloud):
    assert "has no provider" in cloud.scale("--provider", "rm -rf", "--max", 3, status=1).stderr
    assert "--node-gpus" in cloud.scale("--provider", "local", "--max", 3, status=1).stderr
    cloud.scale("--provider", "local", "--max", 3, "--node-gpus", 2, "--shrink-after", "1s",
                "--node-label", "site=cloud")
    refusal = cluster.allot("submit", "--budget", "team", "--gpus", 8, "--min-runtime", 0,
                            "--pool", "cloud", "--", "true", status=1)
    assert "may rent 3 with 2 GPUs" in refusal.stderr
    cluster.submit("true", gpus=6, hold=True, min_runtime="1h")

    # The command hangs, and outlives its leader; the cluster serves on.
    (cloud.home / "slow").touch()
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command, gpus=4, min_runtime="1h", require="site=cloud")
    wait_until(lambda: cloud.calls("grow"), "the order")
    cluster.allot("wait", cluster.submit("true"))
    cluster.kill_leader()
    assert "room on 2 new nodes from local" in cloud.wait_cause(job, "growing")
    assert "ordered from local" in cluster.allot("node", "list").stdout
    (cloud.home / "slow").unlink()
    assert cluster.wait_state(job, "running")["attempts"][0]["nodes"] == ["cloud-1", "cloud-2"]

    cloud.scale("--spare", 1)
    cloud.wait_rented(3)
    assert cloud.calls("grow") == [["cloud-1", "cloud-2"], ["cloud-3"]]
    assert not cloud.calls("shrink")

    # A shrink that fails is tried again, and its nodes count until it works.
    (cloud.home / "break-shrink").touch()
    cloud.scale("--retry-after", "1s")
    recorder.release()
    cluster.allot("wait", job)
    wait_until(lambda: "the API is down" in (cloud.view()["trouble"] or ""), "the failure")
    assert cloud.view()["rented"] == 3
    (cloud.home / "break-shrink").unlink()
    cloud.wait_rented(1)
    cloud.scale("--spare", 0, "--max", 0)
    cloud.wait_rented(0)
    assert [node["name"] for node in cluster.json("node", "list")] == ["n1"]
    assert "no longer in the cluster" in cluster.allot("logs", job, status=1).stderr

    lines = [json.loads(line) for line in cluster.allot("ledger", "export").stdout.splitlines()]
    assert [line["event"] for line in lines if line["kind"] == "node"
            and line["node"] == "cloud-1"] == ["ordered", "joined", "retired", "given_back"]
    keys = [line.split()[2] for path in cloud.home.glob("keys.*")
            for line in path.read_text().splitlines()]
    stored = b"".join(path.read_bytes() for replica in cluster.replicas
                      for path in (cluster.dir / replica).rglob("*") if path.is_file())
    assert len(set(keys)) == 3
    assert not [key for key in keys if key.encode() in stored or bytes.fromhex(key) in stored]


@pytest.mark.cluster(replicas=1)
def test_a_provider_that_has_none_fails_or_hangs(cluster, cloud):
    (cloud.home / "machines/stock").write_text("1")
    cloud.scale("--provider", "local", "--max", 4, "--node-gpus", 2, "--retry-after", "1h")
    gang = cluster.submit("true", gpus=4, min_runtime="1m")
    assert "failed to deliver 2 nodes, and is asked again in" in cloud.wait_cause(gang, "provider")
    assert "status 1: no capacity for 2 more" in cluster.allot("pool", "list").stdout
    assert cloud.view(config=cluster.add_user("ada", "team"))["trouble"] is None
    # A smaller order is still tried.
    cluster.allot("wait", cluster.submit("true", gpus=2, min_runtime="1m"))
    # So is the one node that the gang then lacks.
    wait_until(lambda: "no capacity for 1 more" in cloud.view()["trouble"], "another refusal")
    assert [len(names) for names in cloud.calls("grow")] == [2, 1, 1]

    def fails_with(switch, words, *flags):
        (cloud.home / switch).touch()
        cloud.scale(*flags)
        wait_until(lambda: (view := cloud.view())["retry_at_ms"] and words in view["trouble"],
                   words)
        (cloud.home / switch).unlink()
        return cloud.view()["trouble"]

    assert fails_with("leak", "status 3: bad: cloud-").endswith(" ...")
    for start in ("", "x"):  # One of them is cut within a character.
        (cloud.home / "noise").write_text(start + "\1" * 90 + "\u00e9" * 50, encoding="utf-8")
        assert fails_with("noise", f"status 4: {start}\\x01").endswith("\u00e9")
    trouble = fails_with("slow", "", "--deadline", "1s")
    assert "did not join in time" in trouble or "had not ended after" in trouble
    (cloud.home / "machines/stock").unlink()
    cloud.scale("--deadline", "10m")
    cluster.allot("wait", gang)
    cloud.scale("--max", 0)
    cloud.wait_rented(0)


@pytest.mark.cluster(replicas=1)
def test_an_empty_pool_sizes_jobs_by_what_it_would_rent(cluster, cloud):
    def answer(*flags, pool="cloud", **options):
        result = cluster.allot("submit", "--budget", "team", "--min-runtime", "1h", "--pool", pool,
                               "--dry-run", *flags, "--", "true", **options)
        return result.stdout + result.stderr

    cloud.scale("--provider", "local", "--max", 1, "--node-gpus", 2)
    assert "for 2 GPUs on 1 node" in answer("--gpus", 1, "--exclusive")
    assert "how much memory its GPUs have" in answer("--gpu-memory", "20G", status=1)
    cloud.scale("--node-gpu-memory", "80G")
    free = cluster.submit("true", pool="cloud")
    assert "only for jobs with a minimum runtime" in cloud.wait_cause(free, "unallocated")
    assert not cloud.view()["rented"]
    shell = cluster.allot("shell", "--budget", "team", "--pool", "cloud", "--gpu-memory", "20G",
                          "--detach", "--", "true").stdout.strip()
    assert cluster.wait_state(shell, "succeeded")["gpus"] == 0.25

    cluster.allot("pool", "set", "cpu", "--unit", "cores")
    cluster.allot("pool", "scale", "cpu", "--provider", "local", "--max", 2, "--node-cpus", 2)
    assert "for 2 cores on 1 node" in answer("--gpus", 0, "--exclusive", pool="cpu")
    cluster.allot("wait", cluster.submit("true", gpus=0, nodes=2, min_runtime="1m"))
    assert cloud.calls("grow") == [["cloud-1"], ["cpu-1", "cpu-2"]]

    # A copy of the cluster would find these nodes lost, and have the provider end them.
    cluster.allot("backup", "save", "a.backup")
    config = yaml.safe_load(cluster.server_config("r1").read_text())
    secret = cluster.write_config("ab" * 32 + "\n")
    copy = cluster.write_config(yaml.safe_dump(config | {"secret_file": str(secret), "data": "d"}))
    assert "take `providers` out" in run(BIN / "allot-server", "restore", "a.backup", "--scratch",
                                         "--yes", "--config", copy, cwd=cluster.workdir,
                                         status=1).stderr


@pytest.mark.cluster(replicas=1)
def test_a_node_that_is_removed_while_it_is_being_made_is_not_left_running(cluster, cloud):
    (cloud.home / "slow").touch()
    cloud.scale("--provider", "local", "--min", 1, "--max", 1, "--node-gpus", 1)
    wait_until(lambda: cloud.calls("grow"), "the order")
    cloud.scale("--min", 0)
    cluster.allot("node", "remove", "cloud-1")
    holds_for(0.5, lambda: not cloud.calls("shrink"), "the shrink waits")
    (cloud.home / "slow").unlink()
    cloud.wait_rented(0)
    assert cloud.calls("shrink") == [["cloud-1"]]


def test_the_simulator_rents_for_a_burst(tmp_path):
    (tmp_path / "nodes.csv").write_text("node,gpus\nown,8\n")
    (tmp_path / "budgets.csv").write_text("budget,weight\na,1\n")
    (tmp_path / "jobs.csv").write_text("job,submit_s,budget,gpus,duration_s,min_runtime_s\n"
                                       "long,0,a,8,14400,14400\ngang,3600,a,16,2700,2700\n")

    def simulate(row, *flags, **options):
        (tmp_path / "scaling.csv").write_text(f"max_nodes,gpus,boot_s,stock,grow_for\n{row}\n")
        return allot("sim", tmp_path, "--runs", tmp_path / "runs.csv", "--json", *flags, **options)

    # Two nodes, each for 5 minutes of booting, 45 of work and 10 of idling.
    assert json.loads(simulate("4,8,300,,").stdout)["rented_node_hours"] == 2
    assert "gang,1,rented-2,8,3900,,6600,completed" in (tmp_path / "runs.csv").read_text()
    assert json.loads(simulate("4,8,300,,", "--policy", "fifo").stdout)["rented_node_hours"] == 12
    assert "would wait for ever" in simulate("4,8,300,0,", status=1).stderr
    assert "scaling.csv:2:1" in simulate("1,8,300,,", status=1).stderr
    (tmp_path / "jobs.csv").write_text("job,submit_s,budget,gpus,duration_s,min_runtime_s\n"
                                       "long,0,a,8,14400,14400\nfree,0,a,8,2700,0\n")
    assert json.loads(simulate("4,8,300,,").stdout)["rented_node_hours"] == 0
    assert json.loads(simulate("4,8,300,,all").stdout)["rented_node_hours"] == 1
    assert "allocated or all" in simulate("4,8,300,,any", status=1).stderr
    # Two orders in one pass, of which the first is refused.
    (tmp_path / "jobs.csv").write_text("job,submit_s,budget,gpus,duration_s,min_runtime_s\n"
                                       + "".join(f"{name},0,a,24,60,60\n" for name in "xy"))
    assert "2 jobs would wait for ever" in simulate("8,8,300,0,", status=1).stderr
