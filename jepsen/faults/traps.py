"""Kills at a chosen step of a checkpoint or a catch-up.

If that moment does not come, the replica is killed anyway and the fault is counted as a plain kill.
"""

import contextlib

from jepsen.cluster import Cluster
from jepsen.daemon import Daemon
from jepsen.disk import TRAP_CHECKPOINT, TRAP_COPY, TRAP_NONE
from jepsen.faults.injection import Injection, NotInjected
from jepsen.system import wait_for

PATIENCE = 1.5
FAR_BEHIND = 80  # Entries: more than cluster.py has a replica keep.


def _await_trap(injection: Injection, trapped: Daemon, victim: Daemon) -> bool:
    """Whether it sprang. Either way it is disarmed, and the victim is started afresh."""
    control = injection.cluster.disks[trapped.name].control
    has_sprung = wait_for(lambda: control.trap == TRAP_NONE, PATIENCE)
    control.trap = TRAP_NONE
    # It may have sprung just now, so the victim goes in any case.
    victim.kill()
    victim.start()
    return has_sprung


def kill_in_checkpoint(injection: Injection) -> None:
    [daemon] = injection.claim(injection.replicas())
    control = injection.cluster.disks[daemon.name].control
    control.victim, control.trap_steps = 0, injection.dice.randrange(8)
    fault = injection.begin([daemon], f"at step {control.trap_steps}")
    control.trap = TRAP_CHECKPOINT
    if not _await_trap(injection, daemon, daemon):
        fault.kind, fault.detail = "kill", "no checkpoint came"


def _applied_index(cluster: Cluster) -> int:
    leader = cluster.leader()
    view = cluster.ask(leader, "cluster status") if leader else None
    return max(replica["applied_index"] or 0 for replica in view["replicas"]) if view else 0


def kill_in_catch_up(injection: Injection) -> None:
    """Keeps a replica down until it needs a copy, then kills it or the sender during that."""
    cluster = injection.cluster
    [receiver] = injection.claim(injection.replicas(leader_first=1)[::-1])
    fault = injection.begin([receiver])
    index = _applied_index(cluster)
    receiver.kill()
    wait_for(lambda: index and _applied_index(cluster) > index + FAR_BEHIND, PATIENCE, pause=0.1)

    victim, leader = receiver, cluster.leader()
    if leader and injection.dice.random() < 0.4:
        with contextlib.suppress(NotInjected):
            [victim] = injection.claim([leader])
            fault.hosts.append(leader)
            fault.impaired.append(leader)
    control = cluster.disks[receiver.name].control
    control.victim, control.trap_steps = victim.pid or 0, injection.dice.randrange(10)
    fault.detail = f"{victim.name}, at step {control.trap_steps} of the copy to {receiver.name}"
    control.trap = TRAP_COPY
    receiver.start()
    if not _await_trap(injection, receiver, victim):
        fault.kind, fault.detail = "kill", "no copy came"
