// People's machines around a real node, and the processes that a test starts on them.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { binary, token } from "../interop/hubbub.js";
import { PATIENCE_MS, startModel } from "./model.js";
import { makeHome } from "./programs.js";

export async function until(what, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting until ${what}`);
}

/** Calls tools at a node as the admin's human, or as the `agent` among the arguments. */
export function caller(url, project) {
  const call = async (tool, input = {}) => {
    const reply = await fetch(`${url}/api/tools/${tool}?project=${project}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(input),
    });
    const result = await reply.json();
    assert.ok(reply.ok, JSON.stringify(result));
    return result;
  };
  const peer = async (name) =>
    (await call("list_peers")).peers.find(({ agent }) => agent === `${project}:admin.${name}`);
  return {
    url,
    project,
    call,
    peer,
    rows: async (filter) => (await call("check_messages", filter)).messages,
    allRead: (name) => until(`${name} has read all`, async () => (await peer(name)).unread === 0),
  };
}

let projects = 0;

/** A caller in a project of its own, where an agent named `peer` has joined. */
export async function newProject(url) {
  const bus = caller(url, `p${++projects}`);
  await bus.call("project_create", { slug: bus.project });
  await bus.call("join", { agent: "peer" });
  return { ...bus, tell: (to, body) => bus.call("send", { agent: "peer", audience: [to], body }) };
}

/** A machine with one harness, whose model the test plays. */
export async function machine(t, harness, bus) {
  const model = await startModel(t);
  const { home, cwd, env, turn } = makeHome(harness, model.url);
  // Only the person's own commands get these. A harness must do without.
  const login = { HUBBUB_URL: bus.url, HUBBUB_TOKEN: token };
  const runs = [];
  t.after(async () => {
    runs.forEach((run) => run.kill());
    await Promise.all(runs.map((run) => run.exited));
    // A child of theirs may still hold the pipes.
    runs.flatMap((run) => run.stdio).forEach((pipe) => pipe?.destroy());
    if (!t.passed) runs.forEach((run) => t.diagnostic(run.output.slice(-3000)));
    rmSync(home, { recursive: true, maxRetries: 20 });
  });

  const start = (program, args, more = {}, stdin = "ignore") => {
    const run = spawn(program, args, { cwd, env: { ...env, ...more }, stdio: [stdin] });
    run.output = "";
    [run.stdout, run.stderr].forEach((it) => it.on("data", (text) => (run.output += text)));
    run.exited = once(run, "exit").then(([code]) => code);
    run.says = (text) => until(`it says ${text}`, () => run.output.includes(text));
    runs.push(run);
    return run;
  };
  const hubbub = async (...args) =>
    (await promisify(execFile)(binary, args, { cwd, env: { ...env, ...login } })).stdout;
  return {
    home,
    cwd,
    env,
    model,
    start,
    hubbub,
    install: (...args) => hubbub("mcp", "add", harness, "--project", bus.project, ...args),
    /** One unattended turn of the harness. */
    turn: (more) => start(harness, turn, more),
    bridge(name, ...args) {
      const who = ["--project", bus.project, "--agent-id", name];
      return start(binary, ["bridge", harness, ...who, ...args], login);
    },
  };
}

export function assertHas(text, ...parts) {
  for (const part of parts) assert.ok(text.includes(part), `no ${part} in: ${text.slice(-2000)}`);
}
