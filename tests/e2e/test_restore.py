"""Restoring a backup and recovering a minority, while the executors go on running jobs."""

import json
import re
import resource
import shutil
import signal

import pytest
import yaml

from harness import commands, processes
from harness.commands import BIN
from harness.waiting import holds_for, wait_until


def server(cluster, *arguments, replica="r1", **options):
    __tracebackhide__ = True
    return commands.run(BIN / "allot-server", *arguments, "--config",
                        cluster.server_config(replica), cwd=cluster.workdir, **options)


def restore(cluster, *options, replica="r1"):
    # The wait begins when the first node reports, so with only one it cannot be too short.
    haste = ["--wait-for-nodes=0"] if len(cluster.nodes) == 1 else []
    server(cluster, "restore", "a.backup", "--yes", *haste, *options, replica=replica)
    return cluster.start(replica)


def reconciled(cluster, **options):
    def done():
        status = cluster.json("recovery", "status", **options)
        return status["epoch"] and not status["reconciling"] and status

    return wait_until(done, "the nodes to be reconciled")


def ledger(cluster, kind):
    lines = map(json.loads, cluster.allot("ledger", "export").stdout.splitlines())
    return [line for line in lines if line["kind"] == kind]


def findings(cluster):
    return {line["job"]: line["finding"] for line in ledger(cluster, "reconciled")}


def data_of(cluster, replica):
    config = cluster.server_config(replica)
    return config.parent / yaml.safe_load(config.read_text())["data"]


def running(cluster, config=None, **options):
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command, config=config, **options)
    if not options.get("hold"):
        cluster.wait_state(job, "running")
    return job, recorder


@pytest.mark.cluster(replicas=1, nodes=2)
def test_every_job_is_accounted_for_after_a_restore(cluster):
    both, ended, cancelled, moved = (running(cluster, min_runtime="1h") for _ in range(4))
    gang = running(cluster, hold=True, gpus=None, nodes=2, gpus_per_node=1)
    came_and_went, untouched = running(cluster, hold=True), running(cluster, hold=True)
    cluster.allot("backup", "save", "a.backup")

    ended[1].release(exit_code=3)
    cluster.allot("cancel", cancelled[0])
    cluster.allot("requeue", moved[0])
    cluster.allot("release", gang[0], came_and_went[0])
    came_and_went[1].release()
    cluster.allot("wait", ended[0], cancelled[0], came_and_went[0], status=3)
    moved[1].wait(attempt=2)
    gang[1].wait(rank=1)
    cluster.budgets(newer=1)
    unknown, orphan = running(cluster, name="since"), running(cluster, budget="newer")
    cluster.kill("r1", "n2")
    cluster_process = restore(cluster)
    wait_until(lambda: cluster.json("recovery", "status")["awaited"] == ["n2"], "n1 to report")
    assert cluster.job(gang[0])["state"] == "queued"
    assert "recovery status" in cluster.allot("submit", "--budget=team", "--gpus=1", "--time=1m",
                                              "--dry-run", "--", "true").stdout
    wait_until(lambda: "yet to say" in cluster.allot(
        "wait", unknown[0], "--timeout=300ms", status=3).stderr, "the leader's answer")
    cluster_process.terminate()
    cluster_process.wait()
    cluster.up()
    assert reconciled(cluster)["awaited"] == []

    assert findings(cluster) == {
        both[0]: "kept", ended[0]: "ended", cancelled[0]: "ended", moved[0]: "adopted",
        gang[0]: "adopted", came_and_went[0]: "ended", unknown[0]: "salvaged",
        orphan[0]: "salvaged"}
    assert (cluster.job(ended[0])["state"], cluster.job(ended[0])["exit_code"]) == ("failed", 3)
    assert cluster.job(cancelled[0])["state"] == "cancelled"
    assert cluster.job(came_and_went[0])["state"] == "succeeded"
    assert [one["attempt"] for one in cluster.job(moved[0])["attempts"]] == [1, 2]
    assert (cluster.job(unknown[0])["name"], cluster.job(orphan[0])["budget"]) == (
        "since", "salvaged")

    # Exactly the GPUs that nobody is using are given away.
    survivors = [both, moved, gang, unknown, orphan]
    filler = cluster.recorder()
    fillers = [cluster.submit(*filler.command) for _ in range(11)]
    for job in fillers[:10]:
        cluster.wait_state(job, "running")
    assert fillers[0] > 100_000_000 and cluster.job(fillers[10])["state"] == "queued"
    wait_until(lambda: len(filler.runs()) == 10, "the new jobs to start")
    live = [run for recorder in [filler] + [one[1] for one in survivors]
            for run in recorder.runs() if processes.is_running(run.pid)]
    assert len({(cluster.job(run.job)["attempts"][-1]["nodes"][run.rank],
                 run.env["CUDA_VISIBLE_DEVICES"]) for run in live}) == len(live) == 16

    filler.release()
    cluster.allot("release", untouched[0])
    cluster.wait_state(untouched[0], "running")
    assert "last attempt" not in cluster.allot("why", untouched[0]).stdout
    cluster.allot("requeue", orphan[0])
    assert cluster.wait_state(orphan[0], "failed") and len(orphan[1].runs()) == 1
    for _, recorder in survivors + [untouched]:
        recorder.release()
    cluster.allot("wait", both[0], moved[0], gang[0], unknown[0], untouched[0], *fillers)
    assert [len(one[1].runs()) for one in (both, ended, cancelled, came_and_went, moved, gang)] == [
        1, 1, 1, 1, 2, 2]
    assert untouched[1].runs()[0].attempt > 2
    assert [line["event"] for line in ledger(cluster, "restore")] == ["restore", "reconciled"]
    cluster.allot("ledger", "verify")


