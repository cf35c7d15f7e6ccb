"""Allot, as `allot dev up` starts it: TLS everywhere, and a sync before every acknowledgement."""

import contextlib
import json
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from launcher import Command
from processes import run, wait_for
from system import PAYLOAD, SLOTS, SUBMITTERS, Figures, Preemptive

# load_allot.c submits the same.
JOB = ["--budget", "bench", "--gpus", "1", "--min-runtime", "1m"]


def ask(*arguments: str) -> Any:
    return json.loads(run("allot", *arguments, "--json"))


class Allot(Preemptive):
    name = "allot"

    def __init__(self) -> None:
        self._directory = Path()

    def version(self) -> str:
        return run("allot", "--version").strip()

    @contextlib.contextmanager
    def cluster(self, directory: Path, idle: bool = False, slots: int = SLOTS) -> Iterator[None]:
        self._directory = directory / "dev"
        os.environ["ALLOT_CONFIG"] = str(self._directory / "client.yaml")
        run("allot", "dev", "up", "--dir", str(self._directory), "--nodes=1", f"--gpus={slots}")
        pids = self.replicas().values()
        try:
            run("allot", "budget", "set", "bench", "--weight", "1")
            if not idle:
                job = run("allot", "submit", "--budget", "bench", "--gpus", str(slots),
                          "--min-runtime", "8h", "--", "sleep", "8h").strip()
                wait_for("a full node", lambda: ask("status", job)["state"] == "running")
            yield
        finally:
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)  # One may be frozen.
            run("allot", "dev", "down", "--dir", str(self._directory))

    def replicas(self) -> dict[str, int]:
        leader = ask("cluster", "status")["leader"]
        replicas = ask("dev", "status", "--dir", str(self._directory))["replicas"]
        replicas.sort(key=lambda replica: replica["name"] != leader)
        return {self._target(replica["address"]): replica["pid"] for replica in replicas}

    def _target(self, address: str) -> str:
        """Write the administrator's client.yaml with just this address, and return its path."""
        lines = (self._directory / "client.yaml").read_text().splitlines()
        credentials = [line for line in lines if line.startswith(("identity:", "key:"))]
        path = self._directory.parent / f"{address}.yaml"
        path.touch(mode=0o600)
        path.write_text("\n".join([f'replicas: ["{address}"]', *credentials, ""]))
        return str(path)

    def write_command(self, target: str, name: str) -> Command:
        os.environ["ALLOT_CONFIG"] = target
        return ["allot", "submit", *JOB, "--name", name, "--", "true", PAYLOAD]

    def stored(self, target: str) -> set[str]:
        os.environ["ALLOT_CONFIG"] = target
        return {job["name"] for job in ask("queue", "--all")}

    def job_command(self, script: str, is_attached: bool = False) -> Command:
        return ["allot", "run" if is_attached else "submit", *JOB, "--", "/bin/sh", "-c", script]

    def launch(self, script: str) -> None:
        run("allot", "wait", run(*self.job_command(script)).strip())

    def submit_many(self, count: int, connections: int) -> Figures:
        """Through liballot, with a request for each job."""
        figures: Figures = json.loads(run(
            "allot-load", self.name, str(self._directory / "client.yaml"), f"--count={count}",
            f"--connections={connections}", "--duration-ms=600000", "--timeout-ms=30000",
            timeout=660))
        return figures

    def submit_trivial(self, count: int) -> None:
        self.submit_many(count, SUBMITTERS)

    def await_idle(self) -> None:
        while jobs := ask("queue"):
            run("allot", "wait", str(max(job["id"] for job in jobs)), timeout=600)

    def succeeded(self) -> int:
        return len(ask("queue", "--state=succeeded"))

    def queue_up(self, count: int) -> None:
        self.submit_many(count, 64)

    def list_command(self) -> Command:
        return ["allot", "queue"]

    def preempt(self, victim: str, successor: str, running: Callable[[], object]) -> None:
        run("allot", "submit", "--budget", "bench", "--gpus", "8", "--min-runtime", "0",
            "--no-resume", "--", "bash", "-c", victim)
        running()
        run("allot", "wait", run("allot", "submit", *JOB, "--", "bash", "-c", successor).strip())

    def node_processes(self) -> list[int]:
        pid = ask("dev", "status", "--dir", str(self._directory))["nodes"][0]["pid"]
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
