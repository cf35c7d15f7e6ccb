"""When faults happen: in rounds of a storm of many at once, a quiet spell, and one alone."""

import random
import time
from collections import deque
from collections.abc import Callable

from jepsen.checkers.recovery import RECOVERY_SECONDS
from jepsen.cluster import Cluster
from jepsen.faults import FAULTS
from jepsen.faults.injection import Claims, Injection, NotInjected, await_write
from jepsen.threads import Threads

STORM_SECONDS = 7
STORM_FAULTS_PER_SECOND = (2, 7)  # The fiercest leave little service to disturb.
STORM_FAULT_SECONDS = (0.05, 1.2)
# Longer than a majority may take to recover, and than a node may be silent.
LONE_FAULT_SECONDS = (RECOVERY_SECONDS + 0.2, RECOVERY_SECONDS + 1.5)


class Nemesis:
    def __init__(self, cluster: Cluster, dice: random.Random, kinds: list[str]) -> None:
        self._cluster = cluster
        self._dice = dice
        self._kinds = kinds
        self._claims = Claims()
        self._threads = Threads()
        # Kinds are dealt from shuffled decks, so that even a short run has most of them.
        self._storm_deck: deque[str] = deque()
        self._lone_deck: deque[str] = deque()

    def run(self, seconds: float, alone: bool, when_quiet: Callable[[], object]) -> None:
        """Returns with every fault undone; early, if a daemon has failed. `alone`: no storms."""
        history = self._cluster.history
        until = history.now() + seconds
        while history.now() < until and not history.failures:
            if not alone:
                self._storm(min(history.now() + STORM_SECONDS, until))
                self._await_service()
            when_quiet()
            if history.now() < until:
                self._start(self._lone_deck, self._dice.uniform(*LONE_FAULT_SECONDS))
                self._await_service()

    def _storm(self, until: float) -> None:
        rate = self._dice.uniform(*STORM_FAULTS_PER_SECOND)
        while self._cluster.history.now() < until:
            self._start(self._storm_deck, self._dice.uniform(*STORM_FAULT_SECONDS))
            time.sleep(self._dice.uniform(0, 2 / rate))

    def _start(self, deck: deque[str], seconds: float) -> None:
        if not deck:
            deck.extend(self._dice.sample(self._kinds, len(self._kinds)))
        kind = deck.popleft()
        dice = random.Random(self._dice.random())
        self._threads.start(lambda: self._inject(kind, dice, seconds))

    def _inject(self, kind: str, dice: random.Random, seconds: float) -> None:
        history = self._cluster.history
        deadline = history.now() + 1
        while history.now() < deadline:
            injection = Injection(self._cluster, self._claims, dice, seconds)
            try:
                FAULTS[kind](injection)
            except NotInjected:
                pass
            finally:
                injection.release()
            if injection.fault:
                injection.fault.kind = injection.fault.kind or kind
                injection.fault.end = history.now()
                history.faults.append(injection.fault)
                return
            time.sleep(0.1)

    def _await_service(self) -> None:
        """Wait for the faults to end, and then for a write, or long enough to miss one."""
        self._threads.join()
        for daemon in self._cluster.daemons.values():
            daemon.start()
        await_write(self._cluster.history, 3 * RECOVERY_SECONDS)
