"""What the machine itself takes to wake a reader: two loopback hops around one synced write."""

import os
import socket
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from load import BODY_BYTES

WAKES = 500


def relay(listener: socket.socket, scratch: Path) -> None:
    sender, reader = (listener.accept()[0] for _ in range(2))
    with tempfile.TemporaryFile(dir=scratch, buffering=0) as log:
        os.posix_fallocate(log.fileno(), 0, BODY_BYTES * WAKES)
        while body := sender.recv(BODY_BYTES):
            log.write(body)
            os.fdatasync(log.fileno())
            reader.sendall(body)


def wake_ms(scratch: Path, rest_s: float) -> float:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = get_context("fork").Process(target=relay, args=(listener, scratch), daemon=True)
        server.start()
        sender, reader = (socket.create_connection(listener.getsockname()) for _ in range(2))
    times_s = []
    with sender, reader:
        for _ in range(WAKES):
            time.sleep(rest_s)
            began = time.perf_counter()
            sender.sendall(os.urandom(BODY_BYTES))
            reader.recv(BODY_BYTES)
            times_s.append(time.perf_counter() - began)
    server.join()
    return 1000 * median(times_s)
