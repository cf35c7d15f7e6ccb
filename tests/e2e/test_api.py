"""The HTTP API: every operation, against the OpenAPI document and the command line."""

import getpass
import hashlib
import json

import pytest

from harness import wait_until
from harness.api import Api, events, job

HOUR = 3600000
NASTY = "<script>\"é'\\</script>"


def exercise_jobs(cluster, api):
    script = 'printf "$GREETING\\n\\303"; sleep 0.1; printf "\\251\\0\\n"; echo no >&2; exit 3'
    body = job("sh", "-c", script, name=NASTY, environment={"GREETING": "hello"}, grace_ms=0,
               signal="USR1", on_lost="wait", cpus=1.5, placement="spread")
    assert api.post("/v1/jobs/dry-run", **body)["id"] is None
    made = api.ask("POST", "/v1/jobs", body, status=201)
    assert made.json == {"id": 1, "jobs": 1, "note": None}
    assert made.headers["Location"] == "/v1/jobs/1"
    ended = api.get("/v1/jobs/1/wait?timeout_ms=60000")
    assert ended == api.get("/v1/jobs/1") == cluster.job(1)
    expected = {"name": NASTY, "exit_code": 3, "grace_ms": 0, "signal": "USR1", "on_lost": "wait",
                "cpus": 1.5}
    assert {key: ended[key] for key in expected} == expected
    assert api.get("/v1/jobs/1/why") == cluster.json("why", 1)

    whole = api.ask("GET", "/v1/jobs/1/output").body
    assert whole.replace(b"no\n", b"") == "hello\né\0\n".encode() and b"no\n" in whole
    assert api.ask("GET", "/v1/jobs/1/output?lines=1").body == whole.splitlines(True)[-1]
    *pieces, last = events(api.stream("/v1/jobs/1/output/events"))
    for _, _, piece in pieces:
        api.contract.validate(piece, "output_event")
    assert "".join(piece["text"] for *_, piece in pieces if not piece["stderr"]) == "hello\né�\n"
    assert last[0] == "end"
    resumed = api.stream("/v1/jobs/1/output/events", **{"Last-Event-ID": pieces[-1][1]})
    assert list(events(resumed)) == [last]

    made = api.post("/v1/jobs", **job(array=[0, 1, 5], held=True, truncation="always"))
    assert (made["id"], made["jobs"]) == (2, 3)
    assert api.get("/v1/jobs/2/wait?timeout_ms=1")["state"] == "queued"
    assert "has not run" in api.ask("GET", "/v1/jobs/2/output", status=404).message
    api.ask("PATCH", "/v1/jobs/2", {"name": "Renamed", "priority": 4, "gpus": 2})
    assert [cluster.job(2)[key] for key in ("name", "priority", "gpus")] == ["Renamed", 4, 2]
    assert api.get("/v1/jobs?all=true")["jobs"] == cluster.json("queue", "--all")
    for query, ids in {"search=reNAME": [2], "search=4": [4], "states=failed": [1],
                       "search=EAM&newest_first=true": [4, 3, 2], "array=2&after=3": [4]}.items():
        assert [row["id"] for row in api.get(f"/v1/jobs?{query}")["jobs"]] == ids, query
    for order, ids in {"false": [1, 2, 3, 4], "true": [4, 3, 2, 1]}.items():
        seen, page = [], {"next": 0}
        while page["next"] is not None:
            page = api.get(f"/v1/jobs?all=true&limit=3&newest_first={order}&after={page['next']}")
            seen += [row["id"] for row in page["jobs"]]
        assert seen == ids

    api.post("/v1/jobs/3,4/cancel")
    api.post("/v1/jobs/2/release")
    assert api.get("/v1/jobs/2/wait")["state"] == "succeeded"
    assert cluster.job(4)["state"] == "cancelled"

    # Output is followed while the job runs.
    api.post("/v1/jobs", **job("sh", "-c", "echo up; exec sleep 600", min_runtime_ms=HOUR))
    cluster.wait_state(5, "running")
    live = events(api.stream("/v1/jobs/5/output/events"))
    assert next(live)[2] == {"text": "up\n", "stderr": False}
    api.post("/v1/jobs/5/hold")
    api.post("/v1/jobs/5/requeue")
    assert [name for name, *_ in live] == ["end"]
    assert cluster.wait_state(5, "queued")["held"]
    api.post("/v1/jobs/5/cancel")
    api.post("/v1/jobs/5/refund", reason="a test")
    made = api.post("/v1/jobs", **job(gpus=64, other_sizes=[{"gpus": 1}], held=True))
    assert "could never run" in made["note"]
    api.post(f"/v1/jobs/{made['id']}/cancel")


