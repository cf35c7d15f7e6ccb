"""The measurements. Each starts fresh clusters, and treats every system in the same way."""

import contextlib
import os
import random
import select
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launcher import Command, begin, finish, generator_cpu_seconds, percentiles
from processes import run, state_directory, wait_for
from system import SLOTS, Figures, Preemptive, Scheduler, System, fresh_name

COMPLETION_SLOTS = 256
LISTINGS = 5
PROBE_TIMEOUT_MS = 1000
OUTAGE_MAX_S = 300


@dataclass(frozen=True)
class Effort:
    seconds: float = 10  # Of each timed loop.
    trials: int = 3  # Of each kind of failover.
    jobs: int = 1000  # That run to completion.
    queued: int = 100_000  # In the backlog.


@contextlib.contextmanager
def fresh_cluster(system: System, idle: bool = False,
                  slots: int = SLOTS) -> Iterator[dict[str, int]]:
    """Yield the replicas of a new cluster, with the leader first."""
    with state_directory() as directory, system.cluster(directory, idle, slots):
        yield system.replicas()


def sample(seconds: float, take: Callable[[], float]) -> Figures:
    deadline = time.monotonic() + seconds
    samples = [take()]
    while time.monotonic() < deadline:
        samples.append(take())
    return percentiles(samples)


