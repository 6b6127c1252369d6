// Harnesses that `hubbub bridge` starts.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startNode, token } from "../interop/hubbub.js";
import { assertHas, machine, newProject, until } from "./world.js";

const { url } = await startNode();

/** Each harness's own calls that write a file, and that run a command outside any sandbox. */
const natives = {
  claude: {
    write: (file) => ["Write", { file_path: file, content: "x" }],
    run: (command) => ["Bash", { command }],
  },
  codex: {
    write: (file) => [
      "exec_command",
      { cmd: `apply_patch <<'E'\n*** Begin Patch\n*** Add File: ${file}\n+x\n*** End Patch\nE` },
    ],
    run: (cmd) => [
      "exec_command",
      { cmd, sandbox_permissions: "require_escalated", justification: "-" },
    ],
  },
  gemini: {
    write: (file) => ["write_file", { file_path: file, content: "x" }],
    run: (command) => ["run_shell_command", { command }],
  },
  opencode: {
    write: (file) => ["write", { filePath: file, content: "x" }],
    run: (command) => ["bash", { command, description: "-" }],
  },
};

/** The live processes below one, each as its id and its arguments. */
function descendants(root) {
  const lines = execFileSync("ps", ["-A", "-o", "pid=,ppid=,args="], { encoding: "utf8" });
  const all = [...lines.matchAll(/(\d+) +(\d+) (.*)/g)];
  const below = (id) =>
    all.filter((it) => it[2] === id).flatMap((it) => [{ id: it[1], args: it[3] }, ...below(it[1])]);
  return below(String(root));
}

