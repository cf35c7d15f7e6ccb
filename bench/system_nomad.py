"""Nomad: three servers and one raw_exec client that runs batch jobs, without TLS."""

import contextlib
import http.client
import itertools
import json
import math
import os
import shutil
import time
import urllib.parse
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from isolation import has_root
from launcher import Command, generator_cpu_seconds, rates
from processes import daemon, run, wait_for
from system import PAYLOAD, SLOTS, SUBMITTERS, Figures, Scheduler, fresh_name

SERVERS = {"s1": 14600, "s2": 14610, "s3": 14620}  # HTTP; RPC is one higher and Serf two.
PORTS = {**SERVERS, "client": 14630}
SLOT_MHZ = 100
NO_PROBES = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"


def _agent_config(name: str, directory: Path, slots: int) -> dict[str, Any]:
    """Tuned for speed, and with every probe of the outside world turned off."""
    port = PORTS[name]
    common = {
        "name": name,
        "data_dir": str(directory / name),
        "log_level": "ERROR",
        "bind_addr": "127.0.0.1",
        "advertise": dict.fromkeys(("http", "rpc", "serf"), "127.0.0.1"),
        "ports": {"http": port, "rpc": port + 1, "serf": port + 2},
        "disable_update_check": True,
        "consul": dict.fromkeys(("auto_advertise", "server_auto_join", "client_auto_join"), False),
        "limits": {"http_max_conns_per_client": 0},  # All clients share one address.
    }
    if name in SERVERS:
        return {**common, "server": {
            "enabled": True,
            "bootstrap_expect": len(SERVERS),
            "server_join": {"retry_join": [f"127.0.0.1:{p + 2}" for p in SERVERS.values()],
                            "retry_interval": "1s"},
            "raft_multiplier": 1,
            "raft_boltdb": {"no_freelist_sync": True},
        }}
    return {**common, "plugin": {"raw_exec": {"config": {"enabled": True}}}, "client": {
        "enabled": True,
        "servers": [f"127.0.0.1:{p + 1}" for p in SERVERS.values()],
        "network_interface": "lo",
        "cpu_total_compute": slots * SLOT_MHZ,
        "options": {"fingerprint.denylist": NO_PROBES, "driver.allowlist": "raw_exec"},
        "gc_max_allocs": 100_000,
        "gc_disk_usage_threshold": 99,
    }}


def _job(name: str, argv: Command, slots: int = 1) -> str:
    """A batch job with one task, which keeps no output and is never retried."""
    task = {
        "Name": "task",
        "Driver": "raw_exec",
        "Config": {"command": argv[0], "args": argv[1:]},
        "Resources": {"CPU": slots * SLOT_MHZ, "MemoryMB": 10},
        "LogConfig": {"Disabled": True, "MaxFiles": 1, "MaxFileSizeMB": 1},
    }
    group = {
        "Name": "group",
        "Tasks": [task],
        "EphemeralDisk": {"SizeMB": 10},
        "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
    }
    return json.dumps({"Job": {"ID": name, "Type": "batch", "TaskGroups": [group]}})


class Api:
    """One connection to a server, kept open."""

    def __init__(self, target: str, timeout: float = 60) -> None:
        self._connection = http.client.HTTPConnection(target, timeout=timeout)

    def call(self, path: str, body: str = "") -> Any:
        self._connection.request("POST" if body else "GET", f"/v1/{path}", body.encode() or None)
        response = self._connection.getresponse()
        data = response.read()
        if response.status != http.client.OK:
            raise OSError(f"{path}: {response.status} {data[:200]!r}")
        return json.loads(data)

    def has(self, collection: str, condition: str) -> bool:
        return bool(self.call(f"{collection}?per_page=1&filter={urllib.parse.quote(condition)}"))


def _can_take_jobs(target: str) -> bool:
    """Whether all the servers vote, and there is a key to sign a job's identity with."""
    peers = Api(target).call("operator/raft/configuration")["Servers"]
    keys = Api(target).call("operator/keyring/keys")
    return sum(peer["Voter"] for peer in peers) == len(SERVERS) and bool(keys)


def _register(target: str, job: Callable[[str], str], connections: int,
              seconds: float = math.inf, count: float = math.inf) -> Figures:
    """Keep one registration in flight on each connection until the time or the count is up."""
    tickets = itertools.count()
    latencies: list[float] = []
    began, cpu = time.monotonic(), generator_cpu_seconds()

    def loop(api: Api) -> None:
        while (now := time.monotonic()) < began + seconds and next(tickets) < count:
            api.call("jobs", job(fresh_name()))
            latencies.append(time.monotonic() - now)

    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(loop, [Api(target) for _ in range(connections)]))
    return rates(latencies, began, cpu)


