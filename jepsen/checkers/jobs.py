"""Every acknowledged job exists once and ends as it should; a retry makes no second job."""

from collections import Counter, defaultdict

from jepsen.checkers.verdict import Inconclusive, require
from jepsen.history import History, Json, Process

JOBS_MIN = 3


def _check_end(job: Json, asked: Json, was_cancelled: bool, processes: list[Process]) -> None:
    which, state = f"job {job['id']}", job["state"]
    require(state in ("succeeded", "failed", "cancelled", "preempted"),
            f"{which} never ended: it is {state}")
    # The program never fails, so only the client's own choices excuse a job from succeeding.
    require(state == "succeeded" or (was_cancelled if state == "cancelled" else asked["no_resume"]),
            f"{which} is {state} for no cause that a client gave: {job['reason']}")
    nodes = {attempt["attempt"]: attempt["nodes"] for attempt in job["attempts"]}
    for process in processes:
        require(nodes.get(process.attempt, [])[process.rank:process.rank + 1] == [process.node],
                f"attempt {process.attempt} of {which} ran on {process.node}, which the cluster "
                "does not record", process.born)
    if state == "succeeded":
        finished = {each.rank for each in processes if each.finished and each.attempt == max(nodes)}
        require(len(finished) == asked["nodes"], f"{which} succeeded without having finished")


def check(history: History) -> str:
    if history.jobs is None:
        raise Inconclusive("the jobs could not be read")
    submissions = [each for each in history.operations if each.kind == "submit"]
    asked = {each.key: each.value for each in submissions if each.outcome != "refused"}
    for name, count in Counter(job["name"] for job in history.jobs).items():
        require(name in asked, f"there is a job called {name}, which nobody submitted")
        require(count == 1, f"{name} made {count} jobs",
                max(each.end for each in submissions if each.key == name))
    ids = {job["name"]: job["id"] for job in history.jobs}
    acknowledged = [each for each in submissions if each.outcome == "ok"]
    for each in acknowledged:
        found = f"is job {ids[each.key]}" if each.key in ids else "is lost"
        require(ids.get(each.key) == each.job,
                f"{each.key} was acknowledged as job {each.job}, and {found}", each.end)

    cancelled = {int(each.key) for each in history.operations
                 if each.kind == "cancel" and each.outcome != "refused"}
    processes = defaultdict(list)
    for process in history.processes:
        processes[process.job].append(process)
    for job in history.jobs:
        _check_end(job, asked[job["name"]], job["id"] in cancelled, processes.pop(job["id"], []))
    require(not processes, f"jobs ran that the cluster does not know: {sorted(processes)}")

    summary = f"{len(ids)} jobs from {len(submissions)} submissions"
    if len({each.key for each in acknowledged}) < JOBS_MIN:
        raise Inconclusive(f"only {summary}")
    return summary
