"""Keys, revocation, privacy and limits, through the real programs."""

import contextlib
import getpass
import json

import pytest

from harness import PATIENCE, wait_until, wire
from harness.kinds import REQUESTS
from harness.relay import Relay

BUSY, QUERY_JOB, QUERY_POOLS = 6, REQUESTS["QUERY_JOB"], REQUESTS["QUERY_POOLS"]
ONE_REPLICA = pytest.mark.cluster(replicas=1)


def add(cluster, name, *flags, **options):
    return cluster.write_config(cluster.allot("user", "add", name, *flags, **options).stdout)


def member(cluster, name):
    return add(cluster, name, "--budget", "team", "--unix-user", getpass.getuser())


def works(cluster, config):
    return cluster.allot("whoami", config=config, status=None).returncode == 0


def through(cluster, config, address):
    return cluster.config_with(replicas=[address], **wire.credentials(config))


def is_served(session):
    code = wait_until(lambda: {session.ask(QUERY_POOLS).get(wire.CODE)} - {BUSY}, "an answer")
    return code == {None}


def connect(stack, address, config):
    """A session that the replica has answered."""
    session = stack.enter_context(wire.Session(address, **wire.credentials(config)))
    assert is_served(session)
    return session


def test_revoking_closes_connections_watches_and_streams_on_every_replica(cluster):
    leaver, stayer = member(cluster, "leaver"), member(cluster, "stayer")
    job = cluster.submit("sh", "-c", "echo up; exec sleep 600", gpus=8, config=leaver)
    queued = cluster.submit("true", gpus=8, config=leaver)
    with contextlib.ExitStack() as stack:
        closed, kept, followers = [], [], []
        for address in map(cluster.address, cluster.replicas):
            closed += [connect(stack, address, leaver), connect(stack, address, leaver)]
            closed[-1].send(QUERY_JOB, {1: job, 2: True})
            kept.append(connect(stack, address, stayer))
            follower = cluster.spawn("logs", "-f", job, config=through(cluster, leaver, address))
            followers.append(stack.enter_context(follower))
            stack.callback(follower.kill)
            assert follower.stdout.readline() == "up\n"
        assert "held" in cluster.allot("user", "revoke", "leaver").stderr
        assert [session.receive() for session in closed] == [None] * len(closed)
        for follower in followers:
            assert follower.wait(PATIENCE) == 1
            assert "with this key" in follower.stderr.read()
        assert all(map(is_served, kept))
    assert cluster.job(job)["state"] == "running" and cluster.job(queued)["held"]

    assert "never used twice" in cluster.allot(
        "user", "add", "leaver", "--budget", "team", status=1).stderr
    back = cluster.write_config(cluster.allot("user", "rotate-key", "leaver", "--reinstate").stdout)
    assert cluster.json("whoami", config=back)["budgets"] == ["team"]
    assert not works(cluster, leaver)


@ONE_REPLICA
def test_an_administrators_streams_end_with_the_role(cluster):
    former = add(cluster, "former", "--administrator")
    job = cluster.submit("sh", "-c", "echo up; exec sleep 600")
    with cluster.spawn("logs", "-f", job, config=former) as follower:
        assert follower.stdout.readline() == "up\n"
        cluster.allot("user", "set", "former", "--no-administrator")
        assert follower.wait(PATIENCE) == 1
        assert "only its owner" in follower.stderr.read()


@ONE_REPLICA
def test_a_lost_reply_to_rotate_key_locks_nobody_out(cluster):
    with contextlib.closing(Relay(cluster.address("r1"), lose_replies=True)) as relay:
        config = cluster.config_with(replicas=[relay.address])
        config.write_text("# mine\n" + config.read_text())
        before = config.read_text()

        def offered():
            cluster.allot("user", "rotate-key", "--timeout", "500ms", config=config, status=3)
            return cluster.json("whoami")["key_pending"]

        wait_until(offered, "a rotation whose reply is lost")
        relay.lose_replies = False
        assert config.read_text() == before and works(cluster, config)
        cluster.allot("user", "rotate-key", config=config)
        assert config.read_text().startswith("# mine\n") and config.stat().st_mode & 0o77 == 0
        assert not cluster.json("whoami", config=config)["key_pending"]
        assert not works(cluster, cluster.config)


@ONE_REPLICA
def test_a_retry_never_gives_a_later_key(cluster):
    manager = add(cluster, "lead", "--manager", "team")
    adding = ["user", "add", "new", "--budget", "team", "--request-id", "once"]
    first = cluster.allot(*adding, config=manager).stdout
    assert cluster.allot(*adding, config=manager).stdout == first
    # Ids are each identity's own.
    assert cluster.allot(*adding, status=1).stdout == ""
    fresh = cluster.write_config(cluster.allot("user", "rotate-key", "new").stdout)
    assert works(cluster, fresh) and not works(cluster, cluster.write_config(first))
    replay = cluster.allot(*adding, config=manager, status=1)
    assert replay.stdout == "" and "since ended" in replay.stderr


@ONE_REPLICA
def test_a_node_changes_its_key_while_its_job_runs(cluster):
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command)
    recorder.wait("started")
    config = cluster.dir / "n1/executor.yaml"
    old = wire.credentials(config)
    cluster.allot("node", "rotate-key", "n1", "--executor-config", config)
    cluster.kill("n1")
    cluster.up()
    recorder.release(exit_code=7)
    cluster.allot("wait", job, status=7)
    with wire.Session(cluster.address("r1"), **old) as session:
        assert "with this key" in session.ask(QUERY_POOLS)[wire.TEXT]


