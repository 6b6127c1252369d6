"""The arguments of every operation. A function makes them anew, untimed, for each repeat."""

from collections.abc import Callable
from urllib.parse import urlsplit

from agent import WORDS, Arguments, prose
from shapes import LARGE_BODY_BYTES
from wide_node import SKILL, Node, document
from wide_ways import PROJECT

Recipe = Arguments | Callable[[Node], Arguments]

PROJECT_FILE = "Role: A benchmark\nRemote: git@git.example:team/bench.git\n"
LEFT_OUT = dict.fromkeys(
    ("cluster_drain", "cluster_resume", "cluster_remove"), "they move replicas between nodes"
)


def after(tool: str, set_up: Recipe, timed: Arguments) -> Recipe:
    def recipe(node: Node) -> Arguments:
        node.call(tool, **arguments_of(set_up, node))
        return timed

    return recipe


def arguments_of(recipe: Recipe, node: Node) -> Arguments:
    return recipe(node) if callable(recipe) else recipe


def one_row_waiting(node: Node) -> Arguments:
    cursor = node.drained_cursor()
    node.as_peer("send", body=prose(), room="room-0")
    return {"cursor": cursor}


def uploaded(node: Node) -> Arguments:
    content = prose().encode()
    upload = node.call("file_upload_begin", name="b.txt", size=len(content))
    route = urlsplit(upload["put_url"])
    node.link.ask("PUT", f"{route.path}?{route.query}", content)
    return {"id": upload["id"]}


def open_task(node: Node) -> str:
    return str(node.as_peer("send", body=prose(), act="ask")["task_id"])


def new_item(node: Node) -> Arguments:
    return {"name": node.fresh("skills/new"), "content": document(), "provenance": "bench"}


def new_override(_: Node) -> Arguments:
    return {"name": SKILL, "content": document()}


def own_paths(node: Node) -> Arguments:
    return {"paths": [f"docs/{node.way.agent}.md"]}


GLYPH = {"slot": "celebration", "value": "🎈"}

# A label is an operation's name, and after a comma what sets this case apart. Reads come first,
# because writes make the small node larger.
CALLS: dict[str, Recipe] = {
    "whoami": {},
    "list_peers": {},
    "list_peers, of a room": {"room": "room-0"},
    "list_rooms": {},
    "check_messages": {"last": 20},
    "check_messages, of a room": {"room": "room-0", "last": 5},
    "check_messages, one row": lambda node: {"seq": node.room_seq},
    "check_messages, 64 KiB": lambda node: {"seq": node.large_seq, "max_bytes": 1 << 20},
    "search_messages": {"query": WORDS[0]},
    "search_messages, a rarer word": {"query": WORDS[100]},
    "task_feed": {},
    "task_feed, mine": {"state": "mine"},
    "recall_project_memory": lambda _: {"query": prose(6)},
    "list_memory": {},
    "memory_timeline": {"from": "1d"},
    "memory_get": {"key": "key-0"},
    "memory_list": {},
    "memory_notes": {},
    "file_read": lambda node: {"id": node.file_id},
    "check_initialized": {},
    "system_list": {},
    "system_read": {"name": SKILL},
    "override_list": {},
    "check_paths": {"paths": [f"src/part-0/{n}.rs" for n in range(20)]},
    "attend": {"wait_ms": 0},
    "peek_mail": {},
    "read_ahead": {},
    "read_log": {},
    "read_log, by text": {"text": "no row has this"},
    "count_unseen": {},
    "read_traffic": {},
    "project_list": {},
    "member_list": {},
    "account_list": {},
    "token_list": {},
    "token_list, of an account": {"account": "user-0"},
    "cluster_status": {},
    "pull_messages, nothing new": lambda node: {"cursor": node.drained_cursor()},
    "pull_messages, one row": one_row_waiting,
    "join": {},
    "leave": after("join", {"rooms": ["room-1"]}, {"room": "room-1"}),
    "create_room": lambda node: {"room": node.fresh()},
    "send": lambda _: {"body": prose()},
    "send, direct": lambda _: {"body": prose(), "audience": ["peer-0"]},
    "send, a reply": lambda node: {"body": prose(), "reply_to": node.room_seq},
    "send, a claim": lambda node: {"body": "mine", "act": "ack", "task_id": open_task(node)},
    "send, 64 KiB": lambda _: {"body": prose(15_000)[:LARGE_BODY_BYTES]},
    "hello": {},
    "reserve_paths": own_paths,
    "release_paths": after("reserve_paths", own_paths, {}),
    "remember": lambda _: {"text": prose(30)},
    "forget": lambda node: {"id": node.call("remember", text=prose(30))["id"]},
    "memory_set": lambda _: {"key": "key-1", "value": prose(10)},
    "memory_note": lambda _: {"text": prose(30)},
    "file_upload": lambda _: {"name": "b.txt", "text": prose()},
    "file_upload_begin": {"name": "b.txt", "size": 1},
    "file_upload_commit": uploaded,
    "persona_declare": lambda _: {"name": "declared", "role": prose(3)},
    "installation_assert": {"host": "bench", "path": "/tree", "persona": "declared"},
    "template_set": lambda _: {"name": "template", "role": prose(3)},
    "project_seed": {"content": PROJECT_FILE},
    "system_publish": new_item,
    "system_retire": lambda node: {"name": node.call("system_publish", **new_item(node))["name"]},
    "override_declare": new_override,
    "override_retire": after("override_declare", new_override, {"name": SKILL}),
    "decoration_declare": lambda node: {**GLYPH, "slot": node.fresh("class:new")},
    "decoration_retire": after("decoration_declare", GLYPH, {"slot": GLYPH["slot"]}),
    "sign_in_link": {},
    "project_create": lambda node: {"slug": node.fresh()},
    "project_retention": {"keep": "30d"},
    "project_transfer": {"account": "admin"},
    "member_add": lambda node: {"account": node.account()},
    "member_remove": lambda node: {"account": node.account(PROJECT)},
    "token_create": {"account": "user-0"},
    "token_revoke": lambda node: {"id": node.as_admin("token_create", account="user-0")["id"]},
    "account_disable": lambda node: {"account": node.account(PROJECT)},
    "account_enable": lambda node: {"account": node.disabled_account()},
    "project_delete": lambda node: {"slug": node.project()},
    "redact": lambda node: {"seq": node.as_admin("send", body=prose())["seq"]},
}

PAGES = [
    f"/?project={PROJECT}",
    f"/log?project={PROJECT}",
    "/log",
    f"/api/messages?project={PROJECT}&last=20",
    "/api/skills",
    "/metrics",
]