@pytest.mark.cluster(replicas=1, nodes=2)
def test_a_job_that_nobody_can_account_for_is_held(cluster):
    forgotten, late = running(cluster, gpus=8), running(cluster, gpus=8, hold=True)
    cluster.allot("backup", "save", "a.backup")
    home = cluster.job(forgotten[0])["attempts"][0]["nodes"][0]
    away = "n1" if home == "n2" else "n2"
    cluster.allot("release", late[0])
    late[1].wait()
    forgotten[1].release()
    cluster.allot("wait", forgotten[0])
    journal = wait_until(lambda: list((cluster.dir / home).rglob("journal")), "the release")[0]
    cluster.kill("r1", away)
    journal.unlink()
    process = restore(cluster)
    wait_until(lambda: cluster.json("recovery", "status")["awaited"] == [away], "one to report")
    assert "CRITICAL: nothing is scheduled" in cluster.allot("doctor", status=1).stdout
    cluster.allot("recovery", "finish")
    reconciled(cluster)
    assert "nothing is scheduled" not in cluster.allot("doctor", status=1).stdout
    assert findings(cluster) == {forgotten[0]: "held"}
    for command in ("status", "why"):
        assert "may have run" in cluster.allot(command, forgotten[0]).stdout

    process.terminate()
    process.wait()
    cluster.up()
    cluster.wait_state(late[0], "running")
    assert findings(cluster)[late[0]] == "adopted"
    assert cluster.job(forgotten[0])["state"] == "queued"
    assert (len(forgotten[1].runs()), len(late[1].runs())) == (1, 1)


@pytest.mark.cluster(replicas=1)
def test_restoring_twice_repeats_no_id_and_no_attempt(cluster):
    job, recorder = running(cluster, hold=True)
    cluster.allot("backup", "save", "a.backup")
    cluster.kill("r1", "n1")
    ids = [job]
    for _ in range(2):
        # The node forgets too, so that only the backup and the clock are left to go by.
        for spool in list((cluster.dir / "n1").rglob("live")):
            shutil.rmtree(spool.parent)
        server(cluster, "restore", "a.backup", "--yes")
        cluster.up()
        recorder.release()
        cluster.allot("release", job)
        cluster.allot("wait", job)
        ids.append(cluster.submit("true", hold=True))
        cluster.kill("r1", "n1")
    attempts = [run.attempt for run in recorder.runs()]
    assert 1 < attempts[0] < attempts[1] and ids[0] < ids[1] < ids[2]


def test_an_old_majority_is_fenced_off(cluster):
    job, recorder = running(cluster)
    cluster.allot("backup", "save", "a.backup")
    old = [cluster.pid("r2"), cluster.pid("r3")]
    cluster.kill("r1")
    last = cluster.submit("true", hold=True)
    restore(cluster)
    wait_until(lambda: not any(map(processes.is_running, old)), "the old replicas to stop")
    assert reconciled(cluster)["kept"] == 1
    assert "fenced off" in server(cluster, replica="r2", status=1).stderr
    assert cluster.submit("true") > last
    recorder.release()
    cluster.allot("wait", job)
    assert len(recorder.runs()) == 1


def test_a_node_fences_off_old_replicas_that_the_new_one_cannot_reach(cluster):
    job, recorder = running(cluster)
    cluster.allot("backup", "save", "a.backup")
    cluster.kill(*cluster.replicas, signum=signal.SIGTERM)
    process = restore(cluster)
    reconciled(cluster)
    process.terminate()
    process.wait()
    cluster.kill("n1")

    old = [cluster.start("r2"), cluster.start("r3")]
    cluster.allot("cancel", job)
    with open(cluster.workdir / "n1.log", "a") as log:
        executor = commands.spawn(BIN / "allot-executor", "--config",
                                  cluster.dir / "n1/executor.yaml", stdout=log, stderr=log)
    assert [one.wait(60) for one in old] == [1, 1]
    holds_for(0.3, lambda: recorder.runs()[0].noticed is None, "the old cancellation is ignored")
    cluster.start("r1")
    recorder.release()
    cluster.allot("wait", job)
    executor.terminate()
    executor.wait()


