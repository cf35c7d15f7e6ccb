"""Founding a cluster by hand, and changing its replicas while it serves."""

import itertools
import json
import os
import shutil
import signal
import socket
import threading

import pytest
import yaml

from harness import BIN, PATIENCE, allot, commands, holds_for, is_running, wait_until

HOSTS = (f"127.{os.getpid() % 250 + 1}.{n // 250}.{n % 250 + 1}" for n in itertools.count())


def fresh_address():
    """On a loopback address of its own, where no outgoing connection can take the port."""
    return f"{next(HOSTS)}:7400"


def stages(cluster):
    return {each["name"]: each["stage"] for each in cluster.json("cluster", "status")["replicas"]}


def events(cluster):
    lines = map(json.loads, cluster.allot("ledger", "export").stdout.splitlines())
    return [(line["event"], line["replica"]) for line in lines if line["kind"] == "replica"]


def add(cluster, *names):
    for name in names:
        cluster.allot("cluster", "add", f"{name}={fresh_address()}@south", "--dir", cluster.dir)
    cluster.up()
    cluster.allot("cluster", "wait")


def remove(cluster, name):
    pid = cluster.pid(name)
    cluster.allot("cluster", "remove", name)
    wait_until(lambda: not is_running(pid), f"{name} to stop")


def serve(directory, name):
    with open(directory / f"{name}.log", "a") as log:
        return commands.spawn(
            BIN / "allot-server", "--config", directory / name / "server.yaml", stderr=log)


def has_ipv6():
    try:
        with socket.create_server(("::1", 0), family=socket.AF_INET6):
            return True
    except OSError:
        return False


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
def test_init_writes_a_cluster_that_serves_once_every_founder_has_started(tmp_path, host):
    if host == "[::1]" and not has_ipv6():
        pytest.skip("this machine has no IPv6 loopback")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        third = f"{host}:{probe.getsockname()[1]}"
    replicas = [f"a={fresh_address()}@east", f"b={fresh_address()}@west", f"c={third}@north"]
    made = allot("cluster", "init", *replicas, "--dir", tmp_path, "--name", "trial")
    assert not made.stderr and f"ALLOT_CONFIG={tmp_path}/client.yaml" in made.stdout
    config = tmp_path / "client.yaml"
    assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.rglob("*"))
    commands.run(BIN / "allot-server", "--check", "--config", tmp_path / "a/server.yaml")

    servers = [serve(tmp_path, name) for name in "ab"]
    allot("budget", "set", "x", "--weight", "1", "--timeout", "700ms", config=config, status=3)
    servers.append(serve(tmp_path, "c"))
    allot("budget", "set", "x", "--weight", "1", config=config)
    status = json.loads(allot("cluster", "status", "--json", config=config).stdout)
    assert status["cluster"] == "trial"
    assert [f"{r['name']}={r['address']}@{r['site']}" for r in status["replicas"]] == replicas

    # Without --dir the newcomer's configuration is printed, and the secret is copied by hand.
    (tmp_path / "d").mkdir()
    added = allot("cluster", "add", f"d={fresh_address()}@south", config=config)
    (tmp_path / "d/server.yaml").write_text(added.stdout)
    assert (tmp_path / "a/secret").read_text().strip() not in added.stdout
    shutil.copy(tmp_path / "a/secret", tmp_path / "d")
    servers.append(serve(tmp_path, "d"))
    allot("cluster", "wait", config=config)
    allot("cluster", "remove", "a", config=config)
    assert servers[0].wait(PATIENCE) == 0
    assert serve(tmp_path, "a").wait(PATIENCE) == 1
    assert "was removed from the cluster" in (tmp_path / "a.log").read_text()
    for server in servers[1:]:
        server.terminate()
        assert server.wait(PATIENCE) == 0


