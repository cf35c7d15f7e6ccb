"""The results as Markdown."""

import math
from typing import NamedTuple

from loading import Targets
from system import Figures

# By measurement, then by system.
Results = dict[str, dict[str, Figures]]


class Row(NamedTuple):
    title: str
    measurement: str
    figure: str
    has_ratio: bool = True


ROWS = [
    Row("Write latency, one connection, median (ms)", "latency", "p50_ms"),
    Row("Write latency, one connection, p99 (ms)", "latency", "p99_ms"),
    Row("Writes per second, 64 connections (Slurm's by its command, and not synced)",
        "throughput", "per_s"),
    Row("Latency at that rate, p99 (ms)", "throughput", "p99_ms"),
    Row("Load generator's CPU at that rate (cores)", "throughput", "generator_cores", False),
    Row("Submit command, whole process, median (ms)", "command", "p50_ms"),
    Row("Command line to running process, attached, median (ms)", "start", "p50_ms"),
    Row("Command line to running process, attached, p99 (ms)", "start", "p99_ms"),
    Row("The same for a batch job, median (ms)", "batch_start", "p50_ms"),
    Row("Trivial jobs completed per second (Slurm's by its command)", "complete", "per_s"),
    Row("Load generator's CPU at that rate (cores)", "complete", "generator_cores", False),
    Row("Trivial jobs completed per second, a command for each", "complete_by_command", "per_s"),
    Row("Those commands' CPU (cores)", "complete_by_command", "generator_cores", False),
    Row("Stop notice to the next job's start, median (ms)", "handover", "p50_ms"),
    Row("Stop notice to the next job's start, p99 (ms)", "handover", "p99_ms"),
    Row("Idle node's daemon, resident (MiB)", "idle", "daemon_mib"),
    Row("With the process that forks shims (MiB)", "idle", "all_mib"),
    Row("Leader killed, to the next write, median (ms)", "kill", "median_ms"),
    Row("Leader killed, to the next write, worst (ms)", "kill", "worst_ms"),
    Row("Writes acknowledged before the kills", "kill", "acknowledged", False),
    Row("Of those, lost", "kill", "lost", False),
    Row("Leader frozen, to the next write, median (ms)", "freeze", "median_ms"),
    Row("Leader frozen, to the next write, worst (ms)", "freeze", "worst_ms"),
    Row("Writes acknowledged before the freezes", "freeze", "acknowledged", False),
    Row("Of those, lost", "freeze", "lost", False),
    Row("Jobs in the backlog", "backlog", "jobs", False),
    Row("Listing them, median (ms)", "backlog", "p50_ms"),
    Row("The leader's memory with them, resident (MiB)", "backlog", "resident_mib"),
    Row("Of that, not backed by a file (MiB)", "backlog", "anonymous_mib"),
]


class Target(NamedTuple):
    """A bound on Allot's figure over a peer's."""

    title: str
    measurement: str
    figure: str
    peer: str
    peer_title: str
    at_least: float = 0
    at_most: float = math.inf
    peer_measurement: str = ""  # If it is not the same.


TARGETS = [
    Target("Durable submits per second, 64 connections", "throughput", "per_s",
           "etcd", "etcd's plain puts", at_least=4),
    Target("`allot submit`, whole process", "command", "p50_ms", "slurm", "`sbatch`", at_most=1.5),
    Target("`allot run` to running process, median", "start", "p50_ms",
           "slurm", "`srun`", at_most=0.6),
    Target("Trivial jobs completed per second", "complete", "per_s",
           "slurm", "Slurm's", at_least=7),
    Target("Leader killed, to the next accepted job", "kill", "median_ms",
           "etcd", "etcd's", at_most=0.2),
    Target("Leader frozen, to the next accepted job", "freeze", "median_ms",
           "etcd", "etcd's after a kill", at_most=0.5, peer_measurement="kill"),
    Target("Listing the backlog", "backlog", "p50_ms", "slurm", "`squeue`", at_most=0.25),
]


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ratio(ours: Figures, theirs: Figures, figure: str) -> float | None:
    """None unless both have the figure, and for as many jobs."""
    if ours.get(figure) and theirs.get(figure) and ours.get("jobs") == theirs.get("jobs"):
        return ours[figure] / theirs[figure]
    return None


def markdown(results: Results, systems: list[str]) -> str:
    """A column for each system, then the first one's figure over each other's."""
    ours, *peers = systems
    lines = [
        ["Measure", *systems, *(f"{ours} / {peer}" for peer in peers)],
        ["---", *["--:"] * (len(systems) + len(peers))],
    ]
    for row in ROWS:
        if row.measurement not in results:
            continue
        first, *others = (results[row.measurement][name] for name in systems)
        values = [figures.get(row.figure) for figures in (first, *others)]
        ratios = [_ratio(first, other, row.figure) if row.has_ratio else None for other in others]
        lines.append([row.title, *map(number, values + ratios)])
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def judge(results: Results, ours: str) -> bool:
    """Print each target beside its ratio, and return whether none was missed."""
    targets = [target for target in TARGETS if target.measurement in results]
    if not targets:
        return True
    print()
    table = Targets()
    for target in targets:
        compared = target.peer_measurement or target.measurement
        theirs = results.get(compared, {}).get(target.peer, {})
        ratio = _ratio(results[target.measurement][ours], theirs, target.figure)
        bound = f"at least {target.at_least}" if target.at_least else f"at most {target.at_most}"
        bound += f" times {target.peer_title}"
        if ratio is None:
            table.row(target.title, f"needs {target.peer}'s `{compared}`", bound)
        else:
            is_met = target.at_least <= ratio <= target.at_most
            table.row(target.title, number(ratio), bound + ":" + " met" * is_met, is_met)
    return table.are_met
