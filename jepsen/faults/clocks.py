"""Wrong wall clocks. They excuse no outage, so they impair no replica."""

from jepsen.daemon import Daemon
from jepsen.faults.injection import Injection

YEAR = 365 * 86400
# When a majority's clocks agree the cluster believes them, and a day on it forgets request ids.
AGREED_JUMP_MAX = 600


def _hold_and_correct(injection: Injection, daemons: list[Daemon]) -> None:
    injection.hold()
    for daemon in daemons:
        daemon.set_clock(0)


def jump(injection: Injection) -> None:
    dice, replicas = injection.dice, injection.replicas()
    if dice.random() < 0.25:
        hosts, offset = replicas, dice.uniform(-AGREED_JUMP_MAX, AGREED_JUMP_MAX)
    else:
        hosts = [replicas[0], injection.nodes()[0]]
        offset = dice.choice([-1, 1]) * YEAR ** dice.random()
    daemons = injection.claim(hosts, len(hosts), "clock")
    injection.begin(daemons, f"{offset:+.1f} s", impaired=[])
    for daemon in daemons:
        daemon.set_clock(offset)
    _hold_and_correct(injection, daemons)


def drift(injection: Injection) -> None:
    daemons = (injection.claim(injection.replicas(), injection.minority(), "clock") +
               injection.claim(injection.nodes(), 1, "clock"))
    rate = injection.dice.choice([0.2, 0.9, 1.1, 5])
    injection.begin(daemons, f"at {rate} times the speed", impaired=[])
    for daemon in daemons:
        daemon.set_clock(0, rate)
    _hold_and_correct(injection, daemons)
