"""Each checker reads a history and raises Anomaly, or says how much it has checked."""

from collections.abc import Callable

from jepsen.checkers import (
    agreement, contract, failures, gpus, jobs, ledger, linearizable, recovery)
from jepsen.history import History

CHECKERS: dict[str, Callable[[History], str]] = {
    "linearizable": linearizable.check,
    "jobs": jobs.check,
    "gpus": gpus.check,
    "contract": contract.check,
    "ledger": ledger.check,
    "agreement": agreement.check,
    "recovery": recovery.check,
    "failures": failures.check,
}
