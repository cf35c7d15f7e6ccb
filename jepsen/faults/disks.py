"""Faults of a replica's disk. Most may end the replica, but only with a message that says why."""

import errno
import signal

from jepsen import damage
from jepsen.daemon import Daemon
from jepsen.faults.injection import Injection, await_write
from jepsen.history import Fault
from jepsen.network import both_ways
from jepsen.system import wait_for

CANNOT_WRITE = "cannot write the data in|its disk is full or failing"
DAMAGED = "the data in .* is damaged|cannot open the data in"
WRITE_AWAITED_SECONDS = 1.5


def _restart_if_ended(daemon: Daemon, fault: Fault) -> None:
    # The write that failed may be the last before the repair.
    wait_for(lambda: not daemon.pid, 0.1)
    fault.effect = "the replica stopped" if daemon.reap(CANNOT_WRITE) else "the replica ran on"
    daemon.start()


def full(injection: Injection) -> None:
    [daemon] = injection.claim(injection.replicas())
    fault = injection.begin([daemon])
    with injection.cluster.disks[daemon.name].full():
        injection.hold()
    _restart_if_ended(daemon, fault)


def failing(injection: Injection) -> None:
    [daemon] = injection.claim(injection.replicas())
    control = injection.cluster.disks[daemon.name].control
    call = injection.dice.choice(["write", "sync"])
    number = injection.dice.choice([errno.EIO, errno.ENOSPC])
    fault = injection.begin([daemon], f"each {call} fails with {errno.errorcode[number]}")
    setattr(control, f"{call}_errno", number)
    injection.hold()
    setattr(control, f"{call}_errno", 0)
    _restart_if_ended(daemon, fault)


def _delay_syncs(injection: Injection, count: int, delay_ms: int, detail: str) -> None:
    daemons = injection.claim(injection.replicas(), count)
    injection.begin(daemons, detail)
    for daemon in daemons:
        injection.cluster.disks[daemon.name].control.sync_delay_ms = delay_ms
    injection.hold()
    for daemon in daemons:
        injection.cluster.disks[daemon.name].control.sync_delay_ms = 0


def slow(injection: Injection) -> None:
    delay_ms = injection.dice.choice([20, 100, 400])
    _delay_syncs(injection, injection.minority(), delay_ms, f"{delay_ms} ms for each sync")


def hung(injection: Injection) -> None:
    _delay_syncs(injection, 1, 3_600_000, "no sync returns")


def _cut_power(injection: Injection, count: int) -> None:
    daemons = injection.claim(injection.replicas(), count)
    disks = [injection.cluster.disks[daemon.name] for daemon in daemons]
    if count == len(injection.cluster.replicas):
        # Or one cut would follow another with nothing to lose.
        await_write(injection.cluster.history, WRITE_AWAITED_SECONDS)
    injection.begin(daemons)
    for daemon in daemons:
        daemon.signal(signal.SIGKILL)
    for disk in disks:
        disk.cut_power()
    for daemon, disk in zip(daemons, disks):
        daemon.kill()
        disk.restore_power()
    injection.hold()
    for daemon in daemons:
        daemon.start()


def power_loss(injection: Injection) -> None:
    _cut_power(injection, injection.minority())


def power_loss_all(injection: Injection) -> None:
    _cut_power(injection, len(injection.cluster.replicas))


def damaged_file(injection: Injection) -> None:
    """A replica must refuse a damaged file, unless all of its data is still there.

    It is first started where no other can hear it, so it promises nothing, and the undamaged copy
    of its file can safely be put back. If the damage was harmless it rejoins with it.
    """
    cluster = injection.cluster
    [daemon] = injection.claim(injection.replicas())
    fault = injection.begin([daemon])
    daemon.kill()
    path = cluster.data_file(daemon.name)
    if injection.dice.random() < 0.3:
        path = path.with_name("log")
    intact = path.read_bytes()
    damaged, how = damage.inflict(intact, injection.dice)
    fault.detail = f"{path.name}: {how}"
    damage.put(path, damaged)
    with cluster.network.dropping(both_ways([daemon.name], cluster.replicas)):
        daemon.start()
        was_refused = daemon.kill(DAMAGED)
    fault.effect = "refused, and put back" if was_refused else "harmless"
    if was_refused:
        damage.put(path, intact)
    elif damage.has_changed(path.name, intact, damaged, daemon.directory):
        daemon.report(f"did not refuse a file whose data had changed: {fault.detail}")
        damage.put(path, intact)
    daemon.start()
