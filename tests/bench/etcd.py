"""etcd with its defaults, through its HTTP/JSON API. Each write puts a new key."""

import itertools
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence

import web
from load import Wire
from system import System

KEYS = itertools.count()


class PutWire(web.HttpWire):
    def request(self, body: bytes) -> bytes:
        key = b64encode(b"%012d" % next(KEYS))
        return self.post(b'{"key":"%b","value":"%b"}' % (key, b64encode(body)))


class Etcd(System):
    name = "etcd"
    synced = "yes"

    def command(self, node: int) -> tuple[Sequence[str], Mapping[str, str]]:
        clients = f"http://127.0.0.1:{self.ports[node]}"
        peers = [f"http://127.0.0.1:{port}" for port in self.peer_ports]
        members = ",".join(f"n{index}={peer}" for index, peer in enumerate(peers))
        arguments = [f"--name=n{node}", f"--data-dir={node}", f"--initial-cluster={members}"]
        arguments += [f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"]
        arguments += [f"--listen-peer-urls={peers[node]}"]
        return [*arguments, f"--initial-advertise-peer-urls={peers[node]}"], {}

    def prepare(self) -> bool:
        return all(web.call(port, "/health")["health"] == "true" for port in self.ports)

    def wire(self, node: int, client: int) -> Wire:
        return PutWire(self.ports[node], "/v3/kv/put", {})

    def stored(self) -> list[bytes]:
        bodies: list[bytes] = []
        start = b"0"
        while True:
            # A range that ends at a zero byte has no end.
            query = {"key": b64encode(start).decode(), "range_end": "AA==", "limit": 5000}
            pairs = web.call(self.ports[0], "/v3/kv/range", query).get("kvs")
            if not pairs:
                return bodies
            bodies += (b64decode(pair["value"]) for pair in pairs)
            start = b64decode(pairs[-1]["key"]) + b"\0"
