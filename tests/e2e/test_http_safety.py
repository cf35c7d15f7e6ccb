"""The HTTP server's guards: where it listens, what a browser may do, and bad or slow requests."""

import contextlib
import json
import resource
import socket
import ssl
import urllib.parse

import pytest
import yaml

from harness import BIN, PATIENCE, commands, wait_until
from harness.api import Api, events, fetch, job


def configure(cluster, replica="r1", **settings):
    path = cluster.server_config(replica)
    kept = yaml.load(path.read_text(), yaml.BaseLoader)
    kept = {key: value for key, value in kept.items() if not key.startswith("http_")}
    path.write_text(yaml.safe_dump(kept | settings))


def restart(cluster, **settings):
    cluster.kill("r1")
    configure(cluster, **settings)
    cluster.up()


def dial(url):
    parts = urllib.parse.urlsplit(url)
    return socket.create_connection((parts.hostname, parts.port), timeout=PATIENCE)


def read_to_end(connection):
    data = b""
    with contextlib.suppress(ConnectionError):
        while piece := connection.recv(1 << 16):
            data += piece
    return data


def status_of_raw(url, request):
    """The reply's status, or None if the connection was just closed."""
    with dial(url) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(request)
        reply = read_to_end(connection)
    return int(reply.split()[1]) if reply else None


def gauge(api, name):
    lines = fetch(api.url + "/metrics").body.decode().splitlines()
    return float(next(line for line in lines if line.startswith(name + " ")).split()[1])


def check_browser_rules(cluster, api):
    for path in "/", "/index.html", "/v1/openapi.json", "/v1/jobs", "/v1/events", "/nothing":
        assert fetch(api.url + path).status == 401, path
    link = cluster.allot("dashboard").stdout.strip()
    assert fetch(link, "HEAD").status == 401  # A previewer's look spends nothing.
    signed = fetch(link + "&next=//elsewhere.example/%23")
    cookie, *attributes = signed.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(attributes) and signed.headers["Location"] == "/"
    again = fetch(link + "&next=/%23/jobs/1%0d%0aX:", headers={"Cookie": cookie})
    assert (again.status, again.headers["Location"]) == (303, "/#/jobs/1%0D%0AX:")

    page = fetch(api.url + "/", headers={"Cookie": cookie})
    policy = page.headers["Content-Security-Policy"]
    assert page.status == 200 and "default-src 'self'" in policy and "unsafe" not in policy
    cached = fetch(api.url + "/", headers={"Cookie": cookie, "If-None-Match": page.headers["ETag"]})
    assert (cached.status, cached.body) == (304, b"")
    assert api.ask("GET", "/v1/jobs").headers["X-Content-Type-Options"] == "nosniff"

    browser = Api(api.url, None, api.contract, Cookie=cookie)
    others = [{"Origin": origin} for origin in ("null", "http://127.0.0.1:1", api.url + "0")]
    for origin in {}, *others:
        assert "Origin" in browser.ask("POST", "/v1/jobs", job(), 403, origin).message
    api.ask("POST", "/v1/jobs", job(), 403, {"Origin": "https://elsewhere.example"})
    browser.ask("POST", "/v1/jobs/dry-run", job(), 200, {"Origin": api.url})
    Api(api.url, cookie.split("=")[1], api.contract).ask("GET", "/v1/jobs", status=401)


