"""Users who send too much, or read too little, get a clear answer and hold up nobody."""

import contextlib
import json
import subprocess

import msgpack
import pytest

from harness import BIN, commands, wait_until, wire

BUSY, CANCEL, QUERY_JOB, QUERY_POOLS, STREAM_OPEN = 6, 8, 257, 259, 515
ONE_REPLICA = pytest.mark.cluster(replicas=1, nodes=0)


def request(kind, call, body=b"", stale=False):
    return wire.frame(
        msgpack.packb({wire.KIND: kind, wire.CALL: call, wire.BODY: body, wire.STALE: stale}))


def connect(stack, cluster, config, replica="r1"):
    return stack.enter_context(wire.Session(cluster.address(replica), **wire.credentials(config)))


@contextlib.contextmanager
def fleet(cluster, nodes):
    """Pretend nodes, which end each job at once. Yields a function that gives their counts."""
    def counts():
        print(file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    pipe = subprocess.PIPE
    with subprocess.Popen([BIN / "allot-fleet", cluster.config, f"--nodes={nodes}", "--run-ms=0"],
                          stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout.readline() == "enrolled\n"
        wait_until(lambda: counts()["welcome"] == nodes, "the nodes")
        yield counts


@ONE_REPLICA
def test_a_large_request_with_no_room_is_refused_from_its_first_bytes(cluster):
    greedy = cluster.add_user("greedy", "team")
    large = request(wire.PING, 70000, bytes(wire.REQUEST_BYTES_MAX - 100))
    with contextlib.ExitStack() as stack:
        *holders, last = (connect(stack, cluster, greedy) for _ in range(5))
        for session in holders:
            # One write is one TLS record, so the answer shows that the head has been read too.
            session.write(request(wire.PING, 1) + large[:100])
            assert wire.CODE not in session.answer(1)
        last.write(large[:100])
        reply = last.answer(70000)
        assert reply[wire.CODE] == BUSY and "greedy is at the limit of 16 MiB" in reply[wire.TEXT]

        other = connect(stack, cluster, cluster.config)
        other.write(large)
        assert wire.CODE not in other.answer(70000)
        holders[0].write(large[100:])
        assert wire.CODE not in holders[0].answer(70000)
        last.write(large[100:] + large)
        assert wire.CODE not in last.answer(70000)


@pytest.mark.cluster(replicas=1)
def test_a_user_who_reads_no_replies_loses_the_connection(cluster):
    job = cluster.submit("true", *["x" * 100_000] * 9, hold=True)
    status = request(QUERY_JOB, 1, msgpack.packb({1: job}))
    log = cluster.dir / "r1/server.log"
    with contextlib.ExitStack() as stack:
        reader, deaf = (connect(stack, cluster, cluster.config) for _ in range(2))
        deaf.write(status * 200)
        wait_until(lambda: "closing a connection of admin, which has not read" in log.read_text(),
                   "the connection to be closed")
        assert len(reader.ask(QUERY_JOB, {1: job})[wire.BODY]) > 900_000
        assert len(list(iter(deaf.receive, None))) < 100


@pytest.mark.cluster(replicas=1)
def test_unread_replies_do_not_outlast_their_count(cluster):
    """They are not counted once their connection is closing, or has become a stream."""
    status = msgpack.packb({1: cluster.submit("true", *["x" * 100_000] * 9, hold=True)})
    ended = cluster.submit("true")
    cluster.allot("wait", ended)
    log = cluster.dir / "r1/server.log"
    with contextlib.ExitStack() as stack:
        for last in wire.frame(b"malformed"), b"\xff\xff\xff\xff":
            # A stale query is answered before the next frame is read.
            reply = {wire.CODE: BUSY}
            while reply and reply.get(wire.CODE) == BUSY:
                session = connect(stack, cluster, cluster.config)
                session.write(request(QUERY_JOB, 1, status, stale=True) + last)
                reply = session.receive()
            assert reply is None

        deaf, other = (connect(stack, cluster, cluster.config) for _ in range(2))
        deaf.ask(wire.PING)
        for _ in range(30):
            deaf.send(QUERY_JOB, status)
            other.ask(QUERY_POOLS)
        deaf.send(STREAM_OPEN, {1: ended, 2: 1})
        wait_until(lambda: log.read_text().count("which has not read") == 3,
                   "the stream to be refused")


@pytest.mark.cluster(replicas=1)
def test_a_stream_holds_no_part_of_a_large_frame(cluster):
    """Whether that begins before the node has attached, or after."""
    follow = {1: cluster.submit("sleep", "600"), 2: 1, 5: True}
    head = request(wire.PING, 2, bytes(129 << 10))[:100]
    with contextlib.ExitStack() as stack:
        late, early = (connect(stack, cluster, cluster.config) for _ in range(2))
        wait_until(lambda: wire.CODE not in late.ask(STREAM_OPEN, follow), "the stream")
        late.write(head)
        while late.receive():
            pass
        early.write(request(STREAM_OPEN, 1, msgpack.packb(follow)) + head)
        assert early.receive() is None


@ONE_REPLICA
def test_a_replica_short_of_files_says_so_and_keeps_room_for_nodes(cluster):
    address = cluster.address("r1")
    cluster.kill("r1")
    cluster.start("r1", "prlimit", "--nofile=128")
    with fleet(cluster, 100), wire.Session(address, **wire.credentials(cluster.config)) as user:
        assert "limit of 128 open files" in user.receive()[wire.TEXT]


@pytest.mark.cluster(nodes=0)
def test_a_flood_through_a_follower_is_all_answered_and_its_jobs_all_end(cluster):
    """By the benchmarks' generators. It is more than a follower forwards before it waits."""
    cluster.budgets(bench=1)
    with fleet(cluster, 20) as counts:
        with contextlib.ExitStack() as stack:
            session = connect(stack, cluster, cluster.config, cluster.followers()[0])
            session.write(b"".join(request(QUERY_POOLS, call) for call in range(1, 3001)))
            calls = set()
            while len(calls) < 3000 and (reply := session.receive())[wire.KIND] != wire.RESET:
                calls.add(reply[wire.CALL])

        flood = wait_until(lambda: (figures := json.loads(commands.run(
            BIN / "allot-flood", cluster.config, "--window=4", "--paced", "--duration-ms=200"
        ).stdout))["jobs"] and figures, "a flood that connects in time")
        wait_until(lambda: not cluster.json("queue"), "the jobs to end")
        jobs = cluster.json("queue", "--all")
        assert {job["state"] for job in jobs} == {"succeeded"}
        assert flood["jobs"] <= len(jobs) == counts()["ended"]


@pytest.mark.cluster(replicas=1, nodes=1)
def test_a_replica_that_applies_a_long_entry_tells_those_who_wait(cluster):
    cluster.budgets(team=1)
    submit = "submit --budget team --gpus 1 --min-runtime 1h --hold --array 1-10000 -- true"
    jobs = [int(job) for _ in range(10) for job in cluster.allot(*submit.split()).stdout.split()]
    with contextlib.ExitStack() as stack:
        asker, idler = (connect(stack, cluster, cluster.config) for _ in range(2))
        idler.ask(wire.PING)
        assert wire.CODE not in asker.ask(CANCEL, {1: jobs}, request_id="all")
        idler.ask(wire.PING)
        assert asker.reassurances and not idler.reassurances
    assert not cluster.json("queue")
