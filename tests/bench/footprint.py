"""What a node takes of memory and of disk. It reads /proc, so it needs Linux."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

PARTS = ("wal", "state", "snapshots", "search")
BLOCK_BYTES = 512


def resident_mib(pid: int) -> tuple[float, float]:
    """All of it, and the anonymous part, which the kernel cannot drop and read again."""
    kib = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
    return int(kib["VmRSS"]) / 1024, int(kib["RssAnon"]) / 1024


def allocated_bytes(data: Path) -> Counter[str]:
    used = Counter(dict.fromkeys(PARTS, 0))
    for path in data.rglob("*"):
        part = next((name for name in path.relative_to(data).parts if name in PARTS), "the rest")
        # The node is running, and may have removed the file since it was listed.
        with suppress(FileNotFoundError):
            used[part] += BLOCK_BYTES * path.stat().st_blocks
    return used