def test_an_operator_fences_off_a_replica_that_nothing_else_reaches(cluster):
    cluster.allot("backup", "save", "a.backup")
    own, elsewhere = cluster.address("r1"), cluster.address("r3")
    cluster.kill(*cluster.replicas, "n1")
    config = cluster.server_config("r2")
    # Loopback has many addresses, and the cluster knows only one.
    moved = elsewhere.replace("127.0.0.1", "127.0.0.2")
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | {"listen": moved}))
    old = cluster.start("r2")
    restore(cluster)
    assert "not from before" in cluster.allot("recovery", "fence", own).stdout
    wait_until(lambda: "fenced off" in cluster.allot("recovery", "fence", moved).stdout
               or old.poll(), "the replica to be reached")
    assert old.wait(60) == 1 and (data_of(cluster, "r2") / "fenced").exists()


def test_recovering_a_minority_says_what_may_be_lost_and_then_asks(cluster):
    job, recorder = running(cluster)
    user = cluster.add_user("ada", "team")
    queued = cluster.submit("true", hold=True, config=user)
    survivor = cluster.leader()
    assert "in use" in server(cluster, "recover", "--yes", replica=survivor, status=1).stderr
    cluster.kill(*cluster.replicas)

    data = data_of(cluster, survivor)
    before = sorted(data.iterdir())
    refused = server(cluster, "recover", replica=survivor, status=1)
    assert "Revocations" in refused.stdout and "nothing was changed" in refused.stderr
    assert "1 running and 1 queued" in server(
        cluster, "recover", "--dry-run", replica=survivor).stdout
    assert sorted(data.iterdir()) == before

    server(cluster, "recover", "--yes", "--wait-for-nodes=3s", replica=survivor)
    assert len(list(data.glob("replaced-*/data.mdb"))) == 1
    cluster.start(survivor)
    assert reconciled(cluster)["kept"] == 1
    assert cluster.job(queued, config=user)["state"] == "queued"
    began, ended = ledger(cluster, "restore")
    # A node that was added since might still have been trying the other two replicas.
    assert began["event"] == "recover" and ended["time_ms"] - began["time_ms"] > 2900
    returning = cluster.start(next(name for name in cluster.replicas if name != survivor))
    assert returning.wait(60) == 1
    recorder.release()
    cluster.allot("wait", job)
    assert len(recorder.runs()) == 1


@pytest.mark.cluster(nodes=0)
def test_the_survivor_to_recover_from_is_told_by_its_term(cluster):
    def log_end(replica):
        said = server(cluster, "recover", "--dry-run", replica=replica).stdout
        return tuple(map(int, re.search(r"ends in term (\d+), at index (\d+)", said).groups()))

    deposed = cluster.kill_leader()
    cluster.budgets(acknowledged=1)
    status = cluster.json("cluster", "status")
    cluster.kill(*(name for name in cluster.replicas if name != deposed))
    assert log_end(deposed)[0] < status["term"] <= log_end(status["leader"])[0]


@pytest.mark.cluster(replicas=1, checkpoint_entries=1)
def test_recovering_checks_all_of_a_large_file_first(cluster):
    cluster.budgets(needle=1)
    cluster.down()
    with open(data_of(cluster, "r1") / "data.mdb", "r+b") as file:
        # The ledger's page gets a wrong number, which only the check of the pages reads.
        for match in re.finditer(b'"needle"', file.read()):
            file.seek(match.start() - match.start() % resource.getpagesize())
            file.write(b"\xff\xff")
        file.truncate(257 << 20)
    assert "is damaged" in server(cluster, "recover", "--yes", status=1).stderr


@pytest.mark.cluster(replicas=1)
def test_a_restore_refuses_what_would_do_harm(cluster):
    cluster.allot("backup", "save", "a.backup")
    cluster.kill("r1")
    data = data_of(cluster, "r1")
    before = {path: path.read_bytes() for path in data.iterdir()}
    good = (cluster.workdir / "a.backup").read_bytes()
    (cluster.workdir / "bad.backup").write_bytes(good[:-40] + b"\1" + good[-39:])

    def refusal(*arguments):
        return server(cluster, "restore", *arguments, "--yes", status=1).stderr

    assert "damaged" in refusal("bad.backup")
    assert "secret of its own" in refusal("a.backup", "--scratch")
    config = cluster.server_config("r1")
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | {"cluster": "other"}))
    assert '"other"' in refusal("a.backup")
    assert {path: path.read_bytes() for path in data.iterdir()} == before
