// Harnesses that a person starts, after `hubbub mcp add`.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startNode } from "../interop/hubbub.js";
import { assertHas, machine, newProject, until } from "./world.js";

const { url } = await startNode();

for (const harness of ["claude", "codex", "gemini", "opencode"]) {
  test(`${harness} joins, sends and receives, and its hooks deliver`, async (t) => {
    const bus = await newProject(url);
    const { model, install, turn, hubbub } = await machine(t, harness, bus);
    await install();
    const run = turn();
    assertHas(await model.call("join", { agent: "a" }), `${bus.project}:admin.a`);
    await model.call("send", { body: "hello" });
    assert.equal((await bus.rows())[0].from, `${bus.project}:admin.a`);
    await bus.tell("a", "row-pulled");
    assertHas(await model.call("pull_messages"), "row-pulled");

    if (harness !== "opencode") {
      await bus.tell("a", "row-between-tools");
      const context = await model.call("list_rooms");
      // Gemini does not say whose tool call it was, so it only gets word of the row.
      if (harness !== "gemini") assertHas(context, "row-between-tools");
      await bus.tell("a", "row-at-the-stop");
      if (harness === "gemini") assertHas(await model.call("list_rooms"), "unread messages");
      await model.say();
      assertHas(await model.read(), "row-between-tools", "row-at-the-stop");
      // Claude itself shows the reason for a held stop twice.
      const atTheStop = harness === "claude" ? [] : ["row-at-the-stop"];
      for (const row of ["row-pulled", "row-between-tools", ...atTheStop]) {
        assert.equal((await model.read()).split(row).length, 2, `${row} came once`);
      }
    } else {
      // It cancels every call after the reply, so the model has to pass the cursor itself.
      const [, cursor] = (await model.read()).match(/"next_cursor":"([^"]+)"/);
      assertHas(await model.call("pull_messages", { cursor }), '"messages":[]');
    }
    await model.say();
    assert.equal(await run.exited, 0);
    await bus.allRead("a");
    assertHas(await hubbub("doctor"), harness);
  });

  test(`${harness} connects over HTTP`, async (t) => {
    const bus = await newProject(url);
    const { model, install, turn, hubbub } = await machine(t, harness, bus);
    await install("--http");
    turn({ HUBBUB_AGENT_TOKEN: (await hubbub("mcp", "token")).trim() });
    assertHas(await model.call("join", { agent: "a" }), `${bus.project}:admin.a`);
  });
}

test("a resumed claude is told who it is, and gets what it missed", async (t) => {
  const bus = await newProject(url);
  const { model, install, turn, start } = await machine(t, "claude", bus);
  await install("--scope", "project");
  const first = turn();
  await model.call("join", { agent: "a" });
  await model.say();
  await first.exited;
  await bus.tell("a", "row-while-away");
  start("claude", ["-p", "again", "--continue"]);
  assertHas(await model.read(), `you are ${bus.project}:admin.a`, "row-while-away");
});

test("a subagent of claude's does not get its parent's rows", async (t) => {
  const bus = await newProject(url);
  const { model, install, turn } = await machine(t, "claude", bus);
  await install();
  turn({ CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1" });
  await model.call("join", { agent: "a" });
  const errand = { description: "-", prompt: "the-errand", subagent_type: "general-purpose" };
  assertHas(await model.use("Agent", errand), "the-errand");
  await bus.tell("a", "row-for-the-parent");
  assert.doesNotMatch(await model.call("list_rooms"), /row-for-the-parent/);
  await model.say();
  assertHas(await model.read(), "row-for-the-parent");
});

/** Each keeps a conversation open, and returns once its first turn has ended. */
const editors = {
  async claude({ start, home, cwd, env }, work) {
    const file = join(home, ".claude.json");
    const answered = {
      hasCompletedOnboarding: true,
      projects: { [cwd]: { hasTrustDialogAccepted: true } },
      customApiKeyResponses: { approved: [env.ANTHROPIC_API_KEY] },
    };
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file)), ...answered }));
    const claude = "exec claude go --permission-mode default --allowedTools mcp__hubbub";
    start("script", ["--quiet", "--command", claude, "/dev/null"], { TERM: "xterm" }, "pipe");
    await work();
    const contexts = join(home, ".local/state/hubbub/contexts");
    const isIdle = (name) => readFileSync(join(contexts, name), "utf8").includes('"is_idle":true');
    await until("it is idle", () => readdirSync(contexts).some(isIdle));
  },
  async codex({ start, cwd }, work) {
    const run = start("codex", ["app-server"], {}, "pipe");
    let id = 0;
    const call = async (method, params) => {
      run.stdin.write(`${JSON.stringify({ id: ++id, method, params })}\n`);
      const isReply = (line) => line.startsWith(`{"id":${id},`);
      const lines = () => run.output.split("\n").slice(0, -1);
      return JSON.parse(await until(method, () => lines().find(isReply)));
    };
    await call("initialize", { clientInfo: { name: "editor", version: "1" } });
    const { result } = await call("thread/start", { cwd, config: { bypass_hook_trust: true } });
    await call("turn/start", { threadId: result.thread.id, input: [{ type: "text", text: "go" }] });
    await work();
    await run.says("turn/completed");
  },
};

for (const [harness, open] of Object.entries(editors)) {
  test(`an idle ${harness} wakes for a row addressed to it`, async (t) => {
    const bus = await newProject(url);
    const here = await machine(t, harness, bus);
    await here.install();
    await open(here, () => here.model.call("join", { agent: "a" }).then(() => here.model.say()));
    await bus.tell("a", "row-while-idle");
    assertHas(await here.model.read(), "1 unread message");
    assertHas(await here.model.call("pull_messages"), "row-while-idle");
    await here.model.call("leave");
    await bus.allRead("a");
  });
}
