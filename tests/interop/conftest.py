"""Starts real nodes for the tests."""

import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

BINARY = os.environ.get("HUBBUB_BIN", str(Path(__file__).parents[2] / "target/debug/hubbub"))
TOKEN = "the-admin-token-of-a-test"


@pytest.fixture
def start_node(tmp_path):
    """Takes options and variables of `serve`, and gives the URL of a node that is ready."""
    with ExitStack() as stack:

        def start(*options, **variables):
            node = subprocess.Popen(
                [BINARY, "serve", "--listen", "127.0.0.1:0", "--log=error", *options],
                env={
                    "HOME": str(tmp_path),
                    "HUBBUB_ADMIN_TOKEN": TOKEN,
                    "HUBBUB_EMBEDDING_MODEL": "none",
                    **variables,
                },
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.callback(stack.enter_context(node).kill)
            return next(
                ready[1] for line in node.stderr if (ready := re.search(r"ready at (\S+)", line))
            )

        yield start