def check_bad_input(api):
    headers = {**api.headers, "Content-Type": "application/json"}
    for body, status, words in [
            (b"{", 400, "line 1"), (b"[]", 400, "object"), (b"[" * 100000, 400, "nested"),
            (b'{"name":"a","name":"b"}', 400, "duplicate"), (b'{"name":"\xff"}', 400, "not JSON"),
            (b'{"name":"\\u0000"}', 400, "NUL"), (b" " * (3 << 20), 413, "2 MiB"),
            (iter([b" " * (1 << 20)] * 3), 413, "2 MiB"), (job(gpu=1), 400, 'mean "gpus"'),
            (job(min_runtime="1h"), 400, 'mean "min_runtime_ms"'), (job(gpus=1e300), 400, "large"),
            (job(directory="x"), 400, "absolute"), (job(budget="taem"), 404, "team"),
            (job(min_runtime_ms=1 << 40), 409, "limit"), (job(output="%q"), 400, "%q")]:
        sent = json.dumps(body) if isinstance(body, dict) else body
        reply = fetch(api.url + "/v1/jobs", "POST", sent, headers)
        assert reply.status == status and words in reply.message, (words, reply)
    assert fetch(api.url + "/v1/jobs", "POST", json.dumps(job()), api.headers).status == 415
    for target, status in {
            "/v1/jobs?limit=0": 400, "/v1/jobs?limit=1&limit=2": 400, "/v1/jobs?states=x": 400,
            "/v1/jobs?user=admin%00x": 400, "/v1/jobs/x": 400, "/v1/jobs/9": 404,
            "/v1/jobs%00x": 404, "/v1/events?after=x": 400, "/v1/jobs/1/cancel": 405,
            "/public/../index.html": 404}.items():
        api.ask("GET", target, status=status)
    api.ask("POST", "/v1/jobs?dry_run=true", job(), status=400)
    api.ask("POST", "/v1/jobs", job(), status=400, headers={"Idempotency-Key": "k" * 200})
    assert api.get("/v1/jobs?all=true")["last_job"] == 0

    start = b"POST /v1/jobs HTTP/1.1\r\nHost: x\r\n"
    for request, statuses in [
            (b"\x16\x03\x01 nonsense\r\n\r\n", (None, 400, 505)),
            (b"GET /" + b"a" * 100000 + b" HTTP/1.1\r\n\r\n", (None, 414)),
            (start + b"X: " + b"a" * 100000 + b"\r\n\r\n", (None, 431)),
            (start + b"Content-Length: 99999999999\r\n\r\n", (413,)),
            (start + b"Content-Length: x\r\n\r\n", (None, 400)),
            (start + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", (None, 400))]:
        assert status_of_raw(api.url, request) in statuses, request[:60]


def check_slow_clients(api):
    def is_closed_after(byte):
        try:
            dripping.sendall(byte)
            return dripping.recv(1) == b""
        except BlockingIOError:
            return False
        except ConnectionError:
            return True

    # It is never quiet for as long as the timeout.
    for start in b"GET /healthz HTTP/1.1\r\nX: ", b"PUT / HTTP/1.1\r\nContent-Length: 9999\r\n\r\n":
        with dial(api.url) as dripping:
            dripping.sendall(start)
            dripping.setblocking(False)
            wait_until(lambda: is_closed_after(b"a"), "a slow request to be dropped")

    loud = api.post("/v1/jobs", **job("head", "-c", "6000000", "/dev/zero"))["id"]
    api.get(f"/v1/jobs/{loud}/wait?timeout_ms=60000")
    with dial(api.url) as stalled:
        stalled.sendall(f"GET /v1/jobs/{loud}/output/events HTTP/1.1\r\nHost: x\r\n"
                        f"Authorization: Bearer {api.token}\r\n\r\n".encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"
        wait_until(lambda: gauge(api, "allot_http_streams") == 0, "a stalled reader to be dropped")
        assert b"event: end" not in read_to_end(stalled)


def check_crowds(api):
    streams = [api.stream("/v1/events") for _ in range(64)]
    assert "64" in api.ask("GET", "/v1/events", status=429).message
    for stream in streams:
        stream.close()
    wait_until(lambda: gauge(api, "allot_http_streams") == 0, "closed streams to be noticed")

    # More idle connections than the server holds displace each other, and not the next request.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as crowd:
        for _ in range(min(1100, hard - 100)):
            crowd.enter_context(dial(api.url))
        api.get("/v1/pools")

    # Strangers who take all the room for bodies stop only the large ones.
    def try_job(name):
        return api.ask("POST", "/v1/jobs/dry-run", job(name), status=(200, 429)).status

    def is_full_after(more):
        for _ in range(more):
            crowd.enter_context(dial(api.url)).sendall(
                b"POST /v1/jobs HTTP/1.1\r\nHost: x\r\nContent-Length: 2000000\r\n\r\n"
                + b" " * (1 << 20))
        return try_job("x" * 70000) == 429

    with contextlib.ExitStack() as crowd:
        assert not is_full_after(63)
        wait_until(lambda: is_full_after(1), "a large body to be refused")
        assert try_job("x" * 60000) == 200
    wait_until(lambda: try_job("x" * 70000) == 200, "their room to be given back")


@pytest.mark.cluster(replicas=1)
def test_bad_requests_change_nothing_and_slow_ones_are_dropped(cluster):
    restart(cluster, http_timeout="10m")
    api = Api.of(cluster)
    check_browser_rules(cluster, api)
    check_bad_input(api)
    check_crowds(api)
    restart(cluster, http_timeout="2s")
    check_slow_clients(api)


@pytest.mark.cluster(replicas=1, nodes=0)
def test_it_leaves_loopback_only_with_tls(cluster):
    port = urllib.parse.urlsplit(cluster.members()["r1"]["http"]).port
    here, folder = f"127.0.0.1:{port}", cluster.server_config("r1").parent
    for name in "a", "b":
        commands.run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=r1",
                     "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key",
                     "-out", f"{name}.pem", cwd=folder)
    tls = {"http_certificate": "a.pem", "http_key": "a.key"}
    proxy = {"http_behind_proxy": True, "http_url": "https://allot.example/"}
    cluster.kill("r1")

    def check(status, *flags, **settings):
        configure(cluster, **settings)
        return commands.run(BIN / "allot-server", "--config", cluster.server_config("r1"), *flags,
                            status=status).stderr

    # Only checked: nothing here listens beyond loopback.
    for everywhere in f"0.0.0.0:{port}", f"[::]:{port}":
        assert "not a loopback address" in check(1, "--check", http=everywhere)
        check(0, "--check", http=everywhere, **tls)
        check(0, "--check", http=everywhere, **proxy)
    assert "needs http_url" in check(1, "--check", http=here, http_behind_proxy=True)
    assert "no path" in check(1, "--check", http_url="http://a/b; script-src *")
    assert "give both" in check(1, "--check", http_key="a.key")
    assert "not the key" in check(1, "--check", **tls | {"http_key": "b.key"})

    configure(cluster, **tls)
    cluster.up()
    context = ssl.create_default_context(cafile=folder / "a.pem")
    link = cluster.allot("dashboard").stdout.strip()
    assert link.startswith(f"https://{here}/")
    cookie = fetch(link, context=context).headers["Set-Cookie"]
    assert cookie.startswith("__Host-") and cookie.endswith("; Secure")
    headers = {"Cookie": cookie.split(";")[0], "Origin": f"https://{here}"}
    assert fetch(f"https://{here}/v1/session/standby", "POST", None, headers, context).status == 200
    assert status_of_raw(f"http://{here}", b"GET /healthz HTTP/1.0\r\n\r\n") is None

    restart(cluster, **proxy)
    assert cluster.allot("dashboard").stdout.startswith("https://allot.example/signin?")
    headers["Origin"] = "https://allot.example"
    assert fetch(f"http://{here}/v1/session/standby", "POST", None, headers).status == 200

    restart(cluster, http="off")
    assert "serves HTTP" in cluster.allot("dashboard", status=1).stderr
    with pytest.raises(ConnectionRefusedError):
        dial(f"http://{here}")


@pytest.mark.cluster(replicas=1, nodes=0)
def test_a_new_replica_takes_the_settings_that_fit_it(cluster):
    def joined(*arguments):
        said = cluster.allot("cluster", *arguments, "--dir", cluster.dir).stderr
        path = cluster.server_config(arguments[1].partition("=")[0])
        return yaml.load(path.read_text(), yaml.BaseLoader), said

    # None of these is started, so nothing listens beyond loopback.
    shared = {"http": "0.0.0.0:7480", "http_behind_proxy": "true", "http_timeout": "20s",
              "http_url": "https://allot.example",
              "providers": [{"name": "cloud", "grow": "true", "shrink": "true"}]}
    configure(cluster, **shared)
    assert shared.items() <= joined("add", "r2=127.0.7.2:7400")[0].items()
    own = {"http": "127.0.7.2:443", "http_certificate": "a.pem", "http_key": "/etc/a.key"}
    configure(cluster, "r2", **own)
    assert own.items() <= joined("replace", "r2")[0].items()
    configure(cluster, **own)
    settings, said = joined("add", "r3=127.0.7.3:7400")
    assert "only on loopback" in said and not own.keys() & settings.keys()


@pytest.mark.cluster(replicas=1, nodes=0)
def test_a_restore_keeps_the_tokens_of_its_backup(cluster):
    kept = Api.of(cluster)
    _, place, _ = next(events(kept.stream("/v1/events")))
    cluster.allot("backup", "save", "a.backup")
    later = Api.of(cluster, contract=kept.contract)
    cluster.kill("r1")
    commands.run(BIN / "allot-server", "restore", "a.backup", "--yes", "--config",
                 cluster.server_config("r1"), cwd=cluster.workdir)
    cluster.up()
    kept.get("/v1/pools")
    assert next(events(kept.stream(f"/v1/events?after={place}")))[0] == "reset"
    Api.of(cluster, contract=kept.contract).get("/v1/pools")  # It has the id that `later` had.
    later.ask("GET", "/v1/pools", status=401)
