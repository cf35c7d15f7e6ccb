"""The generator: paced clients that record each request and its outcome."""

import itertools
import random
from collections.abc import Callable
from pathlib import Path

from jepsen.cluster import NODE_GPUS, Cluster
from jepsen.driver import Refused, Unavailable
from jepsen.history import Json, Operation
from jepsen.threads import Threads

REGISTERS = ["register/a", "register/b", "register/c"]
TEAMS = ["red", "green", "blue"]
WEIGHT_ONE = 1_000_000
LIVE_JOBS_MAX = 14  # Enough to keep the GPUs contended, and few enough to finish soon.


class Client:
    def __init__(self, name: str, cluster: Cluster, replicas: list[str], seed: float) -> None:
        self.name = name
        self.dice = random.Random(seed)
        self.driver = cluster.driver(replicas)
        self._history = cluster.history

    def perform(self, kind: str, call: str, body: Json | None = None, *, key: str = "",
                value: object = None, request_id: str = "") -> Operation:
        operation = Operation(self.name, kind, self._history.now(), 0, "ok", key, value)
        try:
            reply = self.driver.call(call, body, request_id=request_id,
                                     seconds=self.dice.choice([0.2, 0.5, 1]))
            if kind == "read":
                operation.value = {budget["budget"]: budget["weight"] for budget in reply["budgets"]
                                   if budget["budget"] in REGISTERS}
            elif kind == "submit":
                operation.job = reply["id"]
        except Unavailable:
            operation.outcome = "unknown"
        except Refused as refusal:
            operation.outcome, operation.error = "refused", str(refusal)
        operation.end = self._history.now()
        self._history.operations.append(operation)
        return operation


class Workload:
    def __init__(self, cluster: Cluster, dice: random.Random, jobs_directory: Path) -> None:
        self._cluster = cluster
        self._dice = dice
        self._jobs_directory = jobs_directory
        self._weights = itertools.count(2)  # Each is written once, so a read names its write.
        self._submissions = itertools.count(1)
        self.threads = Threads()

    def start(self) -> None:
        replicas, history = self._cluster.replicas, self._cluster.history
        for budget in REGISTERS + TEAMS:
            self._cluster.allot("budget", "set", budget, "--weight=1")
        history.registers = dict.fromkeys(REGISTERS, 1)
        # These stay with their replica whatever befalls it, as only they can see it mislead.
        for name in replicas:
            self._add(f"write via {name}", [name], self._write, 0.25)
            self._add(f"read via {name}", [name], self.read, 0.12)
        for name, step, pause in [("write 1", self._write, 0.12), ("write 2", self._write, 0.12),
                                  ("submit 1", self._submit, 0.3), ("submit 2", self._submit, 0.3),
                                  ("drain", self._drain, 4)]:
            self._add(name, self._dice.sample(replicas, len(replicas)), step, pause)

    def _add(self, name: str, replicas: list[str], step: Callable[[Client], object],
             mean_pause: float) -> None:
        client = Client(name, self._cluster, replicas, self._dice.random())

        def loop() -> None:
            while self.threads.sleep(client.dice.uniform(0, 2 * mean_pause)):
                step(client)

        self.threads.start(loop)

    def read(self, client: Client) -> Operation:
        return client.perform("read", "budget tree")

    def _write(self, client: Client) -> None:
        budget, weight = client.dice.choice(REGISTERS), next(self._weights)
        body = {"budgets": [{"budget": budget, "weight": weight * WEIGHT_ONE}]}
        client.perform("write", "budget set", body, key=budget, value=weight)

    def _make_job(self, dice: random.Random, name: str) -> Json:
        nodes = dice.choice([1, 1, 1, 1, 2])
        run_ms, linger_ms = dice.randint(20, 1500), dice.choice([0, 0, 50, 10_000])
        return {
            "name": name, "budget": dice.choice(TEAMS), "nodes": nodes,
            "milli_gpus": 1000 * nodes * dice.choice([1, 1, 2, 2, NODE_GPUS]),
            "min_runtime_ms": dice.choice([0, 300, 600, 900]),
            "has_grace": True, "grace_ms": 150, "no_resume": dice.random() < 0.1,
            "launch": {"directory": "/", "arguments": [
                str(self._cluster.build.job), str(self._jobs_directory), str(run_ms),
                str(linger_ms)]}}

    def _submit(self, client: Client) -> None:
        try:
            live = client.driver.call("queue", seconds=0.2)["jobs"]
        except Unavailable:
            live = []  # Submissions that meet a fault are the point.
        if len(live) >= LIVE_JOBS_MAX:
            return
        if live and client.dice.random() < 0.1:
            job = client.dice.choice(live)["id"]
            client.perform("cancel", "cancel", {"jobs": [job]}, key=str(job))
        name = f"request-{next(self._submissions)}"
        body = self._make_job(client.dice, name)
        # Most unknown outcomes are retried, and some known ones too.
        while self.threads.sleep(0):
            done = client.perform("submit", "submit", body, key=name, value=body, request_id=name)
            if client.dice.random() > (0.9 if done.outcome == "unknown" else 0.25):
                break

    def _drain(self, client: Client) -> None:
        node = client.dice.choice(self._cluster.nodes)
        client.perform("drain", "node drain", {"name": node, "reason": "test"}, key=node)
        while self.threads.sleep(0.5):
            if client.perform("resume", "node resume", {"name": node}, key=node).outcome == "ok":
                break
