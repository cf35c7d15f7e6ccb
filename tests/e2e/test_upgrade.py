"""Rolling restarts and upgrades, with a second server that supports one more feature level."""

import itertools
import signal
import threading

import pytest
import yaml

from harness import commands
from harness.commands import BIN
from harness.waiting import holds_for, wait_until

NEXT = BIN.parent / "tests/allot-server-next"


def supported(cluster):
    """The level that each replica which is up supports."""
    return {one["name"]: one["status"]["level"]
            for one in cluster.json("upgrade", "status")["replicas"] if one["up"]}


def await_caught_up(cluster):
    wait_until(lambda: len(supported(cluster)) == len(cluster.replicas), "every replica to be up")


@pytest.fixture
def upgrade(cluster):
    """Stops a replica, and starts the next release in its place."""
    started = {}

    def replace(name):
        cluster.kill(name, signum=signal.SIGTERM)
        with open(cluster.workdir / f"{name}-next.log", "a") as log:
            started[name] = commands.spawn(NEXT, "--config", cluster.server_config(name),
                                           stdout=log, stderr=log)
        wait_until(lambda: supported(cluster).get(name) == level + 1, f"{name} to be upgraded")
        return started[name]

    level = cluster.json("upgrade", "status")["level"]
    yield replace
    for process in started.values():
        process.terminate()
        process.wait()


def test_a_new_feature_waits_for_the_last_replica(cluster, upgrade):
    level = cluster.json("upgrade", "status")["level"]
    job = cluster.submit("true", hold=True)
    upgrade("r1")
    upgrade("r2")
    # With the old replica down, an upgraded one leads, and must still allow for its return.
    cluster.kill("r3")
    assert f"feature level {level + 1}" in cluster.allot("hold", job, status=1).stderr
    refusal = cluster.allot("submit", "--budget=team", "--gpus=1", "--min-runtime=0", "--retries=1",
                            "--", "true", status=1)
    assert f"with retries needs feature level {level + 1}" in refusal.stderr
    cluster.allot("wait", cluster.submit("true"))
    old = cluster.start("r3")
    await_caught_up(cluster)
    holds_for(0.6, lambda: cluster.json("upgrade", "status")["level"] == level, "the level stays")

    old.terminate()
    old.wait()
    with open(cluster.workdir / "r3-next.log", "a") as log:
        new = commands.spawn(NEXT, "--config", cluster.server_config("r3"), stdout=log, stderr=log)
    wait_until(lambda: cluster.json("upgrade", "status")["level"] == level + 1, "the level to rise")
    cluster.allot("wait", cluster.submit("true", retries=1))
    cluster.allot("hold", job)
    assert '"kind":"level"' in cluster.allot("ledger", "export").stdout

    config = cluster.server_config("r3")
    data = config.parent / yaml.safe_load(config.read_text())["data"]
    wait_until((data / "level").exists, "r3 to reach the level")
    cluster.allot("backup", "save", "a.backup")
    new.terminate()
    new.wait()
    before = {path: path.read_bytes() for path in data.iterdir()}
    for words in ([], ["recover", "--yes"], ["restore", cluster.workdir / "a.backup", "--yes"]):
        refusal = commands.run(BIN / "allot-server", *words, "--config", config, status=1)
        assert f"feature level {level + 1}" in refusal.stderr and "newer release" in refusal.stderr
    assert {path: path.read_bytes() for path in data.iterdir()} == before

    # Without the mark, as if it had stopped just short of that entry, it stops at the entry.
    (data / "level").unlink()
    stopped = commands.run(BIN / "allot-server", "--config", config, status=1)
    assert "newer release" in stopped.stderr


@pytest.mark.cluster(nodes=2)
def test_a_rolling_restart_under_load_fails_no_request_and_disturbs_no_job(cluster):
    recorder = cluster.recorder()
    gang = cluster.submit(*recorder.command, gpus=None, nodes=2, gpus_per_node=2)
    recorder.wait(rank=1)
    marks = cluster.workdir / "marks"
    jobs, failures, done = [], [], threading.Event()

    def load():
        while not done.is_set():
            result = cluster.allot(
                "run", "--budget=team", "--gpus=1", "--min-runtime=0", "--", "sh", "-c",
                f"echo $ALLOT_JOB_ID.$ALLOT_ATTEMPT | tee -a {marks}", status=None)
            (jobs if result.returncode == 0 else failures).append(result)

    threads = [threading.Thread(target=load) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        for name in itertools.chain(cluster.replicas, cluster.nodes):
            count = len(jobs)
            wait_until(lambda: len(jobs) >= count + 2 or failures, "more jobs to run")
            cluster.kill(name, signum=signal.SIGTERM)
            cluster.up()
            await_caught_up(cluster)
    finally:
        done.set()
        for thread in threads:
            thread.join()

    assert [failure.stderr for failure in failures] == []
    ran = marks.read_text().split()
    assert sorted(ran) == sorted(job.stdout.strip() for job in jobs)
    assert len({mark.split(".")[0] for mark in ran}) == len(ran)
    assert [run.noticed for run in recorder.runs()] == [None, None]
    recorder.release()
    cluster.allot("wait", gang)
    assert len(cluster.job(gang)["attempts"]) == 1
