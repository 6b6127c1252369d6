"""Stands in for kube-proxy: hands each connection to a Service to one of its ready endpoints."""

import random
import select
import socket
import socketserver
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from control_plane import Api
from programs import POLL_S, Task


def ready_endpoints(api: Api, namespace: str, service: str) -> list[tuple[str, int]]:
    path = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
    return [
        (endpoint["addresses"][0], part["ports"][0]["port"])
        for part in api.items(f"{path}?labelSelector=kubernetes.io/service-name={service}")
        for endpoint in part["endpoints"] or []
        if endpoint["conditions"]["ready"]
    ]


@contextmanager
def proxy(api: Api, namespace: str, service: str, address: tuple[str, int]) -> Iterator[None]:
    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            if endpoints := ready_endpoints(api, namespace, service):
                with (
                    suppress(OSError),
                    socket.create_connection(random.choice(endpoints), 5) as pod,
                ):
                    _copy(self.request, pod)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = allow_reuse_address = True

    with Server(address, Relay) as server:
        Task(lambda: server.serve_forever(POLL_S))
        try:
            yield
        finally:
            server.shutdown()


def _copy(one: socket.socket, other: socket.socket) -> None:
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            (other if source is one else one).sendall(data)
