"""Measure the HTTP API with many jobs queued, and print a Markdown table."""

import argparse
import contextlib
import http.client
import json
import socket
import statistics
import sys
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path

import isolation
from compare import hardware
from processes import run
from system_allot import JOB, Allot, ask

ARRAY_JOBS = 10_000
TARGET_MS = 20


class Client:
    """One connection, kept open."""

    def __init__(self, url: str, token: str) -> None:
        self._connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=60)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def fetch(self, target: str, body: bytes | None = None, status: int = 200) -> bytes:
        self._connection.request("POST" if body else "GET", target, body, self._headers)
        response = self._connection.getresponse()
        reply = response.read()
        if response.status != status:
            raise OSError(f"{target}: {response.status} {reply[:200]!r}")
        return reply


def timed(action: Callable[[], object], samples: int) -> list[float]:
    """The median and the 99th percentile, in milliseconds."""
    times = []
    for _ in range(samples):
        began = time.monotonic()
        action()
        times.append(1000 * (time.monotonic() - began))
        time.sleep(0.002)
    return [statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98]]


def pages(jobs: int) -> dict[str, tuple[str, int | None]]:
    """Each request, and how many jobs it must list."""
    return {
        "The first 100 jobs": ("/v1/jobs", 100),
        "100 from the middle": (f"/v1/jobs?after={jobs // 2}", 100),
        "The newest 100": ("/v1/jobs?newest_first=true&all=true", 100),
        "1,000 jobs": ("/v1/jobs?limit=1000", 1000),
        "The one that runs, from behind the whole queue": (
            "/v1/jobs?states=running&newest_first=true", 1),
        "A page of a search that finds nothing": ("/v1/jobs?search=no-such-job", 0),
        "The last job, with why it waits": (f"/v1/jobs/{jobs}", None),
        "The budgets": ("/v1/budgets", None),
        "`/metrics`": ("/metrics", None),
    }


@contextlib.contextmanager
def abuse(url: str, token: str) -> Iterator[None]:
    """Hold 900 half-sent requests, and post large bodies that are refused, as fast as it can."""
    stop = threading.Event()
    parts = urllib.parse.urlsplit(url)

    def post() -> None:
        client, body = Client(url, token), json.dumps({"array": [1] * 500_000}).encode()
        while not stop.is_set():
            client.fetch("/v1/jobs", body, 400)

    with contextlib.ExitStack() as held:
        for _ in range(900):
            slow = held.enter_context(socket.create_connection((parts.hostname, parts.port or 0)))
            slow.sendall(b"GET /v1/jobs HTTP/1.1\r\nX: ")
        poster = threading.Thread(target=post)
        poster.start()
        held.callback(poster.join)
        held.callback(stop.set)
        yield


def measure(directory: Path, jobs: int, samples: int) -> bool:
    for first in range(0, jobs, ARRAY_JOBS):
        run("allot", "submit", *JOB, "--name", f"sweep-over-learning-rates-{first}", "--array",
            f"1-{min(ARRAY_JOBS, jobs - first)}", "--", "true")
    token = run("allot", "token", "create").strip()
    replicas = ask("dev", "status", "--dir", str(directory))["replicas"]
    urls = {replica["role"]: replica["http"] for replica in replicas}

    print(f"| With {jobs:,} jobs queued: median, p99 (ms) | Leader | Follower |\n|---|--:|--:|")
    worst = 0.0
    for title, (target, count) in pages(jobs).items():
        cells = []
        for role in "leader", "follower":
            client = Client(urls[role], token)
            reply = client.fetch(target)
            if count is not None and jobs <= 100_000 and len(json.loads(reply)["jobs"]) != count:
                sys.exit(f"{target} did not list {count} jobs")
            median, high = timed(lambda: client.fetch(target), samples)
            cells.append(f"{median:.1f}, {high:.1f}")
            worst = max(worst, high)
        print(f"| {title} | {' | '.join(cells)} |")

    print("\n| `allot submit`: median, p99 (ms) | | Elections |\n|---|--:|--:|")
    situations: dict[str, contextlib.AbstractContextManager[None]] = {
        "Alone": contextlib.nullcontext(),
        "While the leader's HTTP is abused": abuse(urls["leader"], token)}
    for title, beside in situations.items():
        term = ask("cluster", "status")["term"]
        with beside:
            median, high = timed(lambda: run("allot", "submit", *JOB, "--", "true"), samples)
        elections = ask("cluster", "status")["term"] - term
        print(f"| {title} | {median:.1f}, {high:.1f} | {elections} |")
    return worst < TARGET_MS


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run api", description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000, help="how many to queue (100000)")
    parser.add_argument("--samples", type=int, default=300, help="of each request (300)")
    options = parser.parse_args()
    if options.jobs < 2000 or options.samples < 2:
        parser.error("give at least 2000 jobs and 2 samples")
    isolation.enter(keeps_cgroups=False)
    began, foreign = time.monotonic(), isolation.foreign_cpu_seconds()
    with Allot().cluster(Path.cwd()):
        is_met = measure(Path.cwd() / "dev", options.jobs, options.samples)
    foreign = (isolation.foreign_cpu_seconds() - foreign) / (time.monotonic() - began)
    print(f"\n{'Every' if is_met else 'Not every'} request's p99 is under {TARGET_MS} ms.",
          f"{Allot().version()}; {hardware()};",
          f"other programs used {max(foreign, 0):.2f} cores meanwhile.")


if __name__ == "__main__":
    main()
