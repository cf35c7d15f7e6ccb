"""Losing the leader harms no job and loses no write."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PATIENCE, ledger, now, wait_until
from harness.relay import Relay

PROTECTION = 10


def test_a_job_gets_all_its_protection_through_a_failover_and_is_then_preempted(cluster, replicas):
    cluster.budgets(rival=1)
    holder, rival = cluster.recorder(), cluster.recorder()
    held = cluster.submit(*holder.command, gpus=8, min_runtime=f"{PROTECTION}s")
    started = holder.wait("started").started
    protected_until_ms = cluster.wait_state(held, "running")["protected_until_ms"]
    waiting = cluster.submit(*rival.command, budget="rival", gpus=8, min_runtime="1s")

    # Half-way, so that a protection which began again would be plainly too long.
    time.sleep(max(0, started + PROTECTION / 2 - now()))
    old_leader = cluster.kill_leader()
    killed = now()
    assert killed < started + PROTECTION, "the kill was meant to fall inside the protection"
    assert cluster.leader() != old_leader

    first = holder.wait("ended")
    assert first.noticed - first.started >= PROTECTION
    assert first.noticed < killed + PROTECTION, "the failover restarted the protection"
    assert rival.wait("started").started >= first.ended - 0.01  # A start is rounded down a tick.
    status = cluster.wait_state(held, "queued")
    assert [attempt["outcome"] for attempt in status["attempts"]] == ["preempted"]
    assert status["attempts"][0]["stop_ms"] >= protected_until_ms

    rival.release()
    holder.wait("started", attempt=2)
    holder.release()
    cluster.allot("wait", held, waiting)
    assert [(run.job, run.attempt) for run in holder.runs()] == [(held, 1), (held, 2)]
    ledger.audit(cluster)


def test_a_submit_whose_reply_dies_with_the_leader_makes_one_job(cluster, replicas):
    leader, survivor = cluster.leader(), cluster.followers()[0]
    recorder = cluster.recorder(seconds=0)
    with contextlib.closing(Relay(cluster.address(leader), lose_replies=True)) as relay:
        submit = cluster.spawn(
            "submit", "--budget", "team", "--gpus", 1, "--min-runtime", 0, "--timeout", "2m", "--",
            *recorder.command, config=cluster.config_with(replicas=[relay.address]))
        wait_until(lambda: cluster.json("queue", "--all"), "the job to be stored")
        assert submit.poll() is None

        cluster.kill(leader)
        relay.target, relay.lose_replies = cluster.address(survivor), False
        assert (submit.communicate(timeout=PATIENCE)[0], submit.returncode) == ("1\n", 0)

    cluster.allot("wait", 1)
    assert [job["id"] for job in cluster.json("queue", "--all")] == [1]
    assert len(recorder.runs()) == 1


def test_a_submit_that_only_a_dying_leader_has_makes_one_job(cluster, replicas):
    leader, followers = cluster.leader(), cluster.followers()
    config = cluster.config_via(leader, *followers)
    cluster.pause(*followers)
    submit = cluster.spawn(
        "submit", "--budget", "team", "--gpus", 1, "--min-runtime", 0, "--timeout", "2m", "--",
        "true", config=config)
    time.sleep(1)
    assert submit.poll() is None, "acknowledged without a majority"

    cluster.kill(leader)
    cluster.resume(*followers)
    assert (submit.communicate(timeout=PATIENCE)[0], submit.returncode) == ("1\n", 0)
    cluster.up()
    assert [job["id"] for job in cluster.json("queue", "--all")] == [1]


def test_concurrent_submits_through_three_failovers_each_run_once(cluster, replicas):
    acknowledged, enough = {}, threading.Event()

    def keep_submitting(client):
        for serial in range(1000):
            if enough.is_set():
                return
            name = f"job-{client}-{serial}"
            acknowledged[name] = cluster.submit(
                "sh", "-c", f"echo {name} >> ran", name=name, timeout="1m")

    def let_some_through():
        target = len(acknowledged) + 8
        wait_until(lambda: len(acknowledged) >= target, "more submits")

    with ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(keep_submitting, client) for client in range(3)]
        try:
            for _ in range(3):
                let_some_through()
                cluster.kill_leader()
                let_some_through()
                cluster.up()
        finally:
            enough.set()
            for client in clients:
                client.result()

    cluster.allot("wait", *acknowledged.values())
    stored = [(job["name"], job["id"]) for job in cluster.json("queue", "--all")]
    assert sorted(stored) == sorted(acknowledged.items())
    assert sorted(acknowledged.values()) == list(range(1, len(stored) + 1))
    assert sorted((cluster.workdir / "ran").read_text().split()) == sorted(acknowledged)


def test_a_frozen_leader_is_replaced_and_follows_when_it_thaws(cluster, replicas):
    recorder = cluster.recorder()
    running = cluster.submit(*recorder.command, min_runtime="1h")
    cluster.wait_state(running, "running")
    frozen, others = cluster.leader(), cluster.followers()
    frozen_first, frozen_only = cluster.config_via(frozen, *others), cluster.config_via(frozen)

    cluster.pause(frozen)
    later = cluster.submit("true", config=frozen_first, timeout="1m")
    cluster.allot("wait", later)
    assert cluster.leader() != frozen

    cluster.resume(frozen)
    assert cluster.job(later, config=frozen_only)["state"] == "succeeded"
    recorder.release()
    cluster.allot("wait", running, config=frozen_only)
    assert [(run.attempt, run.noticed) for run in recorder.runs()] == [(1, None)]


def test_a_waiting_client_outlives_the_leader(cluster, replicas):
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command)
    recorder.wait("started")
    leader, others = cluster.leader(), cluster.followers()
    waiters = [
        cluster.spawn("wait", job, config=cluster.config_via(leader, *others)),
        cluster.spawn("wait", job, config=cluster.config_via(others[0])),
    ]
    time.sleep(0.5)
    cluster.kill(leader)
    recorder.release(exit_code=7)
    assert [waiter.wait(PATIENCE) for waiter in waiters] == [7, 7]


@pytest.mark.cluster(replicas=5)
def test_five_replicas_work_with_two_leaders_dead(cluster):
    jobs = []
    for _ in range(2):
        jobs.append(cluster.submit("true"))
        cluster.kill_leader()
    jobs.append(cluster.submit("true"))
    cluster.allot("wait", *jobs)
    assert jobs == [1, 2, 3]
    assert [member.get("role") for member in cluster.members().values()].count("down") == 2
