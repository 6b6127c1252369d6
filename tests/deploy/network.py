"""One bridge for all containers, inside the network namespace that the tests run in."""

import ipaddress
import itertools
import socket

from programs import run

GATEWAY = "10.244.0.1"
SERVICE_RANGE = "10.96.0.0/24"
_hosts = itertools.count(1)


def create() -> None:
    is_private = [name for _, name in socket.if_nameindex()] == ["lo"]
    assert is_private, "These tests change the network. Start them with tests/deploy/run."
    steps = f"""
        link add pods address 02:00:00:00:00:01 type bridge
        address add {GATEWAY}/16 dev pods
        link set pods up
        route add local {SERVICE_RANGE} dev lo
    """
    run("ip", "-batch", "-", stdin=steps)


def new_address() -> str:
    """One that nothing has had before."""
    return str(ipaddress.ip_address(GATEWAY) + next(_hosts))


def connect(pid: int, address: str) -> None:
    """Puts a process's own network namespace on the bridge."""
    outside = f"""
        link add veth{pid} type veth peer name eth0 netns {pid}
        link set veth{pid} master pods up
    """
    inside = f"""
        address add {address}/16 dev eth0
        link set eth0 up
        route add default via {GATEWAY}
    """
    run("ip", "-batch", "-", stdin=outside)
    run("nsenter", "--target", pid, "--net", "ip", "-batch", "-", stdin=inside)
