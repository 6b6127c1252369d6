"""Runs a command with only loopback, so no harness can call home, and ends all that it leaves."""

import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1

if sys.argv[1] != "--inside":
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    unshare += ["--map-root-user"] if os.geteuid() else []
    os.execvp(
        "unshare", [*unshare, sys.executable, __file__, "--inside", *sys.argv[1:]]
    )

with socket.socket() as handle:
    fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
os.execvp(sys.argv[2], sys.argv[2:])
