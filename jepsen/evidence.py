"""Collects what the checkers need, apart from the clients' operations and the faults."""

import time
from pathlib import Path

from jepsen.cluster import Cluster
from jepsen.driver import Driver, Unavailable
from jepsen.history import Digest, History, Json, Process
from jepsen.system import SuiteError, wait_for
from jepsen.threads import Threads

STALL_MIN_SECONDS = 0.1
SETTLE_SECONDS = 60


def watch_for_stalls(history: History, threads: Threads) -> None:
    """Note whenever a thread that only sleeps wakes late: the machine is then to blame."""
    pause, last = 0.02, history.now()
    while threads.sleep(pause):
        now = history.now()
        if now - last - pause > STALL_MIN_SECONDS:
            history.stalls.append((last + pause, now))
        last = now


def sample_digests(cluster: Cluster) -> set[int | None]:
    """Add each replica's digests to the history. Returns their indexes, with None for silence."""
    indexes: set[int | None] = set()
    for replica in cluster.replicas:
        key: str | None = ""
        while key is not None:
            page = cluster.ask(replica, "cluster digest", {"from": key}, seconds=0.5)
            indexes.add(page["index"] if page else None)
            if not page or not page["index"]:
                break
            cluster.history.digests.append(
                Digest(replica, page["index"], key, page["next"], page["sha256"]))
            key = page["next"]
    return indexes


def _list_jobs(driver: Driver, everything: bool) -> list[Json]:
    jobs: list[Json] = []
    while True:
        query = {"all": everything, "after": jobs[-1]["id"] if jobs else 0}
        page = driver.call("queue", query, seconds=10)
        jobs += page["jobs"]
        if not page["next"]:
            return jobs


def collect_from_cluster(cluster: Cluster) -> None:
    """Let the jobs end, then read them, the ledger and every replica's digests."""
    history, driver = cluster.history, cluster.driver(cluster.replicas)

    def is_idle() -> bool:
        # A drain whose outcome was unknown may take effect at any time.
        for node in driver.call("node list", seconds=10)["nodes"]:
            if node["reason"]:
                driver.call("node resume", {"name": node["name"]}, seconds=10)
        return not _list_jobs(driver, everything=False)

    def is_at_one_index() -> bool:
        driver.call("node list", seconds=10)  # An entry, for a replica that has applied none.
        time.sleep(0.2)
        indexes = sample_digests(cluster)
        return len(indexes) == 1 and None not in indexes

    try:
        wait_for(is_idle, SETTLE_SECONDS, pause=0.2)
        history.jobs = [driver.call("status", {"job": job["id"]}, seconds=10)
                        for job in _list_jobs(driver, everything=True)]
        history.ledger = cluster.allot("ledger", "export")
        wait_for(is_at_one_index, SETTLE_SECONDS / 4)
    except (Unavailable, SuiteError) as error:
        history.failures.append((history.now(), f"the healed cluster does not serve: {error}"))


def read_journal(path: Path, nodes: dict[int, str], origin: float) -> list[Process]:
    """What native/job.c wrote. `nodes` are by the inode numbers of their network namespaces."""
    processes: list[Process] = []
    by_pid: dict[str, Process] = {}
    for line in path.read_text().splitlines():
        event, seconds, pid, job, attempt, rank, network, gpus = line.split(" ")
        at = round(float(seconds) - origin, 6)
        if event == "born":
            by_pid[pid] = Process(int(job), int(attempt), int(rank), nodes[int(network)],
                                  [int(gpu) for gpu in gpus.split(",")], born=at)
            processes.append(by_pid[pid])
        process = by_pid[pid]
        process.last_seen = at
        process.clashed |= event == "clashed"
        process.finished |= event == "finished"
        if event == "started":
            process.started = at
        elif event == "noticed":
            process.noticed = at
    return processes