def timed(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def _time_command(argv: Command) -> float:
    return timed(lambda: finish(begin(argv)))


def disk_sync() -> Figures:
    with Path("sync-probe").open("wb", buffering=0) as file:
        def append() -> float:
            file.write(bytes(200))
            return timed(lambda: os.fdatasync(file))

        return sample(0.2, append)


def _load(system: System, connections: int, effort: Effort) -> Figures:
    with fresh_cluster(system) as (leader, *_):
        return system.load(leader, connections, effort.seconds)


def latency(system: System, effort: Effort) -> Figures:
    return _load(system, 1, effort)


def throughput(system: System, effort: Effort) -> Figures:
    return _load(system, 64, effort)


def command(system: System, effort: Effort) -> Figures:
    """The whole process of the system's own command, from fork to exit."""
    with fresh_cluster(system) as (leader, *_):
        return sample(
            effort.seconds, lambda: _time_command(system.write_command(leader, fresh_name())))


def _warm_up(system: Scheduler) -> None:
    """One untimed job, since a scheduler's first pass may come seconds after its start."""
    system.launch("true")


def _start(system: Scheduler, effort: Effort, is_attached: bool) -> Figures:
    """From just before the command line until the job's shell writes to a pipe, on an idle node."""
    fifo = Path(fresh_name()).resolve()
    os.mkfifo(fifo)
    with fresh_cluster(system, idle=True), fifo.open("r+b", buffering=0) as started:
        _warm_up(system)
        times = [0.0]

        def launch_one() -> float:
            argv = system.job_command(f"echo > {fifo}", is_attached)
            # At random, so that samples do not lock onto a scheduler's periodic tick.
            time.sleep(random.uniform(0, max(0.05, 2 * statistics.median(times))))
            began = time.monotonic()
            pid = begin(argv)
            is_running = select.select([started], [], [], 70)[0]
            times.append(time.monotonic() - began)
            if not is_running:
                os.kill(pid, signal.SIGKILL)
            finish(pid)
            if not is_running:
                raise TimeoutError("the job did not start")
            started.read(1)
            system.await_idle()
            return times[-1]

        return sample(effort.seconds, launch_one)


def start(system: Scheduler, effort: Effort) -> Figures:
    return _start(system, effort, is_attached=True)


def batch_start(system: Scheduler, effort: Effort) -> Figures:
    return _start(system, effort, is_attached=False)


def _complete(system: Scheduler, submit: Callable[[int], None], count: int) -> Figures:
    """From the first submission until the last job has ended."""
    count = min(count, system.trivial_max)
    with fresh_cluster(system, idle=True, slots=COMPLETION_SLOTS):
        _warm_up(system)
        began, cpu = time.monotonic(), generator_cpu_seconds()
        submit(count)
        system.await_idle()
        elapsed, cpu = time.monotonic() - began, generator_cpu_seconds() - cpu
        if (succeeded := system.succeeded() - 1) != count:
            raise OSError(f"{succeeded} of {count} jobs succeeded")
        return {"per_s": count / elapsed, "generator_cores": cpu / elapsed}


def complete(system: Scheduler, effort: Effort) -> Figures:
    return _complete(system, system.submit_trivial, effort.jobs)


def complete_by_command(system: Scheduler, effort: Effort) -> Figures:
    return _complete(system, system.submit_trivial_by_command, effort.jobs)


def handover(system: Preemptive, effort: Effort) -> Figures:
    """From the stop notice to the next job's start, by the two jobs' clock.

    The victim exits as soon as it has the notice, and leaves a child for the final kill.
    """
    ready, noticed, started = (Path(fresh_name()).resolve() for _ in range(3))
    victim = f"trap 'echo $EPOCHREALTIME > {noticed}; exit' TERM; sleep 1h & : > {ready}; wait"
    with fresh_cluster(system, idle=True):
        def preempt_one() -> float:
            system.preempt(victim, f"echo $EPOCHREALTIME > {started}",
                           lambda: wait_for("the victim", ready.exists))
            elapsed = float(started.read_text()) - float(noticed.read_text())
            for path in (ready, noticed, started):
                path.unlink()
            return elapsed

        return sample(effort.seconds, preempt_one)


def _memory_mib(pid: int, *kinds: str) -> float:
    lines = map(str.split, Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(line[1]) for line in lines if line[0].rstrip(":") in kinds) / 1024


def idle(system: Scheduler, effort: Effort) -> Figures:
    """The memory of a node's daemon once it has run jobs for a while, and has none left."""
    with fresh_cluster(system, idle=True):
        sample(effort.seconds, lambda: timed(lambda: system.launch("seq 100000")))
        daemon, *helpers = system.node_processes()
        resident = _memory_mib(daemon, "Rss")
        beside = sum(_memory_mib(pid, "Private_Clean", "Private_Dirty") for pid in helpers)
        return {"daemon_mib": resident, "all_mib": resident + beside}


def backlog(system: Scheduler, effort: Effort) -> Figures:
    """The leader's memory with many jobs waiting, and the whole command that lists them."""
    jobs = min(effort.queued, system.backlog_max)
    with fresh_cluster(system) as replicas:
        system.queue_up(jobs)
        leader, *_ = replicas.values()
        memory = {"resident_mib": _memory_mib(leader, "Rss"),
                  "anonymous_mib": _memory_mib(leader, "Anonymous")}
        if (lines := run(*system.list_command()).count("\n")) <= jobs:
            raise OSError(f"{jobs} jobs were listed in {lines} lines")
        listings = [_time_command(system.list_command()) for _ in range(LISTINGS)]
        return {"jobs": jobs, **memory, **percentiles(listings)}


def _first_write(system: System, target: str) -> float:
    """When a write was next accepted. Each is a new client, so no back-off counts as outage."""
    accepted: list[float] = []

    def probe() -> None:
        with contextlib.suppress(OSError):
            system.write(target, fresh_name(), PROBE_TIMEOUT_MS)
            accepted.append(time.monotonic())

    deadline = time.monotonic() + OUTAGE_MAX_S
    with ThreadPoolExecutor(128) as pool:
        while not accepted:
            if time.monotonic() > deadline:
                raise TimeoutError("no recovery")
            pool.submit(probe)
            time.sleep(system.probe_interval_s)
    return min(accepted)


def _failover(system: System, effort: Effort, fault: signal.Signals) -> Figures:
    outages, acknowledged, lost = [], 0, 0
    for _ in range(effort.trials):
        with fresh_cluster(system):
            system.await_standby()
            leader, survivor, *_ = replicas = system.replicas()
            names: set[str] = set()
            # At random, so that the fault falls anywhere between two heartbeats.
            deadline = time.monotonic() + random.uniform(0.1, 0.3) * effort.seconds
            while not names or time.monotonic() < deadline:
                names.add(name := fresh_name())
                system.write(leader, name)
            struck = time.monotonic()
            os.kill(replicas[leader], fault)
            outages.append((_first_write(system, survivor) - struck) * 1000)
            acknowledged += len(names)
            lost += len(names - system.stored(survivor))
    return {
        "median_ms": statistics.median(outages), "worst_ms": max(outages),
        "acknowledged": acknowledged, "lost": lost,
    }


def kill(system: System, effort: Effort) -> Figures:
    return _failover(system, effort, signal.SIGKILL)


def freeze(system: System, effort: Effort) -> Figures:
    return _failover(system, effort, signal.SIGSTOP)


# Each with the kind of system that it can be made of.
MEASUREMENTS: dict[str, tuple[Callable[[Any, Effort], Figures], type]] = {
    measure.__name__: (measure, measure.__annotations__["system"])
    for measure in (latency, throughput, command, start, batch_start, complete,
                    complete_by_command, handover, idle, kill, freeze, backlog)
}
