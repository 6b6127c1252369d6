"""The commands that talk to a node and end by themselves, timed as whole processes."""

import re
import subprocess
import time
from collections.abc import Callable

from agent import WORDS, prose
from load import PATIENCE_S
from system import BenchError
from wide_calls import PROJECT_FILE
from wide_node import SKILL, Node, document
from wide_ways import PROJECT, Reply

# `token reset-admin`, and `cluster` but for its `status`, would end or change the node's service.
LEFT_OUT = {
    **dict.fromkeys(("serve", "start", "stop", "demo", "restore"), "they start or stop a node"),
    **dict.fromkeys(("mcp", "prompt", "completions", "help"), "they set up or print locally"),
    **dict.fromkeys(("stdio", "bridge", "dashboard", "bench"), "they run on"),
}


def written(node: Node, path: str, text: str) -> str:
    file = node.folder / "tree" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return path


def make_tree(node: Node) -> None:
    staged = written(node, "staged.txt", prose())
    for arguments in (["init"], ["add", staged]):
        run(node, "git", *arguments)


def changed_skills(node: Node) -> str:
    written(node, "team/skills/pushed.md", document())
    return "team"


# What each repeat adds to the command, after its untimed set-up.
COMMANDS: dict[str, Callable[[Node], object] | None] = {
    "doctor": None,
    "login": None,
    "open --print": None,
    "tail --no-follow": None,
    "search": lambda _: WORDS[0],
    "recall": lambda _: prose(6),
    "download -o -": lambda node: node.file_id,
    "tasks": None,
    "guard": None,
    "peers": None,
    "rooms": None,
    "project list": None,
    "project export": None,
    "member list": None,
    "account list": None,
    "token list": None,
    "catalog list": None,
    "catalog pull": None,
    "catalog status": None,
    "cluster status": None,
    "call whoami": None,
    "backup": lambda node: node.folder / "backup",
    "send": lambda _: prose(),
    "release": lambda node: node.as_admin("reserve_paths", paths=["a"])["reservations"][0]["path"],
    "catalog push": changed_skills,
    f"catalog override --name {SKILL}": lambda node: written(node, "edited.md", document()),
    "catalog seed": lambda node: written(node, "PROJECT.md", PROJECT_FILE),
    "project create": Node.fresh,
    "project transfer admin": None,
    "project retention 30d": None,
    "member add": Node.account,
    "member remove": lambda node: node.account(PROJECT),
    "token create --account user-0": None,
    "token revoke": lambda node: node.as_admin("token_create", account="user-0")["id"],
    "account disable": lambda node: node.account(PROJECT),
    "account enable": Node.disabled_account,
    "project delete --yes": Node.project,
    "redact": lambda node: node.as_admin("send", body=prose())["seq"],
}


def run(node: Node, *command: str) -> Reply:
    began = time.perf_counter()
    ended = subprocess.run(
        command,
        env=node.variables,
        cwd=node.folder / "tree",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=PATIENCE_S,
    )
    if ended.returncode:
        raise BenchError(f"{command} failed: {(ended.stdout + ended.stderr)[-500:]!r}")
    return Reply(1000 * (time.perf_counter() - began), ended.stdout)


def timed(command: str, node: Node) -> Reply:
    last = COMMANDS[command]
    return run(node, str(node.program), *command.split(), *([str(last(node))] if last else []))


def offered(node: Node) -> set[str]:
    listing = run(node, str(node.program), "--help").content.decode().partition("Options:")[0]
    return set(re.findall(r"^  (\w+)  ", listing, re.MULTILINE))
