"""Runs the binary as the image would: process 1, not root, on a read-only root with no shell."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import network
from programs import BINARY, PATIENCE_S

BASE_IMAGE = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ssl/certs/ca-certificates.crt"]
BASE_ENVIRONMENT = {"PATH": "/usr/local/bin", "HOME": "/home/nonroot"}
# Runs its arguments in the container of process $1, with that process's environment.
ENTER = """pid=$1; shift; mapfile -d '' variables < "/proc/$pid/environ"; nsenter=$(type -P nsenter)
unset $(compgen -e); export "${variables[@]}"; exec "$nsenter" -t "$pid" -m -n -p -u -r -w "$@"
"""


@dataclass
class Mount:
    source: Path
    target: str
    is_read_only: bool = True


class Container:
    def __init__(
        self,
        *,
        hostname: str,
        address: str,
        user: int,
        command: Sequence[str],
        environment: Mapping[str, str],
        mounts: Sequence[Mount],
        log: Path,
    ) -> None:
        self.address, self.log = address, log
        options = ["--unshare-all", "--as-pid-1", "--hostname", hostname, "--cap-drop", "ALL"]
        options += ["--uid", str(user), "--gid", str(user), "--proc", "/proc", "--dev", "/dev"]
        for path in BASE_IMAGE:
            options += ["--ro-bind-try", path, path]
        for mount in [Mount(BINARY, "/usr/local/bin/hubbub"), *mounts]:
            kind = "--ro-bind" if mount.is_read_only else "--bind"
            options += [kind, str(mount.source), mount.target]
        (facts, facts_end), (gate_end, gate) = os.pipe(), os.pipe()
        options += ["--remount-ro", "/", "--info-fd", str(facts_end), "--block-fd", str(gate_end)]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["bwrap", *options, *command],
                executable=shutil.which("bwrap"),
                env={**BASE_ENVIRONMENT, **environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[facts_end, gate_end],
            )
        os.close(facts_end)
        os.close(gate_end)
        # The command starts when the gate closes, by which time it has its network.
        with open(facts) as reader, open(gate, "w"):
            self.pid: int = json.load(reader)["child-pid"]
            network.connect(self.pid, address)

    def entrance(self) -> list[str]:
        """What to put before a command to run it in here."""
        return ["bash", "-c", ENTER, "enter", str(self.pid)]

    def stop(self, how: signal.Signals, within_s: float = PATIENCE_S) -> int:
        """Gives the exit code."""
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, how)
        return self.process.wait(within_s)
