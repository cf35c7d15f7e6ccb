"""No daemon ends without a cause, and no valid request is refused."""

from jepsen.checkers.verdict import Anomaly, require
from jepsen.history import History


def check(history: History) -> str:
    if history.failures:
        at, failure = min(history.failures)
        raise Anomaly(failure, at)
    for each in history.operations:
        require(each.outcome != "refused", f"a {each.kind} was refused: {each.error}", each.end)
    return "none"
