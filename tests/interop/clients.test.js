// The official TypeScript clients. They check each result against its tool's output schema.

import assert from "node:assert/strict";
import { test } from "node:test";

import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { binary, startNode, token } from "./hubbub.js";

const { url, home } = await startNode();

const sdk1 = { Client: Client1, Http: Http1, Stdio: Stdio1 };
const sdk2 = { Client: v2.Client, Http: v2.StreamableHTTPClientTransport, Stdio: Stdio2 };
const clients = [
  { name: "v1", ...sdk1 },
  { name: "v2-legacy", ...sdk2, mode: "legacy", version: "2025-11-25" },
  { name: "v2-auto", ...sdk2, mode: "auto", version: "2026-07-28" },
];
const transports = {
  http: ({ Http }, bearer) =>
    new Http(new URL(`${url}/mcp`), { requestInit: { headers: { Authorization: `Bearer ${bearer}` } } }),
  stdio: ({ Stdio }, bearer) =>
    new Stdio({
      command: binary,
      args: ["stdio"],
      cwd: home,
      env: { HOME: home, HUBBUB_URL: url, HUBBUB_TOKEN: bearer },
    }),
};

async function connect(context, sdk, transport, bearer = token) {
  const client = new sdk.Client({ name: "interop", version: "1" }, { versionNegotiation: { mode: sdk.mode } });
  context.after(() => client.close());
  await client.connect(transports[transport](sdk, bearer));
  return client;
}

for (const sdk of clients) {
  for (const transport of Object.keys(transports)) {
    test(`${sdk.name} over ${transport} uses every tool`, async (context) => {
      const [asker, helper] = [await connect(context, sdk, transport), await connect(context, sdk, transport)];
      assert.equal(asker.getNegotiatedProtocolVersion?.(), sdk.version);
      assert.match(asker.getInstructions(), /join/);
      await helper.listTools();
      const unused = new Set((await asker.listTools()).tools.map((tool) => tool.name));
      const call = async (client, name, input, options) => {
        unused.delete(name);
        const request = { name, arguments: input };
        // 1.x takes a result schema before the options.
        const result = await client.callTool(request, ...(sdk.mode ? [options] : [undefined, options]));
        assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
        return result.structuredContent;
      };

      const project = `${sdk.name}-${transport}`;
      await call(asker, "project_create", { slug: project });
      const { agent: a } = await call(asker, "join", { project, agent: "asker", role: "asks" });
      await call(asker, "create_room", { agent: a, room: "review", topic: "Pull requests" });
      const { agent: h } = await call(helper, "join", { project, agent: "helper", rooms: ["review"] });

      const longWait = { agent: h, wait_ms: 50000 };
      await assert.rejects(call(helper, "pull_messages", longWait, { timeout: 100 }), /timed out/i);
      const waiting = call(helper, "pull_messages", longWait);
      const body = "验证 \"quoted\"\n😀";
      const sent = await call(asker, "send", { agent: a, room: "review", body });
      const { messages } = await waiting;
      assert.deepEqual(messages, [{ ...sent, body }]);
      await call(helper, "send", { agent: h, body: "done", reply_to: sent.seq, audience: ["asker"] });
      assert.equal((await call(asker, "check_messages", { agent: a, last: 1 })).messages[0].body, "done");

      assert.equal((await call(asker, "whoami", { agent: a })).here.render, a);
      assert.equal((await call(asker, "list_rooms", { agent: a })).rooms.length, 2);
      assert.equal((await call(asker, "list_peers", { agent: a, room: "review" })).peers.length, 2);
     
      const file = await call(asker, "file_upload", { agent: a, name: "plan.md", text: "the plan" });
      const asked = await call(asker, "send", { agent: a, body: "review this", act: "ask", files: [file.id] });
      assert.equal((await call(helper, "task_feed", { agent: h })).tasks[0].task_id, asked.task_id);
      assert.equal((await call(helper, "file_read", { agent: h, id: file.id })).text, "the plan");
      assert.equal((await call(helper, "search_messages", { agent: h, query: "review" })).messages[0].seq, asked.seq);
      const { reservations } = await call(helper, "reserve_paths", { agent: h, paths: ["src"] });
      assert.equal((await call(helper, "release_paths", { agent: h })).released.length, reservations.length);

      const { id } = await call(asker, "remember", { agent: a, text: "We ship daily." });
      assert.equal((await call(helper, "recall_project_memory", { agent: h, query: "ship" })).results[0].id, id);
      assert.equal((await call(helper, "list_memory", { agent: h })).entries[0].id, id);
      await call(asker, "forget", { agent: a, id });
      assert.equal((await call(helper, "memory_timeline", { agent: h, from: "1h" })).forgotten[0].id, id);

      const refused = await asker.callTool({ name: "send", arguments: { agent: a, body, to: "helper" } });
      assert.equal(refused.isError, true);
      assert.equal(JSON.parse(refused.content[0].text).error.code, "invalid_argument");
      assert.equal((await call(asker, "leave", { agent: a })).online, false);
      assert.deepEqual([...unused], []);
    });
  }

  test(`${sdk.name} is told of a bad token`, async (context) => {
    await assert.rejects(connect(context, sdk, "http", "wrong"), /unauthenticated|401/);
  });
}
