"""One run, inside its namespaces: start, disturb, heal, collect and judge."""

import random
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from jepsen import evidence, timeline
from jepsen.build import Build
from jepsen.checkers import CHECKERS
from jepsen.checkers.verdict import Anomaly, Inconclusive
from jepsen.cluster import Cluster
from jepsen.history import History
from jepsen.nemesis import Nemesis
from jepsen.system import run, wait_for
from jepsen.threads import Threads
from jepsen.workload import Client, Workload

NODES = 3
# In memory, so that no sync waits for the machine's own disk. libfaketime leaves files here too.
SCRATCH = Path("/dev/shm")


@dataclass
class Experiment:
    title: str
    build: Build
    output: Path
    seconds: float
    seed: int
    replicas: int
    faults: list[str]
    alone: bool
    plant: str | None

    def run(self) -> int:
        history = self._record()
        print(f"{len(history.faults)} faults: " + ", ".join(
            f"{count} {kind}"
            for kind, count in sorted(Counter(each.kind for each in history.faults).items())))
        return self._judge(history)

    def _record(self) -> History:
        history = History([f"r{number + 1}" for number in range(self.replicas)],
                          [f"n{number + 1}" for number in range(NODES)])
        dice = random.Random(self.seed)
        run("mount", "-t", "tmpfs", "scratch", SCRATCH)
        journal = SCRATCH / "jobs/journal"
        journal.parent.mkdir()
        journal.touch()
        cluster = Cluster(self.build, history, SCRATCH, self.output)
        cluster.start(dice, self.plant)
        workload, witness = Workload(cluster, dice, journal.parent), Threads()
        witness.start(lambda: evidence.watch_for_stalls(history, witness))
        workload.start()
        for disk in cluster.disks.values():
            disk.sync()

        # The log moves on between two replicas' answers, so it takes a few to find any that pair.
        Nemesis(cluster, dice, self.faults).run(
            self.seconds, self.alone,
            when_quiet=lambda: [evidence.sample_digests(cluster) for _ in range(3)])
        history.ended = history.now()
        workload.threads.stop()
        witness.stop()

        last = Client("last read", cluster, cluster.replicas, 0)
        wait_for(lambda: workload.read(last).outcome == "ok", 5)
        evidence.collect_from_cluster(cluster)
        for daemon in cluster.daemons.values():
            daemon.kill()
        history.processes = evidence.read_journal(
            journal, cluster.network.hosts_by_inode(), history.origin)
        if history.failures:
            for name in cluster.replicas:
                shutil.copytree(cluster.disks[name].path, self.output / f"{name}.disk")
        return history

    def _judge(self, history: History) -> int:
        history.save(self.output / "history.json")
        verdicts, marks, labels = [], [], set()
        for name, check in CHECKERS.items():
            try:
                label, words = "ok", check(history)
            except Anomaly as anomaly:
                label, words = "anomaly", str(anomaly)
                marks += [] if anomaly.at is None else [anomaly.at]
            except Inconclusive as doubt:
                label, words = "inconclusive", str(doubt)
            print(f"{label}: {name}: {words}")
            labels.add(label)
            verdicts.append((name, f"{label}: {words}", label == "ok"))
        (self.output / "timeline.html").write_text(
            timeline.render(self.title, history, verdicts, marks))
        return 1 if "anomaly" in labels else 2 if "inconclusive" in labels else 0
