"""Each of the fault suite's checkers, on hand-made histories."""

import hashlib
import json
import math
import random

import pytest

from jepsen.checkers import CHECKERS
from jepsen.checkers.verdict import Anomaly, Inconclusive
from jepsen.history import Digest, Fault, History, Operation, Process


def write(start, end, weight, outcome="ok"):
    return Operation("writer", "write", start, end, outcome, "a", weight)


def read(start, end, weight):
    return Operation("reader", "read", start, end, "ok", value={"a": weight})


def submit(name, job, outcome="ok"):
    terms = {"nodes": 1, "min_runtime_ms": 500, "no_resume": False}
    return Operation("submitter", "submit", 0, 0.1, outcome, name, terms, job)


def chained(entries):
    text, previous = "", "0" * 64
    for seq, entry in enumerate(entries, start=1):
        line = json.dumps({"seq": seq, "time_ms": seq, "prev": previous, **entry})
        text, previous = f"{text}{line}\n", hashlib.sha256(line.encode()).hexdigest()
    return text


def usage(job, attempt, from_ms, to_ms):
    return {"kind": "usage", "job": job, "attempt": attempt, "budget": "red", "pool": "default",
            "milli_gpus": 1000, "allocated": True, "from_ms": from_ms, "to_ms": to_ms}


def job(number, *outcomes):
    return {"id": number, "name": f"request-{number}", "state": "succeeded", "reason": "",
            "budget": "red", "pool": "default", "gpus": 1, "min_runtime_ms": 500,
            "attempts": [{"attempt": attempt, "nodes": ["n1"], "start_ms": 10, "end_ms": 30,
                          "outcome": outcome} for attempt, outcome in enumerate(outcomes, 1)]}


USAGE = [usage(1, 1, 10, 20), usage(1, 1, 20, 30), usage(1, 2, 10, 30), usage(2, 1, 10, 30),
         usage(3, 1, 10, 30)]


@pytest.fixture
def history():
    """A good one: a write and a read each second, and three jobs that share a GPU in turn."""
    good = History(["r1", "r2", "r3"], ["n1"], {"a": 1}, ended=12)
    for second in range(12):
        good.operations += [write(second + 0.1, second + 0.2, 100 + second),
                            read(second + 0.3, second + 0.4, 100 + second)]
    good.operations += [submit("request-1", None, "unknown"), submit("request-1", 1),
                        submit("request-2", 2), submit("request-3", 3)]
    good.faults = [Fault("kill", "", 3, 4, ["r1"], ["r1"])]
    good.digests = [Digest(name, 9, key, following, f"hash {key}") for name in good.replicas
                    for key, following in [("", "40"), ("40", None)]]
    good.jobs = [job(1, "preempted", "succeeded"), job(2, "succeeded"), job(3, "succeeded")]
    good.processes = [Process(1, 1, 0, "n1", [0], 1, 1.01, 1.6, noticed=1.55)] + [
        Process(number, attempt, 0, "n1", [0], at, at + 0.01, at + 0.9, finished=True)
        for number, attempt, at in [(2, 1, 2), (1, 2, 3), (3, 1, 4)]]
    good.ledger = chained(USAGE)
    return good


def rejects(checker, history, words):
    with pytest.raises(Anomaly, match=words):
        CHECKERS[checker](history)


@pytest.mark.parametrize("checker", CHECKERS)
def test_a_good_history_passes(checker, history):
    assert CHECKERS[checker](history)


@pytest.mark.parametrize("checker", sorted(set(CHECKERS) - {"failures"}))
def test_an_empty_history_does_not_pass(checker):
    with pytest.raises((Anomaly, Inconclusive)):
        CHECKERS[checker](History(["r1", "r2", "r3"]))


@pytest.mark.parametrize("operations", [
    [write(20, 21, 2), write(22, 23, 3), read(24, 25, 2)],
    [read(20, 21, 2), write(22, 23, 2)],
    [read(20, 21, None)],
    [write(20, 21, 2, "refused"), read(22, 23, 2)],
    [write(20, 30, 2), read(21, 22, 2), read(23, 24, 111)],
    [write(20, 21, 2, "unknown"), read(22, 23, 2), write(24, 25, 3), read(26, 27, 2)],
    [write(20, 30, 2), write(20, 30, 3), read(21, 22, 2), read(23, 24, 3), read(25, 26, 2)],
], ids=["stale", "early", "missing", "refused", "undone", "unknown twice", "two orders"])
def test_reads_that_no_order_explains(history, operations):
    history.operations += operations
    rejects("linearizable", history, "no order of operations")


def has_an_order(operations, weight):
    """By trying every order."""
    def end(each):
        return each.end if each.outcome == "ok" else math.inf

    return all(each.outcome == "unknown" for each in operations) or any(
        has_an_order([other for other in operations if other is not first],
                     first.value if first.kind == "write" else weight)
        for first in operations
        if all(first.start <= end(other) for other in operations)
        and (first.kind == "write" or first.value["a"] == weight))


