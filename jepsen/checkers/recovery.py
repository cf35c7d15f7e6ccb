"""Whenever some majority is free of faults, a write begun since is acknowledged within 2 s.

The clock starts again at the beginning and the end of every fault, whatever the other replicas
are going through.
"""

import bisect
import math

from jepsen.checkers.verdict import Anomaly, Inconclusive
from jepsen.history import History

RECOVERY_SECONDS = 2


def _has_free_majority(history: History, start: float, end: float) -> bool:
    impaired = {name for fault in history.faults if fault.start < end and fault.end > start
                for name in fault.impaired}
    return 2 * len(impaired) < len(history.replicas)


def _stalled_seconds(history: History, start: float, end: float) -> float:
    return sum(max(0, min(end, until) - max(start, since)) for since, until in history.stalls)


def check(history: History) -> str:
    writes = sorted((each.start, each.end) for each in history.operations
                    if each.kind == "write" and each.outcome == "ok")
    # For each write, the earliest acknowledgement of it or any that began later.
    served = [end for _, end in writes] + [math.inf]
    for index in reversed(range(len(writes))):
        served[index] = min(served[index], served[index + 1])

    waits, unjudged = [], []
    for moment in sorted(at for fault in history.faults for at in (fault.start, fault.end)):
        resumed = served[bisect.bisect_left(writes, (moment,))]
        judged_at = min(resumed, moment + RECOVERY_SECONDS)
        if judged_at > history.ended or not _has_free_majority(history, moment, judged_at):
            continue
        if resumed <= moment + RECOVERY_SECONDS:
            waits.append(resumed - moment)
            continue
        outage = min(resumed, history.ended) - moment
        stalled = _stalled_seconds(history, moment, moment + outage)
        message = f"with a majority free of faults at {moment:.3f} s, no write for {outage:.2f} s"
        if outage - stalled > RECOVERY_SECONDS:
            raise Anomaly(message, moment)
        unjudged.append(f"{message}, but the machine itself stalled for {stalled:.2f} s of that")
    if unjudged or not waits:
        raise Inconclusive(unjudged[0] if unjudged else "no majority was ever free for long enough")
    return f"{len(waits)} times; the slowest took {max(waits):.2f} s"
