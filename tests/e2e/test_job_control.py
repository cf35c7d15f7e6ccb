"""Arrays, dependencies, retries, and changing jobs once they are submitted."""

import json

import pytest

SUBMIT = ["submit", "--budget", "team", "--gpus", 1, "--min-runtime", "1h"]


def states(cluster, *filters):
    return {job["id"]: job["state"] for job in cluster.json("queue", "--all", *filters)}


def test_an_array_is_one_request_and_keeps_to_its_limit(cluster):
    script = 'mkdir busy && echo "$ALLOT_ARRAY_ID $ALLOT_ARRAY_INDEX" >> seen && rmdir busy'
    words = [*SUBMIT, "--array", "1,10-20:5%1", "--request-id", "sweep", "--", "sh", "-c", script]
    ids = cluster.allot(*words).stdout.split()
    assert ids == ["1", "2", "3", "4"] == cluster.allot(*words).stdout.split()
    cluster.allot("wait", *ids)
    assert (cluster.workdir / "seen").read_text() == "1 1\n1 10\n1 15\n1 20\n"
    assert [job["array_index"] for job in cluster.json("queue", "-a", "--array", 1)] == [
        1, 10, 15, 20]


def test_dependencies_survive_a_restart(cluster):
    first = cluster.submit("false", hold=True)
    doomed = cluster.submit("true", after=first)
    rescue = cluster.submit("true", after=f"{first}:failed,{doomed}:any")
    cluster.kill(*cluster.replicas)
    cluster.up()
    assert cluster.json("why", rescue)["cause"] == "dependency"
    cluster.allot("release", first)
    cluster.allot("wait", rescue)
    assert "can no longer be met" in cluster.allot("wait", doomed, status=125).stderr


def test_wait_notices_a_mistyped_id_before_it_waits(cluster):
    job = cluster.submit("true", hold=True)
    assert "no job 999" in cluster.allot("wait", job, 999, status=1).stderr


def test_a_retry_follows_a_failure(cluster):
    job = cluster.submit("sh", "-c", 'test "$ALLOT_ATTEMPT" = 3', retries=5)
    cluster.allot("wait", job)
    status = cluster.job(job)
    assert [a["outcome"] for a in status["attempts"]] == ["failed", "failed", "succeeded"]
    assert (status["failures"], status["preemptions"]) == (2, 0)


def test_requeue_does_not_wait_for_the_owners_own_protection(cluster):
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command, min_runtime="8h")
    recorder.wait("started")
    cluster.allot("requeue", job)
    recorder.wait("started", attempt=2)
    assert cluster.job(job)["attempts"][0]["outcome"] == "requeued"


def test_update_changes_only_a_waiting_job(cluster):
    holder = cluster.submit("sleep", "300", gpus=6, min_runtime="8h")
    cluster.wait_state(holder, "running")
    job = cluster.submit("sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES"', gpus=4, min_runtime="1h")
    assert "one that is queued" in cluster.allot("update", holder, "--gpus", 1, status=1).stderr
    assert "could ever fit" in cluster.allot("update", job, "--gpus", 9, status=1).stderr
    cluster.allot("update", job, status=2)
    cluster.allot("update", job, "--gpus", 2, "--name", "smaller")
    cluster.allot("wait", job)
    assert (cluster.allot("logs", job).stdout, cluster.job(job)["name"]) == ("6,7\n", "smaller")


def test_filters_choose_only_your_own_jobs_unless_a_user_is_named(cluster):
    other = cluster.add_user("u1", "team", "--unix-user", "nobody")
    theirs = cluster.submit("true", name="sweep", hold=True, config=other)
    mine, spared = (cluster.submit("true", name=name, hold=True) for name in ("sweep", "other"))
    cluster.allot("release", mine, config=other, status=1)
    cluster.allot("cancel", "--name", "", status=2)
    cluster.allot("cancel", status=2)
    assert "1 job" in cluster.allot("cancel", "--name", "sweep").stderr
    assert states(cluster) == {theirs: "queued", mine: "cancelled", spared: "queued"}
    cluster.allot("cancel", "--user", "u1")
    assert states(cluster, "--name", "sweep") == {theirs: "cancelled", mine: "cancelled"}
    line = json.loads(cluster.allot("ledger", "export").stdout.splitlines()[-1])
    assert (line["kind"], line["job"], line["by"]) == ("cancellation", theirs, "admin")


@pytest.mark.cluster(replicas=1)
def test_bad_arrays_and_dependencies_store_nothing(cluster):
    for flag, value, status, cause in [
        ("--array", "5-1", 2, "below the minimum"), ("--array", "1,1", 2, "must rise"),
        ("--array", "0-9%0", 2, "below the minimum"), ("--array", "0-10000", 1, "at most 10000"),
        ("--after", "1:maybe", 2, "ok, any, failed or started"), ("--after", "7", 1, "no job 7"),
    ]:
        assert cause in cluster.allot(*SUBMIT, flag, value, "--", "true", status=status).stderr
    assert not states(cluster)
