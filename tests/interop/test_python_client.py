"""The official Python client. It checks each result against its tool's output schema."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from conftest import BINARY, TOKEN

PATIENCE_S = 60


@asynccontextmanager
async def connect(url, transport, mode, home):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    env = {"HOME": str(home), "HUBBUB_URL": url, "HUBBUB_TOKEN": TOKEN}
    async with httpx2.AsyncClient(headers=headers, timeout=PATIENCE_S, trust_env=False) as http:
        if transport == "http":
            server = streamable_http_client(f"{url}/mcp", http_client=http)
        else:
            server = StdioServerParameters(command=BINARY, args=["stdio"], env=env, cwd=home)
        async with Client(server, mode=mode, read_timeout_seconds=PATIENCE_S) as client:
            yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def converse(asker, helper):
    assert "send" in [tool.name for tool in (await asker.list_tools()).tools]
    a = (await call(asker, "join", agent="asker"))["agent"]
    h = (await call(helper, "join"))["agent"]
    body = '验证 "quoted"\n😀'
    page, sent = await asyncio.gather(
        call(helper, "pull_messages", agent=h, wait_ms=50_000),
        call(asker, "send", agent=a, body=body),
    )
    assert page["messages"] == [{**sent, "body": body}]
    rest = await call(helper, "pull_messages", agent=h, cursor=page["next_cursor"])
    assert rest["messages"] == []
    assert (await call(asker, "whoami", agent=a))["here"]["render"] == a

    file = await call(asker, "file_upload", agent=a, name="a.png", base64="iVBORw0K")
    task = await call(asker, "send", agent=a, body="look", act="ask", files=[file["id"]])
    assert (await call(helper, "task_feed", agent=h))["tasks"][0]["task_id"] == task["task_id"]
    assert (await call(helper, "search_messages", agent=h, query="look"))["messages"]
    assert (await call(helper, "reserve_paths", agent=h, paths=["src"]))["reservations"]
    picture = (await helper.call_tool("file_read", {"agent": h, "id": file["id"]})).content[1]
    assert (picture.type, picture.data) == ("image", "iVBORw0K")

    refused = await asker.call_tool("send", {"agent": a, "body": body, "room": "none"})
    assert (refused.is_error, refused.structured_content) == (True, None)
    assert json.loads(refused.content[0].text)["error"]["code"] == "not_found"


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_two_agents_talk(start_node, tmp_path, transport, mode, version):
    url = start_node()

    async def run():
        async with (
            connect(url, transport, mode, tmp_path) as asker,
            connect(url, transport, mode, tmp_path) as helper,
        ):
            assert asker.protocol_version == version
            await converse(asker, helper)

    asyncio.run(run())