function isAlive({ id }) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${id}/stat`, "utf8"));
  } catch {
    return false;
  }
}

for (const [harness, native] of Object.entries(natives)) {
  test(`a bridged ${harness} gets every row, through its own death`, async (t) => {
    const bus = await newProject(url);
    const { model, bridge, install, cwd } = await machine(t, harness, bus);
    // The user's own entry and hooks must not get in the way.
    await install();
    const run = bridge("b", "--room", "review", "--permissions", "edit");
    await run.says("is ready");
    await bus.call("send", { agent: "peer", room: "review", body: "row-first" });
    assertHas(await model.read(), "row-first", `"from":"${bus.project}:admin.peer"`);
    await model.call("send", { body: "answer" });
    assert.equal((await bus.rows()).at(-1).from, `${bus.project}:admin.b`);
    assert.doesNotMatch(await model.call("whoami"), /"scopes":\[[^\]]*(human|admin)/);

    await model.use(...native.write(join(cwd, "edited")));
    await model.use(...native.run("touch ran"));
    assert.deepEqual(["edited", "ran"].map((it) => existsSync(join(cwd, it))), [true, false]);
    assertHas((await bus.rows()).at(-1).body, "Refused", "touch ran");

    await bus.tell("b", "row-second");
    await bus.tell("b", "row-third");
    // Two are steered within the turn, and the others get the rows after it.
    await (["claude", "codex"].includes(harness) ? model.workUntil("row-third") : model.say());
    assert.match(await model.read(), /row-first.*row-second.*row-third/s);
    await model.say();
    await bus.allRead("b");

    await bus.tell("b", "row-fourth");
    assertHas(await model.read(), "row-fourth");
    const tree = descendants(run.pid);
    assert.ok(!tree.some(({ args }) => args.includes(token)));
    const ofHarness = tree.filter(({ args }) => !args.startsWith("/bin/sh"));
    ofHarness.filter(isAlive).forEach(({ id }) => process.kill(id, "SIGKILL"));
    model.drop();
    assert.equal((await bus.peer("b")).unread, 1);
    await run.says("has resumed");
    assertHas(await model.read(), "row-first", "row-fourth");
    await model.say();
    await bus.allRead("b");

    const last = descendants(run.pid);
    run.kill("SIGINT");
    assert.equal(await run.exited, 0);
    await until("its processes are gone", () => !last.some(isAlive));
    assert.equal((await bus.peer("b")).online, false);
  });
}

test("a bridge that is killed leaves no harness behind, and loses no row", async (t) => {
  const bus = await newProject(url);
  const { model, bridge, cwd } = await machine(t, "gemini", bus);
  const run = bridge("b");
  await run.says("is ready");
  await bus.tell("b", "row-first");
  await model.use(...natives.gemini.write(join(cwd, "edited")));
  assert.ok(!existsSync(join(cwd, "edited")));
  const tree = descendants(run.pid);
  run.kill("SIGKILL");
  await until("its processes are gone", () => !tree.some(isAlive));
  model.drop();
  await bus.tell("b", "row-second");
  bridge("b", "--fresh");
  assert.match(await model.read(), /row-first.*row-second/s);
});

test("with ask, only the account's person can allow a command", async (t) => {
  const bus = await newProject(url);
  const { model, bridge, cwd, hubbub } = await machine(t, "codex", bus);
    const run = bridge("b", "--permissions", "ask");
  await run.says("is ready");
  await bus.call("persona_declare", { name: "boss", kind: "human" });
  await bus.call("send", { body: "work", audience: ["b"] });
  const question = async () =>
    (await bus.call("task_feed", { state: "all" })).tasks.find((it) => it.state === "review");
  for (const act of ["deny", "approve"]) {
    const result = model.use(...natives.codex.run(`touch ${act}`));
    const { task_id, subject } = await until("it asks", question);
    assertHas(subject, `touch ${act}`);
    for (const agent of ["peer", "b"]) {
      await assert.rejects(bus.call("send", { agent, task_id, act: "approve", body: "ok" }));
    }
    await hubbub("send", "--project", bus.project, "--task", task_id, "--act", act, "ok");
    await result;
    assert.equal(existsSync(join(cwd, act)), act === "approve");
        await model.workUntil(`"act":"${act}"`);
  }
  model.use(...natives.codex.run("touch unanswered")).catch(() => {});
  await until("it asks", question);
  run.kill("SIGINT");
  await run.exited;
  assert.equal(await question(), undefined);
});

test("a ring of agents is paused, keeps its rows, and is resumed by a person", async (t) => {
  const bus = await newProject(url);
  const names = ["x", "y", "z"];
  const contexts = {};
  for (const [index, name] of names.entries()) {
    const { model, bridge } = await machine(t, "codex", bus);
    await bridge(name, "--wakes-max", "3").says("is ready");
    const answerAlways = async () => {
      for (const audience = [names[(index + 1) % 3]]; ; await model.say()) {
        contexts[name] = await model.call("send", { body: "your turn", audience });
      }
    };
    // It ends when the harness falls silent.
    answerAlways().catch(() => {});
  }
  await bus.tell("x", "start");
  const notice = await until("one pauses", async () => (await bus.rows({ tag: "paused" }))[0]);
  const paused = notice.from.split(".")[1];
  await bus.tell(paused, "row-while-paused");
  await bus.call("send", { body: "carry on" });
  await until("it is resumed", () => contexts[paused]?.includes("row-while-paused"));
  // Both came in one push, so the first had waited for the second.
  assert.match(contexts[paused], /row-while-paused.*\n(\{.*\n)*.*carry on/);
});

for (const [harness, remedy] of [
  ["claude", "claude auth login"],
  ["codex", "codex login"],
  ["gemini", "sign in"],
]) {
  test(`a logged-out ${harness} gets an error with the remedy`, async (t) => {
    const { bridge, env, home } = await machine(t, harness, await newProject(url));
    for (const name in env) if (/KEY|BASE_URL/.test(name)) delete env[name];
    rmSync(join(home, `.${harness}`), { recursive: true, force: true });
    const run = bridge("b");
    assert.equal(await run.exited, 3);
    await run.says(remedy);
  });
}
