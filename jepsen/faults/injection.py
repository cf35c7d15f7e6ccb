"""What a fault has to work with. A fault is a function that injects, holds, and undoes."""

import random
import threading
import time
from collections.abc import Iterable

from jepsen.cluster import Cluster
from jepsen.daemon import Daemon
from jepsen.history import Fault, History
from jepsen.system import wait_for


class NotInjected(Exception):
    """The fault's hosts are taken by another, or it needs a leader. It is not counted."""


def await_write(history: History, seconds: float) -> None:
    """Wait that long at most for a write that begins after now to be acknowledged."""
    now, seen = history.now(), len(history.operations)
    wait_for(lambda: any(each.kind == "write" and each.outcome == "ok" and each.start > now
                         for each in history.operations[seen:]), seconds)


class Claims:
    """Keeps two faults from handling one process, or one clock, at once."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.held: set[tuple[str, str]] = set()


class Injection:
    def __init__(self, cluster: Cluster, claims: Claims, dice: random.Random,
                 seconds: float) -> None:
        self.cluster = cluster
        self.dice = dice
        self.seconds = seconds
        self.fault: Fault | None = None
        self._claims = claims
        self._held: set[tuple[str, str]] = set()

    def replicas(self, leader_first: float = 0.5) -> list[str]:
        """In a random order, with that chance of having the leader put first."""
        names = self.dice.sample(self.cluster.replicas, len(self.cluster.replicas))
        leader = self.cluster.leader() if self.dice.random() < leader_first else None
        return sorted(names, key=lambda name: name != leader)

    def nodes(self) -> list[str]:
        return self.dice.sample(self.cluster.nodes, len(self.cluster.nodes))

    def minority(self) -> int:
        """A number of replicas that the cluster should be able to do without."""
        return self.dice.randint(1, len(self.cluster.replicas) // 2)

    def claim(self, hosts: list[str], count: int = 1, part: str = "process") -> list[Daemon]:
        """The first `count` of the hosts whose `part` no other fault has."""
        with self._claims.lock:
            free = [host for host in hosts if (part, host) not in self._claims.held][:count]
            if len(free) < count:
                raise NotInjected
            self._held |= {(part, host) for host in free}
            self._claims.held |= self._held
        return [self.cluster.daemons[host] for host in free]

    def release(self) -> None:
        with self._claims.lock:
            self._claims.held -= self._held

    def begin(self, hosts: Iterable[str | Daemon], detail: str = "",
              impaired: list[str] | None = None) -> Fault:
        """Call just before injecting. By default the replicas among the hosts are impaired."""
        names = [host if isinstance(host, str) else host.name for host in hosts]
        if impaired is None:
            impaired = [name for name in names if name in self.cluster.replicas]
        self.fault = Fault("", detail, self.cluster.history.now(), 0, names, impaired)
        return self.fault

    def hold(self) -> None:
        time.sleep(self.seconds)