@ONE_REPLICA
def test_others_learn_nothing_of_a_jobs_command(cluster):
    owner = member(cluster, "owner")
    jobs = [
        cluster.submit("/secret/program", "secret", name="a", env="A=secret", config=owner),
        cluster.submit("true", chdir="/secret", retries=1, config=owner),
    ]
    cluster.allot("wait", *jobs, status=None)
    others = [member(cluster, "colleague"), add(cluster, "lead", "--manager", "team"),
              add(cluster, "auditor", "--auditor")]
    for job in jobs:
        assert "/secret" in cluster.job(job, config=owner)["reason"]
        for config in others:
            for command in ("status", "why"):
                shown = json.dumps(cluster.json(command, job, config=config))
                assert "could not run" in shown and "secret" not in shown
    assert "secret" not in cluster.allot("ledger", "export", config=others[-1]).stdout


@ONE_REPLICA
def test_a_key_file_that_others_can_read_is_refused(cluster):
    config = member(cluster, "careless")
    for mode in (0o640, 0o604):
        config.chmod(mode)
        assert f"chmod 600 {config}" in cluster.allot("queue", config=config, status=1).stderr


@ONE_REPLICA
def test_one_users_limits_leave_the_others_alone(cluster):
    runaway, other = member(cluster, "runaway"), member(cluster, "other")
    address = cluster.address("r1")
    cluster.allot("user", "limit", "--connections", 2)
    job = cluster.submit("sh", "-c", "echo up; exec sleep 600", config=runaway)
    cluster.wait_state(job, "running")
    with contextlib.ExitStack() as stack:
        session, stream = connect(stack, address, runaway), connect(stack, address, runaway)
        assert wire.CODE not in stream.ask(REQUESTS["MESSAGE_STREAM_OPEN"], {1: job, 2: 1, 5: True})
        with wire.Session(address, **wire.credentials(runaway)) as third:
            assert "limit of 2 connections" in third.receive()[wire.TEXT]
        assert works(cluster, other)
        for _ in range(3):
            connect(stack, address, cluster.config)

        # More than a second's worth, however slowly they are read.
        cluster.allot("user", "limit", "runaway", "--rate", 1)
        replies = [session.receive() for _ in [session.send(QUERY_POOLS) for _ in range(200)]]
        refused = [reply[wire.TEXT] for reply in replies if reply.get(wire.CODE) == BUSY]
        assert sum("limit of 1 requests a second" in text for text in refused) > 200 - PATIENCE
        assert cluster.json("user", "limit", "other")["rate"] > 1 and works(cluster, other)
    # The client waits its turn.
    cluster.allot("cancel", job, "--timeout", f"{PATIENCE}s", config=runaway)


@ONE_REPLICA
def test_a_manager_ends_what_a_former_member_left_and_their_keys_are_named(cluster):
    lead, leaver = add(cluster, "lead", "--manager", "team"), member(cluster, "leaver")
    running = cluster.submit("sleep", "600", gpus=8, min_runtime="2s", config=leaver)
    cluster.wait_state(running, "running")
    queued = cluster.submit("true", gpus=8, config=leaver, hold=True)
    left = cluster.allot("user", "set", "leaver", "--no-budget", "team", config=lead)
    assert "(2) are held" in left.stderr
    assert "no longer a member" in cluster.allot("release", queued, config=leaver, status=1).stderr
    cluster.allot("cancel", "--user", "leaver", "--budget", "team", config=lead)
    assert cluster.wait_state(queued, "cancelled")["attempts"] == []
    [attempt] = cluster.wait_state(running, "cancelled")["attempts"]
    assert attempt["end_ms"] - attempt["start_ms"] >= 2000

    deputy = add(cluster, "deputy", "--manager", "team", config=lead)
    add(cluster, "student", "--budget", "team", config=deputy)
    assert "(deputy and 1 more)" in cluster.allot("user", "revoke", "lead").stderr


@ONE_REPLICA
def test_removing_a_node_by_force_records_whose_protection_it_broke(cluster):
    job = cluster.submit("sleep", "600", min_runtime="1h", config=member(cluster, "owner"))
    cluster.wait_state(job, "running")
    cluster.allot("node", "remove", "n1", "--force", "--reason", "sold")
    lines = map(json.loads, cluster.allot("ledger", "export").stdout.splitlines())
    assert [[line[key] for key in ("by", "job", "user", "forced", "reason")]
            for line in lines if line["kind"] == "abandoned"] == [
        ["admin", job, "owner", True, "sold"]]


@ONE_REPLICA
def test_the_ledger_says_what_was_changed_in_anothers_job(cluster):
    cluster.budgets(other=1)
    owner = cluster.add_user("owner", "team", "--budget", "other")
    job = cluster.submit("true", hold=True, config=owner)
    cluster.allot("update", job, "--budget", "other", "--gpus", 4)
    line = json.loads(cluster.allot("ledger", "export").stdout.splitlines()[-1])
    assert {key: line[key] for key in line.keys() - {"seq", "time_ms", "prev"}} == {
        "kind": "update", "by": "admin", "job": job, "user": "owner", "budget": "team",
        "after_budget": "other", "before_milli_gpus": 1000, "after_milli_gpus": 4000}
    early = cluster.json("usage", "--since", "2001-01", "--until", "2001-02")
    assert early["since_ms"] < early["until_ms"]