@pytest.mark.parametrize("replicas, status, words", [
    (["a=h1:1@x", "b=h2:1@x", "c=h3:1@y"], 0, "the site x holds a majority"),
    (["a=h1:1@x", "b=h2:1@x", "c=h3:1@y", "d=h4:1@z"], 0, "the site x holds half"),
    (["a=h1:1@x", "a=h2:1@y"], 1, "two replicas are named a"),
    (["a=h1:1@x", "b=h1:1@y"], 1, "the same address"),
    (["h1:1"], 2, "NAME=HOST:PORT@SITE"),
    (["a=h1@x"], 2, "has no port"),
    (["a=::1:7400@x"], 2, "needs brackets"),
    (["a=0.0.0.0:1@x"], 2, "cannot dial"),
    (["../a=h1:1@x"], 2, "name"),
])
def test_init_warns_or_refuses(tmp_path, replicas, status, words):
    target = tmp_path / "new"
    assert words in allot("cluster", "init", *replicas, "--dir", target, status=status).stderr
    assert target.exists() == (status == 0)


def test_init_overwrites_nothing_and_check_names_the_line(tmp_path):
    allot("cluster", "init", "a=h1:1@x", "--dir", tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for name in "ab":
        again = allot("cluster", "init", f"{name}=h1:1@x", "--dir", tmp_path, status=1)
        assert "exists" in again.stderr
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    path = tmp_path / "a/server.yaml"
    good = path.read_text()
    last = len(good.splitlines()) + 1
    for text, words in [
        (good + "election_timeot: 1s\n", [f"server.yaml:{last}:", '"election_timeout"']),
        (good + "election_timeout: 1ms\n", [f"server.yaml:{last}:", "20ms"]),
        (good.replace("secret_file: secret", "secret_file: gone"), ["gone"]),
    ]:
        path.write_text(text)
        said = commands.run(BIN / "allot-server", "--check", "--config", path, status=1).stderr
        assert all(word in said for word in words), said


@pytest.mark.cluster(checkpoint_entries=10, trailing_entries=5)
def test_every_founder_is_replaced_under_load_and_nobody_loses_the_way(cluster):
    recorder = cluster.recorder()
    running = cluster.submit(*recorder.command, gpus=8, min_runtime="1h")
    recorder.wait("started")
    submitted, failures, done = [], [], threading.Event()

    def load():
        try:
            while not done.wait(0.05):
                submitted.append(cluster.submit("true", hold=True))
        except AssertionError as failure:
            failures.append(failure)

    thread = threading.Thread(target=load)
    thread.start()
    try:
        add(cluster, "r4", "r5")
        assert stages(cluster) == dict.fromkeys(["r1", "r2", "r3", "r4", "r5"], "voting")
        cluster.allot("cluster", "transfer", "r1")
        assert cluster.leader() == "r1"
        remove(cluster, "r1")
        remove(cluster, "r2")
        cluster.allot("cluster", "replace", "r3", f"r6={fresh_address()}@x", "--dir", cluster.dir)
        cluster.up()
        cluster.allot("cluster", "wait")
    finally:
        done.set()
        thread.join()
    assert not failures
    assert stages(cluster) == dict.fromkeys(["r4", "r5", "r6"], "voting")
    assert [job["id"] for job in sorted(cluster.json("queue"), key=lambda job: job["id"])] == [
        running, *submitted]
    assert events(cluster)[-4:] == [
        ("joining", "r6"), ("voting", "r6"), ("leaving", "r3"), ("removed", "r3")]

    # Both configurations still name only the founders.
    wait_until(lambda: set(cluster.members()) == {"r4", "r5", "r6", "n1"}, "r3 to stop")
    cluster.kill("n1", "r4", "r5", "r6")
    cluster.up()
    recorder.release(exit_code=7)
    cluster.allot("wait", running, status=7)
    assert len(recorder.runs()) == 1
    newcomer = yaml.safe_load(cluster.add_user("ann", "team").read_text())
    assert set(newcomer["replicas"]) == {cluster.address(name) for name in ("r4", "r5", "r6")}


@pytest.mark.cluster(nodes=0)
def test_a_change_that_would_lose_the_quorum_is_refused(cluster):
    dead, alive = cluster.followers()
    cluster.kill(dead)
    wait_until(lambda: "down" in cluster.allot("cluster", "status").stdout, f"{dead} to be missed")
    for verb in ("remove", "replace"):
        said = cluster.allot("cluster", verb, alive, status=1).stderr
        assert "lose its quorum" in said and dead in said
    assert "is down" in cluster.allot("cluster", "transfer", dead, status=1).stderr
    assert "already has this name" in cluster.allot("cluster", "add", "r1=h:1", status=1).stderr
    assert "no replica" in cluster.allot("cluster", "remove", "r9", status=1).stderr
    user = cluster.add_user("ann", "team")
    assert "administrator" in cluster.allot("cluster", "remove", dead, config=user, status=1).stderr
    assert [event for event, _ in events(cluster)] == ["founder"] * 3

    # One that never starts costs no vote.
    cluster.allot("cluster", "add", f"r4={fresh_address()}@south")
    assert "r4" in cluster.allot("cluster", "wait", "--timeout", "300ms", status=3).stderr
    for name in ("r4", dead, alive):
        cluster.allot("cluster", "remove", name)
    assert "only replica" in cluster.allot("cluster", "remove", cluster.leader(), status=1).stderr

    # It was removed while it was down, and learns so when it starts.
    cluster.up()
    wait_until(lambda: list(cluster.members()) == [cluster.leader()], "the others to stop")
    add(cluster, "r5", "r6")
    assert list(stages(cluster).values()) == ["voting"] * 3


@pytest.mark.cluster(nodes=0)
def test_a_wiped_replica_cannot_help_to_forget_a_write(cluster):
    witness, (wiped, ignorant) = cluster.leader(), cluster.followers()
    cluster.kill(ignorant)
    cluster.budgets(precious=1)
    cluster.kill(witness, wiped)
    shutil.rmtree(cluster.dir / wiped / "data")

    # These two would be a majority that has never heard of the write.
    cluster.start(ignorant)
    assert cluster.start(wiped).wait(PATIENCE) == 1
    assert f"allot cluster replace {wiped}" in (cluster.workdir / f"{wiped}.log").read_text()
    cluster.allot("budget", "tree", "--timeout", "700ms", status=3)

    cluster.start(witness)
    wait_until(lambda: cluster.allot("cluster", "replace", wiped, "--dir", cluster.dir,
                                     status=None).returncode == 0, "the replacement")
    cluster.start(wiped)
    cluster.allot("cluster", "wait")
    cluster.allot("cluster", "transfer", wiped)
    assert "precious" in [budget["budget"] for budget in cluster.json("budget", "tree")]


@pytest.mark.cluster(nodes=0, election_timeout="100ms")
def test_the_leader_returns_to_its_site(cluster):
    assert "west" in cluster.allot("cluster", "set", "--leader-site", "wst", status=1).stderr
    cluster.allot("cluster", "set", "--leader-site", "west")
    wait_until(lambda: cluster.leader() == "r2", "the leader to move west")
    assert "--leader-site" in cluster.allot("cluster", "transfer", "r1", status=1).stderr
    cluster.kill("r2")
    assert cluster.leader() != "r2"
    cluster.up()
    wait_until(lambda: cluster.leader() == "r2", "the leader to return")


@pytest.mark.cluster(replicas=5, nodes=0, election_timeout="150s")
def test_a_stopping_leader_hands_over(cluster):
    """In an election the first turn would be the dead r1's, and the next 15 s later.

    Longer turns would not do: founding takes up to two, if r1 asks before the others are ready.
    """
    cluster.allot("cluster", "transfer", "r2")
    cluster.kill("r1")
    cluster.kill("r2", signum=signal.SIGTERM)
    assert cluster.json("cluster", "status", "--timeout", "10s")["leader"] in ("r3", "r4", "r5")


@pytest.mark.cluster(nodes=2)
def test_losing_a_site_leaves_the_others_working(cluster):
    """The leader and n1 are the site: they fall silent, with no connection closed."""
    recorder = cluster.recorder()
    cluster.allot("node", "drain", "n1", "--reason", "placing")
    job = cluster.submit(*recorder.command, gpus=4, min_runtime="1h")
    recorder.wait("started")
    cluster.allot("node", "resume", "n1")
    cluster.pause(cluster.leader(), "n1")

    later = cluster.submit("true", gpus=4)
    assert cluster.wait_state(later, "succeeded")["attempts"][-1]["nodes"] == ["n2"]
    holds_for(0.5, lambda: cluster.job(job)["state"] == "running", "the job runs on")
    recorder.release()
    cluster.allot("wait", job)
    assert len(recorder.runs()) == 1
