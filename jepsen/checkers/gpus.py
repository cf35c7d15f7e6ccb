"""By the jobs' own records, no GPU is held twice and no attempt is launched twice."""

from jepsen.checkers.verdict import Inconclusive, require
from jepsen.history import History, Process


def _name(process: Process) -> str:
    return f"rank {process.rank} of attempt {process.attempt} of job {process.job}"


def check(history: History) -> str:
    launched: set[str] = set()
    holders: dict[tuple[str, int], Process] = {}
    for process in sorted(history.processes, key=lambda each: each.started or each.born):
        name = _name(process)
        require(name not in launched, f"{name} was launched twice", process.born)
        launched.add(name)
        # A process that is killed records no end, but holds its locks until then.
        require(not process.clashed, f"{name} found its GPU on {process.node} in use", process.born)
        if process.started is None:
            continue
        for gpu in process.gpus:
            if last := holders.get((process.node, gpu)):
                require(last.last_seen <= process.started,
                        f"{name} and {_name(last)} both held GPU {gpu} of {process.node}",
                        process.started)
            holders[process.node, gpu] = process
    if not launched:
        raise Inconclusive("no job ran")
    return f"{len(launched)} processes"