def exercise_budgets(cluster, api):
    def rehearse_and_do(path, **body):
        before = cluster.json("budget", "tree")
        changes = api.post(f"{path}/dry-run", **body)["changes"]
        assert changes and shares(cluster.json("budget", "tree")) == shares(before)
        receipt = api.post(path, **body)
        after = shares(cluster.json("budget", "tree"))
        assert all(after.get(change["budget"], 0) == change["share"] for change in changes)
        return receipt

    def shares(rows):
        return {row["budget"]: row["share"] for row in rows}

    rehearse_and_do("/v1/budgets", budgets=[{"budget": "a", "weight": 0.5},
                                            {"budget": "b", "weight": 2.5}])
    assert shares(api.get("/v1/budgets")["budgets"]) == {"a": 0.125, "b": 0.625, "team": 0.25}
    loan = rehearse_and_do("/v1/loans", budget="b", to="a", share=0.2, for_ms=HOUR)["id"]
    assert api.get("/v1/budgets?pool=default")["loans"] == cluster.json("budget", "loans")
    assert cluster.json("budget", "loans")[0]["share"] == 0.2
    rehearse_and_do(f"/v1/loans/{loan}/recall")
    rehearse_and_do("/v1/budgets/move", budget="a", to="c", weight=1.5)
    rehearse_and_do("/v1/budgets/remove", budget="b")
    assert shares(cluster.json("budget", "tree")) == {"c": 0.6, "team": 0.4}
    for limit, shown in (4.5, 4.5), (-1, None):
        api.post("/v1/budgets", budgets=[{"budget": "c", "limit": limit}])
        row = cluster.json("budget", "tree")[0]
        assert (row["weight"], row["limit"]) == (1.5, shown)

    booking = {"name": "trial", "budget": "team", "gpus": 8, "in_ms": 24 * HOUR, "for_ms": HOUR}
    assert api.post("/v1/bookings/dry-run", **booking)["as_asked"]
    api.post("/v1/bookings", **booking)
    assert api.get("/v1/bookings")["bookings"] == cluster.json("reserve", "list") != []
    api.post("/v1/bookings/trial/cancel")


def exercise_nodes(cluster, api):
    api.ask("PATCH", "/v1/pools/other", {"auto_drain": 0.25, "unit": "cores"})
    pools = api.get("/v1/pools")["pools"]
    assert pools == cluster.json("pool", "list")
    assert (pools[1]["auto_drain"], pools[1]["unit"]) == (0.25, "cores")
    api.post("/v1/nodes/n1/label", set=["rack=a"])
    api.post("/v1/nodes/n1/drain", reason=NASTY)
    assert api.get("/v1/nodes")["nodes"] == cluster.json("node", "list")
    for name in "n10", "n2":
        cluster.allot("node", "add", name, "--gpus", 0, "--pool", "other")
    for query, names, following in [("limit=2", ["n1", "n2"], "n2"), ("after=n2", ["n10"], None),
                                    ("pool=other&limit=2", ["n2", "n10"], None)]:
        page = api.get(f"/v1/nodes?{query}")
        assert ([row["name"] for row in page["nodes"]], page["next"]) == (names, following)
    node = api.get("/v1/nodes/n1")
    assert node == cluster.json("node", "status", "n1")
    assert (node["state"], node["reason"]) == ("drained", NASTY)
    api.post("/v1/nodes/n1/resume")
    api.post("/v1/nodes/n1/mark", interruptible=True)
    api.post("/v1/nodes/n1/evict", in_ms=HOUR, reason="a test")
    cluster.kill("n1")
    wait_until(lambda: api.ask("POST", "/v1/nodes/n1/give-up", {"reason": "off"},
                               status=(200, 409)).status == 200, "the node to be given up")
    api.ask("DELETE", "/v1/nodes/n1")
    api.ask("GET", "/v1/nodes/n1", status=404)


