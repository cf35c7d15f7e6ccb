"""Faults of the network. Clients still reach every replica, unless the fault says otherwise."""

from itertools import product

from jepsen.faults.injection import Injection, NotInjected
from jepsen.network import CLIENTS, both_ways


def _drop(injection: Injection, ways: list[tuple[str, str]], percent: int = 100) -> None:
    with injection.cluster.network.dropping(ways, percent):
        injection.hold()


def _split(injection: Injection) -> tuple[list[str], list[str]]:
    replicas, count = injection.replicas(), injection.minority()
    return replicas[:count], replicas[count:]


def partition(injection: Injection) -> None:
    few, many = _split(injection)
    nodes, count = injection.nodes(), injection.dice.randint(0, 1)
    injection.begin(few + nodes[:count], "cut off from the rest")
    _drop(injection, both_ways(few + nodes[:count], many + nodes[count:]))


def isolate_leader(injection: Injection) -> None:
    leader = injection.cluster.leader()
    if not leader:
        raise NotInjected
    injection.begin([leader])
    _drop(injection, both_ways([leader], set(injection.cluster.replicas) - {leader}))


def bridge(injection: Injection) -> None:
    *sides, middle = injection.replicas()
    left, right = sides[:len(sides) // 2], sides[len(sides) // 2:]
    injection.begin(left, f"only {middle} reaches both these and {' '.join(right)}")
    _drop(injection, both_ways(left, right))


def one_way(injection: Injection) -> None:
    few, many = _split(injection)
    is_deaf = injection.dice.random() < 0.5
    injection.begin(few, "cannot receive" if is_deaf else "cannot send")
    _drop(injection, list(product(many, few) if is_deaf else product(few, many)))


def cut_executors(injection: Injection) -> None:
    nodes = injection.nodes()[:injection.dice.choice([1, 1, len(injection.cluster.nodes)])]
    injection.begin(nodes)
    _drop(injection, both_ways(nodes, injection.cluster.replicas))


def lose_replies(injection: Injection) -> None:
    few, _ = _split(injection)
    injection.begin(few, "nothing from these reaches a client or an executor")
    _drop(injection, list(product(few, [CLIENTS, *injection.cluster.nodes])))


def packet_loss(injection: Injection) -> None:
    replicas, percent = injection.replicas(), injection.dice.choice([5, 20, 50])
    lossy = replicas[:injection.dice.choice([1, injection.minority(), len(replicas)])]
    injection.begin(lossy, f"{percent}%")
    ways = {*both_ways(lossy, injection.cluster.daemons), *product(lossy, [CLIENTS])}
    _drop(injection, sorted(ways), percent)
