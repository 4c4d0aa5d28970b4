"""Several hosts on one machine: network namespaces on a bridge, with links of a chosen speed.

Needs root, and iproute2.
"""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from commands import run

SUBNET = "10.77.0"
# In the place of ssh. Each host has a name and temporary files of its own.
AGENT = """#!/bin/sh
host=$1
shift
export TMPDIR={folder}/"$host"
mkdir -p "$TMPDIR"
exec ip netns exec {prefix}"${{host##*.}}" unshare --uts sh -c "hostname host${{host##*.}}; $*"
"""


@dataclass(frozen=True)
class Hosts:
    """The namespace numbered 0 has the bridge and the launcher."""

    prefix: str
    count: int
    agent: Path

    @property
    def numbers(self) -> range:
        return range(1, self.count + 1)

    def set_speed(self, megabits: int) -> None:
        """Of each host's link, in both directions. A burst is what a millisecond carries."""
        bucket = ("tbf", "rate", f"{megabits}mbit", "burst", 125 * megabits, "latency", "200ms")
        for number in self.numbers:
            for space, link in [(number, "eth0"), (0, f"port{number}")]:
                place = ("-n", f"{self.prefix}{space}", "qdisc", "replace", "dev", link, "root")
                run("tc", *place, *bucket)

    def bytes_sent(self) -> int:
        links = (
            run("ip", "-n", f"{self.prefix}{number}", "-s", "-j", "link", "show", "eth0").stdout
            for number in self.numbers
        )
        return sum(json.loads(link)[0]["stats64"]["tx"]["bytes"] for link in links)

    def launch(self, *words: object) -> None:
        """Runs one rank on each host. They share the cores, so none may spin."""
        settings = {
            "plm_rsh_agent": self.agent,
            "plm_rsh_no_tree_spawn": 1,
            "pml": "ob1",
            "btl": "tcp,self",
            "btl_tcp_if_include": f"{SUBNET}.0/24",
            "oob_tcp_if_include": f"{SUBNET}.0/24",
            "mpi_yield_when_idle": 1,
            "rtc": "^hwloc",
        }
        run(
            *("ip", "netns", "exec", f"{self.prefix}0", "mpirun", "--allow-run-as-root"),
            *(word for name, value in settings.items() for word in ("--mca", name, value)),
            *("--bind-to", "none", "--host", ",".join(f"{SUBNET}.{n}" for n in self.numbers)),
            *words,
        )


def connect(prefix: str, number: int) -> None:
    switch, host, port = (
        ("ip", "-n", f"{prefix}0"),
        ("ip", "-n", f"{prefix}{number}"),
        f"port{number}",
    )
    run(*switch, "link", "add", port, "type", "veth", "peer", "eth0", "netns", f"{prefix}{number}")
    run(*switch, "link", "set", port, "master", "bridge0", "up")
    run(*host, "address", "add", f"{SUBNET}.{number}/24", "dev", "eth0")
    run(*host, "link", "set", "eth0", "up")


@contextmanager
def make_hosts(count: int, folder: Path) -> Iterator[Hosts]:
    """`folder` must have a short path without blanks, since the launcher keeps sockets there."""
    hosts = Hosts(f"halograph-{os.getpid()}-", count, folder / "agent")
    hosts.agent.write_text(AGENT.format(folder=shlex.quote(str(folder)), prefix=hosts.prefix))
    hosts.agent.chmod(0o700)
    with ExitStack() as made:
        for number in range(count + 1):
            run("ip", "netns", "add", f"{hosts.prefix}{number}")
            made.callback(run, "ip", "netns", "delete", f"{hosts.prefix}{number}")
            run("ip", "-n", f"{hosts.prefix}{number}", "link", "set", "lo", "up")
        switch = ("ip", "-n", f"{hosts.prefix}0")
        run(*switch, "link", "add", "bridge0", "up", "type", "bridge")
        run(*switch, "address", "add", f"{SUBNET}.254/24", "dev", "bridge0")
        for number in hosts.numbers:
            connect(hosts.prefix, number)
        yield hosts
