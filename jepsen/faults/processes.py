"""SIGKILL and SIGSTOP."""

import signal

from jepsen.daemon import Daemon
from jepsen.faults.injection import Injection


def _kill(injection: Injection, daemons: list[Daemon]) -> None:
    injection.begin(daemons)
    for daemon in daemons:
        daemon.signal(signal.SIGKILL)
    for daemon in daemons:
        daemon.kill()
    injection.hold()
    for daemon in daemons:
        daemon.start()


def _pause(injection: Injection, daemons: list[Daemon]) -> None:
    injection.begin(daemons)
    for daemon in daemons:
        daemon.signal(signal.SIGSTOP)
    injection.hold()
    for daemon in daemons:
        daemon.signal(signal.SIGCONT)


def _everything(injection: Injection) -> list[Daemon]:
    hosts = injection.replicas(leader_first=0) + injection.nodes()
    return injection.claim(hosts, len(hosts))


def kill(injection: Injection) -> None:
    _kill(injection, injection.claim(injection.replicas(), injection.minority()))


def kill_executor(injection: Injection) -> None:
    _kill(injection, injection.claim(injection.nodes()))


def kill_all(injection: Injection) -> None:
    _kill(injection, _everything(injection))


def pause(injection: Injection) -> None:
    _pause(injection, injection.claim(injection.replicas(), injection.minority()))


def pause_executor(injection: Injection) -> None:
    _pause(injection, injection.claim(injection.nodes()))


def pause_all(injection: Injection) -> None:
    _pause(injection, _everything(injection))
