"""Reads are linearizable through any replica, and without a majority nothing is answered."""

import re

import pytest

from harness import now, wire

TIMEOUT = 2
# For starting and ending the process on a busy machine.
LEEWAY = 4


def weight(cluster, *arguments, **options):
    (team,) = cluster.json("budget", "tree", *arguments, **options)
    return team["weight"]


def weight_in(reply):
    (team,) = wire.unpack(reply[wire.BODY])[1]
    return team[2] / 1e6


def test_a_write_through_one_replica_is_read_at_once_through_the_next(cluster, replicas):
    configs = [cluster.config_via(name) for name in cluster.replicas]
    for value in range(2, 2 + 2 * replicas):
        cluster.allot("budget", "set", "team", "--weight", value, config=configs[value % replicas])
        assert weight(cluster, config=configs[(value + 1) % replicas]) == value


@pytest.mark.parametrize("role", ["follower", "leader"])
def test_a_replica_that_slept_through_a_write_never_answers_from_before_it(cluster, replicas, role):
    sleeper = cluster.leader() if role == "leader" else cluster.followers()[0]
    awake = cluster.config_via(*(name for name in cluster.replicas if name != sleeper))
    with wire.Session(cluster.address(sleeper), **wire.credentials(cluster.config)) as session:
        assert weight_in(session.ask(wire.QUERY_BUDGETS)) == 1
        cluster.pause(sleeper)
        cluster.allot("budget", "set", "team", "--weight", 2, config=awake)

        # The query is waiting in its socket when it wakes, beside the news that it is behind.
        call = session.send(wire.QUERY_BUDGETS)
        assert weight(cluster, config=awake) == 2
        cluster.resume(sleeper)
        reply = session.answer(call)
        if reply is not None and reply.get(wire.CODE) != wire.UNAVAILABLE:
            assert weight_in(reply) == 2
    assert weight(cluster, config=cluster.config_via(sleeper)) == 2


def fails_in_time(cluster, *arguments):
    began = now()
    result = cluster.allot(*arguments, status=3)
    assert now() - began < TIMEOUT + LEEWAY
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_without_a_quorum_a_client_exits_3_and_can_retry_safely(cluster, replicas, fault):
    leader = cluster.leader()
    lost = cluster.followers()[:replicas // 2 + 1]
    getattr(cluster, fault)(*lost)

    timeout = ["--timeout", f"{TIMEOUT}s"]
    job = ["--budget", "team", "--gpus", 1, "--min-runtime", 0, "--", "true"]
    complaint = fails_in_time(cluster, "submit", *timeout, *job)
    request_id = re.search(r"--request-id[ =]([\w.-]*\w)", complaint)[1]
    fails_in_time(cluster, "queue", *timeout)
    assert weight(cluster, "--stale", config=cluster.config_via(leader)) == 1

    if fault == "pause":
        cluster.resume(*lost)
    cluster.up()
    for _ in range(2):
        assert cluster.allot("submit", "--request-id", request_id, *job).stdout == "1\n"
    assert len(cluster.json("queue", "--all")) == 1


def test_with_every_replica_down_a_client_exits_3(cluster):
    cluster.kill(*cluster.replicas)
    assert fails_in_time(cluster, "queue", "--timeout", f"{TIMEOUT}s")