def exercise_ledger(cluster, api):
    usage = api.get("/v1/usage?by_budget=true")
    assert usage["rows"] == cluster.json("usage")["rows"] != []
    assert api.get("/v1/reports/owed?step_ms=900000")["budgets"]
    api.get("/v1/activity")
    api.get("/v1/timeline")
    exported = cluster.allot("ledger", "export").stdout.encode()
    assert api.ask("GET", "/v1/ledger/export").body == exported
    part = api.ask("GET", "/v1/ledger/export?after=2&through=5").body
    assert part.splitlines() == exported.splitlines()[2:5]
    lines, page = [], {"next": 0}
    while page["next"] is not None:
        page = api.get(f"/v1/ledger?limit=17&after={page['next']}")
        lines += page["lines"]
    assert lines == [json.loads(line) for line in exported.splitlines()]
    verdict = api.get("/v1/ledger/verify")
    assert verdict["intact"] and verdict["complete"] and verdict["seq"] == len(lines)
    assert verdict["hash"] == hashlib.sha256(exported.splitlines()[-1]).hexdigest()


def test_every_operation_does_as_the_command_line_and_the_document_say(cluster):
    api = Api.of(cluster, cluster.followers()[0])
    stream = api.stream("/v1/events")
    exercise_jobs(cluster, api)
    exercise_budgets(cluster, api)
    exercise_nodes(cluster, api)
    exercise_ledger(cluster, api)
    urls = {name: cluster.members()[name]["http"] for name in cluster.replicas}
    assert {row["name"]: row["http"] for row in api.get("/v1/cluster")["replicas"]} == urls
    for path in "/healthz", "/readyz", "/metrics", "/v1/openapi.json":
        api.ask("GET", path)
    assert api.get("/v1/session")["user"]["name"] == "admin"

    link = cluster.allot("dashboard").stdout.strip()
    cookie = Api.sign_in(link)
    Api(api.url, None, api.contract, Cookie=cookie, Origin=api.url).post("/v1/session/standby")

    heard = []
    for name, _, data in events(stream):
        schema = {"status": "status_event", "failure": "problem"}.get(name, "event")
        api.contract.validate(data, schema)
        heard.append(name)
        if name == "node" and heard.count("node") == 1:
            api.ask("DELETE", "/v1/session")
    assert {"status", "job", "budget", "node"} <= set(heard) and heard[-1] == "failure"
    assert not api.contract.unmet, "call each of these above"


@pytest.mark.cluster(replicas=1)
def test_a_token_has_its_users_roles_and_ends_with_its_key(cluster):
    admin = Api.of(cluster)
    config = cluster.add_user("a_1@x", "team", "--unix-user", getpass.getuser())
    user = Api.of(cluster, "r1", "mine", contract=admin.contract, config=config)
    theirs = admin.post("/v1/jobs", **job())["id"]
    admin.get(f"/v1/jobs/{theirs}/wait")
    mine = user.post("/v1/jobs", **job(held=True))["id"]
    assert cluster.job(mine)["user"] == "a_1@x"
    assert user.get(f"/v1/jobs/{theirs}")["command"] is None
    for method, path, body in [
            ("GET", f"/v1/jobs/{theirs}/output", None), ("GET", "/v1/ledger", None),
            ("GET", "/v1/ledger/export", None), ("GET", "/v1/ledger/verify", None),
            ("POST", "/v1/nodes/n1/drain", {"reason": "x"}),
            ("POST", "/v1/budgets", {"budgets": [{"budget": "team", "weight": 9}]})]:
        assert "only" in user.ask(method, path, body, status=403).message

    reader = Api.of(cluster, "r1", "--read-only", contract=admin.contract)
    assert "read-only" in reader.ask("POST", f"/v1/jobs/{mine}/cancel", status=403).message
    reader.post("/v1/jobs/dry-run", **job())
    assert "already has" in cluster.allot("token", "create", "mine", config=config, status=1).stderr
    assert [row["name"] for row in cluster.json("token", "list", "--user", "a_1@x")] == ["mine"]

    wrong = admin.token[:-1] + ("1" if admin.token.endswith("0") else "0")
    link = cluster.allot("dashboard").stdout.strip().split("code=")[1]
    for token in None, wrong, link, "allot_nobody_1_" + "0" * 64, "x":
        Api(admin.url, token, admin.contract).ask("GET", "/v1/jobs", status=401)
    brief = Api.of(cluster, "r1", "--expires", "1ms", contract=admin.contract)
    wait_until(lambda: brief.ask("GET", "/v1/pools?stale=true", status=None).status == 401,
               "the token to expire")
    cluster.allot("token", "revoke", reader.token)
    reader.ask("GET", "/v1/jobs", status=401)
    cluster.allot("user", "rotate-key", "a_1@x")
    user.ask("GET", "/v1/jobs", status=401)

    # No secret is kept, and the tokens themselves are.
    cluster.kill("r1")
    kept = b"".join(path.read_bytes() for path in (cluster.dir / "r1/data").iterdir())
    assert admin.token[-64:].encode() not in kept and bytes.fromhex(admin.token[-64:]) not in kept
    cluster.up()
    lines = admin.get("/v1/ledger?limit=1000")["lines"]
    recorded = [line["event"] for line in lines if line["kind"] == "token"]
    assert recorded == ["created"] * 5 + ["revoked"]


