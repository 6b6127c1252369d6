"""A loopback TCP proxy that delays each direction: `delay.py SECONDS FROM_PORT:TO_PORT…`."""

import asyncio
import sys
import time
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from functools import partial


async def carry(source: StreamReader, sink: StreamWriter, delay_s: float) -> None:
    """Reads on while earlier bytes wait, so that the delay does not limit the rate."""
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def receive() -> None:
        with suppress(ConnectionError):
            while piece := await source.read(1 << 20):
                under_way.put_nowait((time.monotonic() + delay_s, piece))
        under_way.put_nowait((0, b""))

    async def deliver() -> None:
        with closing(sink), suppress(ConnectionError):
            while True:
                due, piece = await under_way.get()
                if not piece:
                    return
                await asyncio.sleep(due - time.monotonic())
                sink.write(piece)
                await sink.drain()

    await asyncio.gather(receive(), deliver())


async def relay(port: int, delay_s: float, asked: StreamReader, answer: StreamWriter) -> None:
    with closing(answer), suppress(ConnectionError):
        answered, ask = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(asked, ask, delay_s), carry(answered, answer, delay_s))


async def serve(delay_s: float, route: str) -> None:
    own, target = map(int, route.split(":"))
    server = await asyncio.start_server(partial(relay, target, delay_s), "127.0.0.1", own)
    await server.serve_forever()


async def main(delay_s: str, *routes: str) -> None:
    await asyncio.gather(*(serve(float(delay_s), route) for route in routes))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
