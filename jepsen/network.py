"""A network namespace for each host. All are routed through the suite's own, where clients run."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from jepsen.isolation import CLONE_NEWNET
from jepsen.system import call, run

CLIENTS = "clients"  # As the receiver in a rule.


def _current_namespace() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


class Network:
    def __init__(self, hosts: list[str]) -> None:
        self._hub = _current_namespace()
        self._namespaces: dict[str, int] = {}
        self._tables = itertools.count()
        self.addresses: dict[str, str] = {}
        run("ip", "link", "set", "lo", "up")
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        for number, host in enumerate(hosts, start=1):
            self._add(host, f"10.77.{number}")

    def _add(self, host: str, subnet: str) -> None:
        call("unshare", CLONE_NEWNET)
        self._namespaces[host] = _current_namespace()
        call("setns", self._hub, CLONE_NEWNET)
        self.addresses[host] = f"{subnet}.2"
        namespace = f"/proc/{os.getpid()}/fd/{self._namespaces[host]}"
        run("ip", "-batch", "-", stdin=(
            f"link add {host} type veth peer name eth0 netns {namespace}\n"
            f"address add {subnet}.1/24 dev {host}\nlink set {host} up\n"))
        with self.inside(host):
            run("ip", "-batch", "-", stdin=(
                f"link set lo up\naddress add {subnet}.2/24 dev eth0\nlink set eth0 up\n"
                f"route add 10.77.0.0/16 via {subnet}.1\n"))

    @contextlib.contextmanager
    def inside(self, host: str) -> Iterator[None]:
        """What this thread starts meanwhile runs on that host."""
        call("setns", self._namespaces[host], CLONE_NEWNET)
        try:
            yield
        finally:
            call("setns", self._hub, CLONE_NEWNET)

    def hosts_by_inode(self) -> dict[int, str]:
        return {os.fstat(namespace).st_ino: host for host, namespace in self._namespaces.items()}

    @contextlib.contextmanager
    def dropping(self, ways: Iterable[tuple[str, str]], percent: int = 100) -> Iterator[None]:
        """Silently drop packets from the first host of each pair to the second."""
        table = f"fault{next(self._tables)}"
        action = "drop" if percent == 100 else f"numgen random mod 100 < {percent} drop"
        rules = {"input": "", "forward": ""}
        for sender, receiver in ways:
            if receiver == CLIENTS:
                rules["input"] += f"iif {sender} {action}\n"
            else:
                rules["forward"] += f"iif {sender} oif {receiver} {action}\n"
        chains = "".join(f"chain {hook} {{ type filter hook {hook} priority 0\n{text}}}\n"
                         for hook, text in rules.items())
        run("nft", "-f", "-", stdin=f"table ip {table} {{\n{chains}}}\n")
        try:
            yield
        finally:
            run("nft", "delete", "table", "ip", table)


def both_ways(these: Iterable[str], those: Iterable[str]) -> list[tuple[str, str]]:
    return [way for pair in itertools.product(these, those) for way in (pair, (pair[1], pair[0]))]
