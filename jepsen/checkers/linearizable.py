"""Each budget's weight behaves as one register.

The search goes through the history in time order and keeps every state that some order of the
operations so far could have reached: a weight, and which of the open operations have taken effect.
When an operation returns, only the states in which it has taken effect survive.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from jepsen.checkers.verdict import Anomaly, Inconclusive
from jepsen.history import History

STATES_MAX = 200_000
SUCCESSES_MIN = 10  # Of reads, and of writes.


@dataclass(frozen=True, eq=False)
class Access:
    is_write: bool
    weight: int | None  # None: the budget was missing.
    start: float
    end: float  # Never, for a write whose outcome is unknown.
    client: str


State = tuple[int | None, frozenset[Access]]


def _accesses(history: History, budget: str) -> list[Access]:
    reads = [Access(False, each.value.get(budget), each.start, each.end, each.client)
             for each in history.operations if each.kind == "read" and each.outcome == "ok"]
    seen = {read.weight for read in reads}
    # An unknown write that nobody saw can always be taken never to have happened.
    return reads + [
        Access(True, each.value, each.start, each.end if each.outcome == "ok" else math.inf,
               each.client)
        for each in history.operations if each.kind == "write" and each.key == budget
        and (each.outcome == "ok" or each.outcome == "unknown" and each.value in seen)]


def _with_reads(weight: int | None, done: frozenset[Access], pending: set[Access]) -> State:
    """A read changes nothing, so letting it take effect as soon as it can loses no order."""
    return weight, done | {each for each in pending if not each.is_write and each.weight == weight}


def _states_after(returning: Access, states: set[State], pending: set[Access]) -> Iterator[State]:
    seen = {_with_reads(*state, pending) for state in states}
    unexplored = list(seen)
    while unexplored:
        weight, done = unexplored.pop()
        if returning in done:
            yield weight, done - {returning}
            continue
        following = {_with_reads(write.weight, done | {write}, pending)
                     for write in pending - done if write.is_write} - seen
        seen |= following
        unexplored += following
        if len(seen) > STATES_MAX:
            raise Inconclusive(f"too many operations overlap at {returning.end:.3f} s")


def _check_register(budget: str, first_weight: int, accesses: list[Access]) -> None:
    events = [(each.start, False, each) for each in accesses]
    events += [(each.end, True, each) for each in accesses if each.end < math.inf]
    states: set[State] = {(first_weight, frozenset())}
    pending: set[Access] = set()
    for _, is_return, access in sorted(events, key=lambda event: event[:2]):
        if not is_return:
            pending.add(access)
            continue
        before, states = states, set(_states_after(access, states, pending))
        pending.remove(access)
        if not states:
            possible = {weight for weight, _ in before} | {
                each.weight for each in pending if each.is_write}
            raise Anomaly(
                f"no order of operations lets \"{access.client}\" read {access.weight} from "
                f"{budget} between {access.start:.3f} and {access.end:.3f} s; the weight was "
                f"one of {sorted(possible, key=str)}", access.end)
        # Unknown writes never return, so drop each once every state has it behind it.
        settled = {each for each in frozenset.intersection(*(done for _, done in states))
                   if each.end == math.inf}
        if settled:
            pending -= settled
            states = {(weight, done - settled) for weight, done in states}


def check(history: History) -> str:
    for budget, first_weight in history.registers.items():
        _check_register(budget, first_weight, _accesses(history, budget))
    reads, writes, unknown = (
        sum((each.kind, each.outcome) == wanted for each in history.operations)
        for wanted in [("read", "ok"), ("write", "ok"), ("write", "unknown")])
    summary = f"{reads} reads, {writes} writes, {unknown} unknown writes"
    if min(reads, writes) < SUCCESSES_MIN:
        raise Inconclusive(f"only {summary}")
    return summary
