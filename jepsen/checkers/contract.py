"""By its own clock, no job gets a stop notice before the minimum runtime that it asked for."""

from collections import defaultdict

from jepsen.checkers.verdict import Inconclusive, require
from jepsen.history import History

# The contract lets the rest of a gang be stopped when one member's node fails it.
GANG_BROKEN = ("lost", "not_launched")


def check(history: History) -> str:
    if history.jobs is None:
        raise Inconclusive("the jobs could not be read")
    asked = {each.key: each.value for each in history.operations if each.kind == "submit"}
    jobs = {job["id"]: job for job in history.jobs if job["name"] in asked}
    cancelled_at: dict[int, float] = {}
    for each in sorted(history.operations, key=lambda each: each.start):
        if each.kind == "cancel":
            cancelled_at.setdefault(int(each.key), each.start)
    last_born: dict[tuple[int, int], float] = defaultdict(float)
    for process in history.processes:
        key = process.job, process.attempt
        last_born[key] = max(last_born[key], process.born)

    notices = 0
    for process in history.processes:
        job = jobs.get(process.job)
        if not job or process.noticed is None:
            continue
        terms = asked[job["name"]]
        outcome = next((attempt["outcome"] for attempt in job["attempts"]
                        if attempt["attempt"] == process.attempt), None)
        if (not terms["min_runtime_ms"] or cancelled_at.get(process.job, 1e99) <= process.noticed
                or outcome in GANG_BROKEN and terms["nodes"] > 1):
            continue
        ran_ms = 1000 * (process.noticed - last_born[process.job, process.attempt])
        require(ran_ms >= terms["min_runtime_ms"],
                f"attempt {process.attempt} of job {process.job} got its notice after "
                f"{ran_ms:.0f} ms of a protected {terms['min_runtime_ms']} ms ({outcome})",
                process.noticed)
        notices += 1
    return f"{notices} notices to protected jobs"
