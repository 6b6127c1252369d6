// Three makers' agents finish a task together, each through its own node of a cluster.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { binary, token } from "../interop/hubbub.js";
import { assertHas, caller, machine, newProject, until } from "./world.js";

// The namespace is the tests' own, and the system hands out no port this low.
const FIRST_PORT = 9000;

test("claude asks, codex claims and finishes, and gemini reads the result", async (t) => {
  const home = mkdtempSync(join(tmpdir(), "hubbub-"));
  const cluster = spawn(binary, ["cluster", "local", "--port", FIRST_PORT], {
    env: { HOME: home, HUBBUB_ADMIN_TOKEN: token },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  cluster.stderr.on("data", (text) => (log += text));
  t.after(async () => {
    cluster.kill();
    await once(cluster, "exit");
    rmSync(home, { recursive: true });
  });
  await until("the cluster is ready", () => log.includes("is ready"));
  const urls = [0, 2, 4].map((offset) => `http://127.0.0.1:${FIRST_PORT + offset}`);
  const bus = await newProject(urls[0]);
  const at = (harness, url) => machine(t, harness, caller(url, bus.project));
  // Codex goes on through the first node when its own dies.
  const [claude, codex, gemini] = [
    await at("claude", urls[0]),
    await at("codex", `${urls[1]},${urls[0]}`),
    await at("gemini", urls[2]),
  ];

  const bridge = codex.bridge("builder");
  await Promise.all([claude.install(), gemini.install(), bridge.says("is ready")]);
  const turns = [claude.turn(), gemini.turn()];
  await claude.model.call("join", { agent: "lead" });
  await gemini.model.call("join", { agent: "reader" });

  await claude.model.call("send", { act: "ask", body: "Count the files." });
  const [, task_id] = (await codex.model.read()).match(/"act":"ask","task_id":"(t\d+)"/);
  await codex.model.call("send", { act: "ack", task_id, body: "Mine." });
  await codex.model.call("send", { act: "done", task_id, body: "There are 42 files." });
  await codex.model.say();

  assertHas(await gemini.model.call("pull_messages"), "There are 42 files.", "admin.builder");
  await gemini.model.say();
  // Claude tries to stop, and is held for the news of its task.
  await claude.model.say();
  assertHas(await claude.model.read(), "There are 42 files.");
  await claude.model.say();
  assert.deepEqual(await Promise.all(turns.map((turn) => turn.exited)), [0, 0]);
  const [task] = (await bus.call("task_feed", { state: "all" })).tasks;
  assert.deepEqual([task.state, task.holder], ["done", `${bus.project}:admin.builder`]);

  process.kill(log.match(/node-2 +\S+ +(\d+)/)[1], "SIGKILL");
  await bus.tell("builder", "row-after-the-failure");
  assertHas(await codex.model.read(), "row-after-the-failure");
  await codex.model.say();
  await bus.allRead("builder");
});
