"""etcd: a Raft commit and nothing else, without TLS."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from launcher import Command
from processes import daemon, run, wait_for
from system import PAYLOAD, SLOTS, System

CLIENTS = {f"m{number}": f"127.0.0.1:{23790 + number}" for number in (1, 2, 3)}
PEERS = {f"m{number}": f"http://127.0.0.1:{23800 + number}" for number in (1, 2, 3)}


def etcdctl(target: str, *arguments: str) -> str:
    return run("etcdctl", f"--endpoints={target}", *arguments)


def leads(target: str) -> bool:
    status = json.loads(etcdctl(target, "endpoint", "status", "-w", "json"))[0]["Status"]
    return bool(status.get("leader") == status["header"]["member_id"])


class Etcd(System):
    name = "etcd"

    def __init__(self) -> None:
        self._pids: dict[str, int] = {}

    def version(self) -> str:
        return "etcd " + run("etcd", "--version").split()[2]

    @contextlib.contextmanager
    def cluster(self, directory: Path, idle: bool = False, slots: int = SLOTS) -> Iterator[None]:
        with contextlib.ExitStack() as members:
            for name, target in CLIENTS.items():
                self._pids[target] = members.enter_context(daemon(
                    directory / f"{name}.log",
                    "etcd",
                    f"--name={name}",
                    f"--data-dir={directory / name}",
                    f"--listen-client-urls=http://{target}",
                    f"--advertise-client-urls=http://{target}",
                    f"--listen-peer-urls={PEERS[name]}",
                    f"--initial-advertise-peer-urls={PEERS[name]}",
                    "--initial-cluster=" + ",".join(f"{n}={url}" for n, url in PEERS.items()),
                ))
            wait_for("health", lambda: etcdctl(",".join(self._pids), "endpoint", "health") or True)
            yield

    def replicas(self) -> dict[str, int]:
        (leader,) = filter(leads, self._pids)
        return {leader: self._pids[leader], **self._pids}

    def write_command(self, target: str, name: str) -> Command:
        return ["etcdctl", f"--endpoints={target}", "put", name, PAYLOAD]

    def stored(self, target: str) -> set[str]:
        return set(etcdctl(target, "get", "--prefix", "", "--keys-only").split())
