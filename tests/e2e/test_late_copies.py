"""What a client reports of a write holds for every copy of it, however late one arrives."""

import contextlib
import http.client
import json
import select
import socket
import threading
import urllib.parse

import msgpack
import pytest

from harness import PATIENCE, wait_until, wire
from harness.api import Api, job
from harness.relay import Relay

pytestmark = pytest.mark.cluster(replicas=1)
ENCRYPTED, RECORD_BYTES_MAX = 23, 16384
TOKEN, COPIES, UNANSWERED, SIGNED_OUT = 9, 10, 2, 9


def read_record(source):
    header = source.recv(5, socket.MSG_WAITALL)
    return header + source.recv(int.from_bytes(header[3:], "big"), socket.MSG_WAITALL)


class Delay(Relay):
    """Keeps back the first connection's request, and hangs up on its client.

    Later connections wait until `reconnect` is set.
    """

    def __init__(self, cluster, config):
        self._first = threading.Lock()
        self.holding, self.reconnect = threading.Event(), threading.Event()
        super().__init__(cluster.address("r1"), lose_replies=False)
        self.config = cluster.config_with(replicas=[self.address], **wire.credentials(config))

    def _serve(self, client):
        if not self._first.acquire(blocking=False):
            self.reconnect.wait(PATIENCE)
            return super()._serve(client)
        self._server = server = socket.create_connection(self.target.rsplit(":", 1))
        with client:
            # The client's first encrypted record ends the handshake.
            record = b"\0"
            while record[0] != ENCRYPTED:
                if select.select([client, server], [], [])[0][0] is server:
                    client.sendall(server.recv(65536))
                else:
                    server.sendall(record := read_record(client))
            self._request = record = read_record(client)
            while len(record) > RECORD_BYTES_MAX:
                self._request += (record := read_record(client))
        self.holding.set()

    def deliver(self):
        """Return once the replica has taken the request, which its first word shows."""
        assert self.holding.wait(PATIENCE)
        with self._server as server:
            while select.select([server], [], [], 0)[0]:
                assert server.recv(65536)
            server.sendall(self._request)
            server.settimeout(PATIENCE)
            assert server.recv(65536)


@contextlib.contextmanager
def delayed(cluster, config):
    with contextlib.closing(Delay(cluster, config)) as delay:
        yield delay


def refused_and_then_delivered(cluster, config, words, cause, remedy):
    with delayed(cluster, config) as delay:
        delay.reconnect.set()
        assert cause in cluster.allot(*words, config=delay.config, status=1).stderr
        cluster.allot(*remedy)
        delay.deliver()


def budgets(cluster):
    return {row["budget"] for row in cluster.json("budget", "tree")}


def test_a_late_copy_of_a_refused_submission_makes_no_job(cluster):
    words = ["submit", "--budget", "new", "--gpus", 1, "--min-runtime", 0, "--request-id", "once",
             "--", "true"]
    refused_and_then_delivered(cluster, cluster.config, words, "new",
                               ["budget", "set", "new", "--weight", 1])
    assert cluster.json("queue", "--all") == []
    assert [cluster.allot(*words).stdout for _ in range(2)] == ["1\n", "1\n"]


def test_a_late_copy_of_what_the_leader_refused_by_itself_does_nothing(cluster):
    user = cluster.add_user("ann", "team")
    words = ["budget", "set", "new", "--weight", 1, "--request-id", "once"]
    refused_and_then_delivered(cluster, user, words, "manager",
                               ["user", "set", "ann", "--administrator"])
    assert "new" not in budgets(cluster)
    cluster.allot(*words, config=user)
    assert "new" in budgets(cluster)


def test_what_was_done_is_not_refused_for_a_role_lost_since(cluster):
    user = cluster.add_user("ann", "team", "--administrator")
    with delayed(cluster, user) as delay:
        command = cluster.spawn("budget", "set", "new", "--weight", 1, "--timeout", "1m",
                                config=delay.config)
        delay.deliver()
        wait_until(lambda: "new" in budgets(cluster), "the first copy to be accepted")
        cluster.allot("user", "set", "ann", "--no-administrator")
        delay.reconnect.set()
        complaint = command.communicate(timeout=PATIENCE)[1]
        assert command.returncode == 0, complaint

    def applied():
        return cluster.json("cluster", "status")["replicas"][0]["applied_index"]

    before, refusals = applied(), 12
    for number in range(refusals):
        cluster.allot("budget", "set", "b", "--weight", 1, "--request-id", number, config=user,
                      status=1)
    assert applied() - before < refusals, "a first refusal for a role needs no log entry"


def test_what_was_done_is_not_refused_for_a_key_or_token_ended_since(cluster):
    user = cluster.add_user("ann", "team", "--administrator")
    cluster.allot("budget", "set", "new", "--weight", 1, "--request-id", "done", config=user)

    def repeat(request_id, token=0):
        message = {wire.KIND: wire.BUDGET_SET, wire.CALL: 1, wire.REQUEST_ID: request_id,
                   TOKEN: token, COPIES: UNANSWERED}
        with wire.Session(cluster.address("r1"), **wire.credentials(user)) as session:
            session.write(wire.frame(msgpack.packb(message)))
            return session.answer(1)[wire.CODE]

    assert (repeat("done", token=9), repeat("other", token=9)) == (wire.UNAVAILABLE, SIGNED_OUT)
    cluster.allot("user", "revoke", "ann")
    assert (repeat("done"), repeat("other")) == (wire.UNAVAILABLE, wire.DENIED)


def test_a_late_copy_over_http_makes_no_job(cluster):
    api, body = Api.of(cluster), job(budget="new")
    key, encoded = {"Idempotency-Key": "once"}, json.dumps(body).encode()
    late = http.client.HTTPConnection(urllib.parse.urlsplit(api.url).netloc, timeout=PATIENCE)
    with contextlib.closing(late):
        late.request("POST", "/v1/jobs", headers=api.headers | key | {
            "Content-Type": "application/json", "Content-Length": len(encoded),
            "Expect": "100-continue"})
        assert late.sock.recv(4096).startswith(b"HTTP/1.1 100")
        api.ask("GET", "/v1/jobs")
        assert "new" in api.ask("POST", "/v1/jobs", body, status=404, headers=key).message
        cluster.budgets(new=1)
        late.send(encoded)
        assert late.getresponse().status == 429
    assert cluster.json("queue", "--all") == []
    assert api.ask("POST", "/v1/jobs", body, status=201, headers=key).json["id"] == 1