class Nomad(Scheduler):
    name = "nomad"
    probe_interval_s = 0.05
    trivial_max = 300  # More take minutes.
    backlog_max = 10_000  # Each server then holds about a gigabyte.

    def __init__(self) -> None:
        self._directory = Path()
        self._pids: dict[str, int] = {}
        self._slots = 0
        self._leader = ""

    def obstacle(self) -> str:
        if not shutil.which("nomad"):
            return "nomad is not on PATH"
        if not has_root():
            return "it needs root"
        return "it would change the machine's cgroups" if os.path.ismount("/sys/fs/cgroup") else ""

    def version(self) -> str:
        return "Nomad " + run("env", "CHECKPOINT_DISABLE=1", "nomad", "version").split()[1][1:]

    @contextlib.contextmanager
    def cluster(self, directory: Path, idle: bool = False, slots: int = SLOTS) -> Iterator[None]:
        """Its node is never full: a write is a job that is too large for it."""
        self._directory, self._slots = directory, slots
        first = f"127.0.0.1:{SERVERS['s1']}"
        with contextlib.ExitStack() as stack:
            def start(name: str) -> None:
                path = directory / f"{name}.json"
                path.write_text(json.dumps(_agent_config(name, directory, slots)))
                # What it mounts for its jobs goes when it does.
                argv = ["unshare", "--mount", "nomad", "agent", f"-config={path}"]
                self._pids[name] = stack.enter_context(daemon(directory / f"{name}.log", *argv))

            for server in SERVERS:
                start(server)
            wait_for("the servers", lambda: _can_take_jobs(first))
            start("client")
            wait_for("the node", lambda: Api(first).has("nodes", 'Status == "ready"'))
            self._leader = f"127.0.0.1:{int(Api(first).call('status/leader').split(':')[1]) - 1}"
            os.environ |= {"CHECKPOINT_DISABLE": "1", "NOMAD_CLI_SHOW_HINTS": "0"}
            yield

    def replicas(self) -> dict[str, int]:
        pids = {f"127.0.0.1:{port}": self._pids[name] for name, port in SERVERS.items()}
        return {self._leader: pids[self._leader], **pids}

    def _waiting_job(self, name: str) -> str:
        return _job(name, ["/bin/true", PAYLOAD], self._slots + 1)

    def _run_command(self, target: str, job: str) -> Command:
        path = self._directory / f"{fresh_name()}.json"
        path.write_text(job)
        return ["nomad", "job", "run", f"-address=http://{target}", "-detach", "-json", str(path)]

    def write_command(self, target: str, name: str) -> Command:
        return self._run_command(target, self._waiting_job(name))

    def write(self, target: str, name: str, timeout_ms: int = 10000) -> None:
        Api(target, timeout_ms / 1000).call("jobs", self._waiting_job(name))

    def load(self, target: str, connections: int, seconds: float) -> Figures:
        return _register(target, self._waiting_job, connections, seconds)

    def stored(self, target: str) -> set[str]:
        return {job["ID"] for job in Api(target).call("jobs")}

    def job_command(self, script: str, is_attached: bool = False) -> Command:
        """Nomad has no command that submits a job and shows its output."""
        return self._run_command(self._leader, _job(fresh_name(), ["/bin/sh", "-c", script]))

    def submit_trivial(self, count: int) -> None:
        _register(self._leader, lambda name: _job(name, ["/bin/true"]), SUBMITTERS, count=count)

    def await_idle(self) -> None:
        wait_for("an idle Nomad", lambda: not Api(self._leader).has("jobs", 'Status != "dead"'),
                 limit=600, pause=0.1)

    def succeeded(self) -> int:
        jobs = Api(self._leader).call("jobs")
        return sum(job["JobSummary"]["Summary"]["group"]["Complete"] for job in jobs)

    def queue_up(self, count: int) -> None:
        _register(self._leader, self._waiting_job, 64, count=count)
        wait_for("the evaluations",
                 lambda: not Api(self._leader).has("evaluations", 'Status == "pending"'),
                 limit=600, pause=1)

    def list_command(self) -> Command:
        return ["nomad", "job", "status", f"-address=http://{self._leader}"]

    def node_processes(self) -> list[int]:
        return [self._pids["client"]]
