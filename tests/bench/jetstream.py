"""NATS JetStream, through its own protocol: one stream in files, with a replica on every node."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

import nats
import nats.errors
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, StorageType

from load import PATIENCE_S, Wire
from system import System

STREAM = "bench"


class PublishWire(Wire):
    def __init__(self, port: int) -> None:
        super().__init__(port)
        self._inbox = f"_INBOX.{secrets.token_hex(8)}".encode()
        self.socket.sendall(b'CONNECT {"verbose":false}\r\nSUB %b 1\r\nPING\r\n' % self._inbox)
        with self.socket.makefile("rb") as lines:
            next(line for line in lines if line == b"PONG\r\n")

    def request(self, body: bytes) -> bytes:
        return b"PUB %b %b %d\r\n%b\r\n" % (STREAM.encode(), self._inbox, len(body), body)

    def is_whole(self, reply: bytes) -> bool:
        return b"}\r\n" in reply

    def acknowledges(self, reply: bytes) -> bool:
        return b'"seq":' in reply and b'"error":' not in reply


class JetStream(System):
    name = "NATS JetStream"
    synced = "no"

    def command(self, node: int) -> tuple[Sequence[str], Mapping[str, str]]:
        routes = [f"nats://127.0.0.1:{port}" for port in self.peer_ports]
        arguments = ["--jetstream", f"--store_dir={node}", f"--server_name=n{node}"]
        arguments += ["--addr=127.0.0.1", f"--port={self.ports[node]}", "--cluster_name=bench"]
        return [*arguments, f"--cluster={routes[node]}", f"--routes={','.join(routes)}"], {}

    def prepare(self) -> bool:
        async def add_stream() -> None:
            async with self._client() as client:
                await client.add_stream(
                    name=STREAM, storage=StorageType.FILE, num_replicas=self.nodes
                )

        for port in self.ports:
            PublishWire(port).socket.close()
        try:
            asyncio.run(add_stream())
        except nats.errors.Error:
            return False
        return True

    def wire(self, node: int, client: int) -> Wire:
        return PublishWire(self.ports[node])

    def stored(self) -> list[bytes]:
        async def read() -> list[bytes]:
            bodies: list[bytes] = []
            async with self._client() as client:
                count = (await client.stream_info(STREAM)).state.messages
                config = ConsumerConfig(ack_policy=AckPolicy.ALL, max_ack_pending=-1)
                reader = await client.pull_subscribe(STREAM, "audit", config=config)
                while len(bodies) < count:
                    batch = await reader.fetch(min(count - len(bodies), 5000), PATIENCE_S)
                    bodies += (message.data for message in batch)
                    await batch[-1].ack()
            return bodies

        return asyncio.run(read())

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[JetStreamContext]:
        connection = await nats.connect(f"nats://127.0.0.1:{self.ports[0]}")
        try:
            yield connection.jetstream()
        finally:
            await connection.close()