def test_the_search_agrees_with_brute_force(history):
    dice, before, verdicts = random.Random(1), history.operations, []
    for _ in range(1000):
        spans = [(start := dice.uniform(20, 25), start + dice.uniform(0, 3)) for _ in range(7)]
        operations = [
            write(*span, dice.choice([2, 3, 4]), dice.choice(["ok", "ok", "unknown"]))
            if dice.random() < 0.6 else read(*span, dice.choice([111, 2, 3])) for span in spans]
        history.operations = before + operations
        verdicts.append(has_an_order(operations, 111))
        if verdicts[-1]:
            CHECKERS["linearizable"](history)
        else:
            rejects("linearizable", history, "no order")
    assert 200 < sum(verdicts) < 800


@pytest.mark.parametrize("checker, spoil, words", [
    ("jobs", lambda h: h.jobs.pop(), "acknowledged as job 3, and is lost"),
    ("jobs", lambda h: h.jobs.append({**job(4), "name": "request-1"}), "request-1 made 2 jobs"),
    ("jobs", lambda h: h.jobs.append(job(4)), "nobody submitted"),
    ("jobs", lambda h: h.operations.append(submit("request-2", 3)), "as job 3, and is job 2"),
    ("jobs", lambda h: h.jobs[1].update(state="queued"), "never ended"),
    ("jobs", lambda h: h.jobs[1].update(state="cancelled"), "no cause"),
    ("jobs", lambda h: h.jobs[1].update(state="preempted"), "no cause"),
    ("jobs", lambda h: h.processes.pop(), "without having finished"),
    ("jobs", lambda h: vars(h.processes[0]).update(node="n2"), "does not record"),
    ("jobs", lambda h: vars(h.processes[0]).update(job=9), "does not know"),
    ("gpus", lambda h: vars(h.processes[0]).update(last_seen=2.1), "both held GPU 0 of n1"),
    ("gpus", lambda h: vars(h.processes[1]).update(clashed=True), "in use"),
    ("gpus", lambda h: h.processes.append(Process(3, 1, 0, "n2", [1], 9)), "launched twice"),
    ("contract", lambda h: vars(h.processes[0]).update(noticed=1.499), "after 499 ms"),
    ("contract", lambda h: h.processes.append(Process(1, 1, 1, "n2", [0], 1.2)), "after 350 ms"),
    ("ledger", lambda h: setattr(h, "ledger", h.ledger.replace("red", "rod", 1)), "chain"),
    ("ledger", lambda h: setattr(h, "ledger", chained(USAGE[1:])), "a gap"),
    ("ledger", lambda h: setattr(h, "ledger", chained(USAGE + USAGE[-1:])), "an overlap"),
    ("ledger", lambda h: setattr(h, "ledger", chained(USAGE[:-1])), "misses its end"),
    ("ledger", lambda h: h.jobs[0]["attempts"][0].update(outcome="not_launched"), "other terms"),
    ("agreement", lambda h: vars(h.digests[3]).update(sha256="other"), "r1 and r2 differ"),
    ("agreement", lambda h: h.digests.pop(), "r3 never showed"),
    ("agreement", lambda h: h.digests.append(Digest("r1", 10, "", None, "")), "r2 r3 never"),
    ("failures", lambda h: h.failures.append((1, "r1 ended with status -11")), "status -11"),
    ("failures", lambda h: h.operations.append(write(1, 2, 3, "refused")), "write was refused"),
])
def test_a_spoilt_history_is_rejected(history, checker, spoil, words):
    spoil(history)
    rejects(checker, history, words)


def test_only_an_earlier_cancel_or_a_broken_gang_excuses_an_early_notice(history):
    history.processes[0].noticed = 1.2
    history.operations.append(cancel := Operation("", "cancel", 1.3, 1.4, "ok", "1"))
    history.jobs[0]["attempts"][0]["outcome"] = "lost"
    rejects("contract", history, "after 200 ms")
    cancel.start = 1.1
    CHECKERS["contract"](history)
    history.operations.pop()
    for each in history.operations:
        if each.key == "request-1":
            each.value["nodes"] = 2
    CHECKERS["contract"](history)


@pytest.fixture
def outage(history):
    """No write is acknowledged from 3 s to 6.2 s."""
    history.operations = [each for each in history.operations if not 3 < each.start < 6]
    return history


def test_a_slow_recovery_is_rejected_whatever_a_minority_suffers(outage):
    rejects("recovery", outage, "at 3.000 s, no write for 3.20 s")
    outage.faults[0].impaired = ["r1", "r2"]
    rejects("recovery", outage, "at 4.000 s, no write for 2.20 s")
    outage.faults.append(Fault("pause", "", 5, 9, ["r3"], ["r3"]))
    rejects("recovery", outage, "at 4.000 s")
    outage.faults[0].end = 4.5
    CHECKERS["recovery"](outage)


def test_a_service_that_never_resumes_is_rejected(history):
    history.operations = [each for each in history.operations if each.start < 3]
    rejects("recovery", history, "no write for 9.00 s")


def test_a_stalled_machine_is_neither_a_pass_nor_an_anomaly(outage):
    outage.stalls = [(4.5, 5)]
    rejects("recovery", outage, "3.20 s")
    outage.stalls = [(4.5, 6)]
    with pytest.raises(Inconclusive, match="stalled for 1.50 s"):
        CHECKERS["recovery"](outage)
