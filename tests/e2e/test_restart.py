"""Replicas resume from their own disks, and jobs do not notice that they were away."""

import pytest

from harness import holds_for, is_running, ledger, processes, wait_until

pytestmark = pytest.mark.parametrize("replicas", [1, 3, 5])


def budgets(cluster):
    return {row["budget"]: row["weight"] for row in cluster.json("budget", "tree")}


@pytest.mark.parametrize("checkpoint_entries", [None, 4])
def test_everything_is_killed_and_restarted(make_cluster, replicas, checkpoint_entries):
    cluster = make_cluster(replicas=replicas, checkpoint_entries=checkpoint_entries)
    cluster.budgets(**{"team": 3, "lab/vision": 2})
    ended = cluster.submit("sh", "-c", "echo kept; exit 4", min_runtime="1m", request_id="first")
    cluster.allot("wait", ended, status=4)
    recorder = cluster.recorder()
    running = cluster.submit(*recorder.command, gpus=8, min_runtime="1h")
    cluster.wait_state(running, "running")
    recorder.wait("started")
    queued = cluster.submit("true", budget="lab/vision", min_runtime="1m")

    def snapshot():
        fields = ("state", "exit_code", "attempts", "command", "protected_until_ms")
        jobs = [cluster.job(job) for job in (ended, running, queued)]
        return budgets(cluster), [{field: job[field] for field in fields} for job in jobs]

    before, export = snapshot(), cluster.allot("ledger", "export").stdout
    cluster.kill(*cluster.replicas, *cluster.nodes)
    cluster.up()

    assert snapshot() == before
    assert cluster.allot("ledger", "export").stdout.startswith(export)
    assert cluster.allot("logs", ended).stdout == "kept\n"
    again = cluster.submit("sh", "-c", "echo kept; exit 4", min_runtime="1m", request_id="first")
    assert again == ended
    assert cluster.submit("true") == queued + 1

    recorder.release()
    cluster.allot("wait", running, queued, queued + 1)
    assert [(run.attempt, run.noticed) for run in recorder.runs()] == [(1, None)]
    ledger.audit(cluster)


def test_a_job_killed_with_everything_else_runs_again(cluster, replicas, tmp_path):
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command, min_runtime="1h")
    cluster.wait_state(job, "running")
    recorder.wait("started")

    # As in a power cut, no process lives to see another die.
    for pid in processes.started_under(tmp_path):
        processes.pause(pid)
    processes.kill_all_under(tmp_path)
    cluster.up()

    recorder.wait("started", attempt=2)
    recorder.release()
    cluster.allot("wait", job)
    assert [each["outcome"] for each in cluster.job(job)["attempts"]] == ["lost", "succeeded"]
    ledger.audit(cluster)


def test_jobs_run_on_and_end_while_every_replica_is_down(cluster, replicas):
    silence = 4
    cluster.allot("cluster", "set", "--node-silence", f"{silence}s")
    stays, ends = cluster.recorder(), cluster.recorder()
    staying = cluster.submit(*stays.command, min_runtime="1h")
    ending = cluster.submit(*ends.command, min_runtime="1h")
    for job in (staying, ending):
        cluster.wait_state(job, "running")
    pid = stays.wait("started").pid
    before = cluster.job(staying)

    cluster.kill(*cluster.replicas)
    ends.release(exit_code=5)
    ended = ends.wait("ended")
    wait_until(lambda: not is_running(ended.pid), "the job to exit")
    # Longer than a node may be silent, which must not count while nobody could listen.
    holds_for(silence + 1, lambda: is_running(pid), "the job runs on")
    cluster.up()

    cluster.allot("wait", ending, status=5)
    (attempt,) = cluster.job(ending)["attempts"]
    charged = (attempt["end_ms"] - attempt["start_ms"]) / 1000
    assert charged < ended.ended - ended.started + silence, "the outage was charged"
    after = cluster.job(staying)
    for field in ("state", "attempts", "protected_until_ms"):
        assert after[field] == before[field]

    stays.release()
    cluster.allot("wait", staying)
    assert [(run.attempt, run.noticed) for run in stays.runs()] == [(1, None)]
    ledger.audit(cluster)