def test_requests_sessions_and_events_carry_on_at_another_replica(cluster):
    urls = {name: cluster.members()[name]["http"] for name in cluster.replicas}
    leader, (second, third) = cluster.leader(), cluster.followers()
    api = Api.of(cluster, leader)
    other = api.at(urls[second])

    link = cluster.allot("dashboard", "--replica", leader).stdout.strip()
    cookie = Api.sign_in(link)
    assert Api.sign_in(link) is None
    browser = Api(api.url, None, api.contract, Cookie=cookie, Origin=api.url)
    standby = browser.post("/v1/session/standby")["code"]

    stream = events(api.stream("/v1/events?user=admin"))
    assert next(stream)[0] == "status"
    key = {"Idempotency-Key": "once"}
    first = api.ask("POST", "/v1/jobs", job(array=[0, 1], held=True), headers=key).json
    _, place, data = next(event for event in stream if event[0] == "job")
    assert (data["id"], data["state"]) == (1, "queued")
    waiting = other.stream("/v1/events?job=2")

    cluster.kill(leader)
    again = until_answered(other, "POST", "/v1/jobs", job(array=[0, 1], held=True), key)
    assert again.json == first
    assert "different" in other.ask("POST", "/v1/jobs", job(), status=409, headers=key).message
    other.post("/v1/jobs/1,2/cancel")

    def jobs_in(response, count):
        found = (data for name, _, data in events(response) if name in ("job", "reset"))
        return [(data["id"], data["state"]) for data in (next(found) for _ in range(count))]

    resumed = api.at(urls[third]).stream("/v1/events", **{"Last-Event-ID": place})
    assert jobs_in(resumed, 3) == [(2, "queued"), (1, "cancelled"), (2, "cancelled")]
    assert (2, "cancelled") in jobs_in(waiting, 1) or jobs_in(waiting, 1) == [(2, "cancelled")]
    assert next(events(other.stream("/v1/events?after=5-1-0")))[0] == "reset"

    moved = Api.sign_in(f"{urls[third]}/signin?code={standby}")
    assert moved not in (None, cookie)
    assert browser.at(urls[second]).get("/v1/session")["replica"] == second
    there = Api(urls[third], None, api.contract, Cookie=moved, Origin=urls[third])
    assert "Max-Age=0" in there.ask("DELETE", "/v1/session").headers["Set-Cookie"]
    browser.at(urls[second]).ask("GET", "/v1/session", status=401)

    # Alone, a replica is alive and not ready, and answers only stale reads.
    cluster.kill(third)
    wait_until(lambda: other.ask("GET", "/readyz", status=None).status == 503, "it to be unready")
    other.ask("GET", "/healthz")
    assert len(other.get("/v1/jobs?all=true&stale=true")["jobs"]) == 2
    assert "Idempotency-Key: " in other.ask("POST", "/v1/jobs", job(), status=503).message


def until_answered(api, method, target, body, headers):
    def attempt():
        reply = api.ask(method, target, body, status=(200, 201, 503), headers=headers)
        return reply if reply.status != 503 else None

    return wait_until(attempt, "a leader")
