// What a person does on the pages, checked by what the agents then get.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { binary, startNode, token } from "../interop/hubbub.js";
import { becomes, bodies, caller, newProject, numbered, signedIn } from "./world.js";

const { url, home } = await startNode({ HUBBUB_SEND_RATE: "0" });

/** @param {import("./world.js").Caller} agent */
const newest = async (agent) => (await agent("check_messages", { last: 1 })).messages[0];

test("the person talks, writes privately, attaches, asks, hands over and denies", async (t) => {
  const join = await newProject(url, "compose");
  const [builder, other] = [await join("builder"), await join("other")];
  const page = await signedIn(t, `${url}/?project=compose`);
  const write = async (/** @type {string} */ text, within = "main") => {
    await page.locator(`${within} textarea`).fill(text);
    await page.keyboard.press("Enter");
    await becomes(() => page.locator(`${within} textarea`).inputValue(), "");
  };

  await write("Hello");
  assert.equal((await newest(other)).from, "compose:admin");

  await page.getByLabel("To", { exact: true }).selectOption({ label: "Only to builder" });
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "plan.txt", mimeType: "text/plain", buffer: Buffer.from("step one") });
  await write("Private");
  assert.equal(
    (await builder("file_read", { id: (await newest(builder)).files[0].id })).text,
    "step one",
  );
  assert.equal((await newest(other)).body, "Hello");
  const receipt = page.locator(".row", { hasText: "Private" }).locator(".receipt");
  await becomes(() => receipt.textContent(), "Unread by builder");
  await builder("pull_messages", { cursor: (await builder("pull_messages")).next_cursor });
  await becomes(() => receipt.textContent(), "Read");

  await page.getByLabel("Kind of message").selectOption("Task");
  await write("Fix it");
  const [{ task_id, holder }] = (await other("task_feed", { state: "all" })).tasks;
  assert.equal(holder, "compose:admin.builder");
  await builder("send", { act: "review", task_id, body: "Ready" });
  await page.getByRole("button", { name: "Deny" }).click();
  await becomes(async () => (await newest(builder)).act, "deny");
  await page.getByRole("button", { name: "Deny" }).waitFor({ state: "detached" });

  await page.getByRole("link", { name: task_id }).first().click();
  const panel = page.getByRole("complementary", { name: "Thread" });
  await panel.getByLabel("Kind of message").selectOption("Hand over");
  await panel.getByLabel("To", { exact: true }).selectOption({ label: "For other" });
  await write("Yours now", ".thread");
  assert.equal((await other("task_feed", { state: "all" })).tasks[0].holder, "compose:admin.other");

  await page.locator("main textarea").fill("x".repeat(70_000));
  await page.keyboard.press("Enter");
  assert.match(await page.getByRole("alert").textContent(), /the limit is 65536 bytes/);
  assert.equal((await page.locator("main textarea").inputValue()).length, 70_000);
});

test("a private reply stays private when a public row arrives meanwhile", async (t) => {
  const join = await newProject(url, "hush");
  const [agent, other] = [await join("agent"), await join("other")];
  const { seq } = await other("send", { body: "Public" });
  const page = await signedIn(t, `${url}/?project=hush&thread=${seq}`);
  await caller(url)("send", {
    project: "hush",
    reply_to: seq,
    audience: ["agent"],
    body: "Private",
  });
  await becomes(() => page.getByLabel("Who reads the reply").inputValue(), "Only to agent");
  await other("send", { reply_to: seq, body: "Public again" });
  await becomes(() => bodies(page, ".thread"), ["Public", "Private", "Public again"]);
  await page.locator(".thread textarea").pressSequentially("Secret\n");
  await becomes(async () => (await newest(agent)).body, "Secret");
  assert.equal((await newest(other)).body, "Public again");
});

test("a person who goes by a handle is still asked for their verdicts", async (t) => {
  const agent = await (await newProject(url, "handled"))("agent");
  await caller(url)("persona_declare", { project: "handled", name: "boss", kind: "human" });
  const { task_id } = await agent("send", { act: "ask", body: "Work" });
  await agent("send", { act: "review", task_id, assignee: "handled:boss", body: "Ready" });
  const page = await signedIn(t, `${url}/?project=handled`);
  await page.getByText("agent waits for a verdict").waitFor();
  await page.getByRole("button", { name: "Approve" }).click();
  await becomes(async () => (await newest(agent)).from, "handled:boss");
});

test("a send whose reply is lost makes one row", async (t) => {
  const agent = await (await newProject(url, "once"))("agent");
  const page = await signedIn(t, `${url}/?project=once`);
  const loseReply = async (/** @type {import("playwright-core").Route} */ route) => {
    await caller(url)("send", route.request().postDataJSON());
    await route.abort();
  };
  await page.route("**/api/tools/send", loseReply, { times: 1 });
  await page.locator("textarea").fill("Once");
  await page.keyboard.press("Enter");
  await becomes(() => page.locator("textarea").inputValue(), "");
  assert.equal((await agent("check_messages")).messages.length, 1);
});

test("unread counts, threads, search and the join prompt, by keyboard", async (t) => {
  const agent = await (await newProject(url, "rooms"))("agent", { rooms: ["side"] });
  const page = await signedIn(t, `${url}/?project=rooms`, {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  const side = page.getByRole("navigation").getByRole("link", { name: "side" });
  let { seq } = await agent("send", { room: "side", body: "row 1" });
  await agent("send", { room: "side", body: "aardvark" });
  await becomes(() => side.textContent(), "side2 unread");
  assert.match(await page.title(), /^\(2\) /);
  // Deeper than one page, so that the second has to know the first.
  for (const body of numbered(59, 2)) ({ seq } = await agent("send", { reply_to: seq, body }));

  await page.keyboard.press("/");
  await page.keyboard.type("aardvark\n");
  await page.locator("a.found").press("Enter");
  await becomes(() => page.locator("[data-marked] .prose").textContent(), "aardvark");
  await page.getByRole("link", { name: "Reply to row 1", exact: true }).press("Enter");
  await becomes(() => bodies(page, ".thread"), numbered(60));
  await page.locator(".thread textarea").pressSequentially("row 61\n");
  await becomes(() => bodies(page, ".thread"), numbered(61));
  await page.keyboard.press("Escape");
  await page.locator(".thread").waitFor({ state: "detached" });

  await page.getByRole("button", { name: "Newest" }).press("Enter");
  await becomes(() => side.textContent(), "side");
  await page.getByRole("button", { name: "Copy join prompt" }).press("Enter");
  const prompt = execFileSync(binary, ["prompt", "--project", "rooms", "--room", "side"], {
    env: { HOME: home },
  });
  await becomes(() => page.evaluate(() => navigator.clipboard.readText()), String(prompt).trim());

  await page.reload();
  await page.locator(".row").first().waitFor();
  assert.equal(await side.textContent(), "side");
  await page.getByRole("button", { name: "Skip to the content" }).press("Enter");
  assert.equal(await page.locator(":focus").getAttribute("placeholder"), "Write to #side");
});

test("the board has an old task that newer ones have pushed off the feed's first page", async (t) => {
  const agent = await (await newProject(url, "board"))("agent");
  await agent("send", { act: "ask", assignee: "agent", body: "Old" });
  for (const body of numbered(30))
    await agent("send", { act: "ask", subject: body.repeat(100), body });
  const page = await signedIn(t, `${url}/?project=board&view=tasks`);
  await page.getByRole("region", { name: "In progress" }).getByText("Old").waitFor();
  assert.equal(await page.locator(".task").count(), 31);
});

test("a long history", async (t) => {
  const agent = await (await newProject(url, "long"))("agent");
  const page = await signedIn(t, `${url}/?project=long`);
  await page.getByText("Nothing said yet").waitFor();
  for (const [index, body] of numbered(320).entries())
    await agent("send", { body, tags_add: index % 100 ? [] : ["mark"] });

  await t.test("the timeline keeps a bounded stretch, and scrolls to either end", async () => {
    await becomes(async () => (await bodies(page)).at(-1), "row 320");
    const kept = await bodies(page);
    assert.deepEqual(kept, numbered(320).slice(-Math.min(200, kept.length)));
    const scrolled = async (/** @type {number} */ top) => {
      await page.getByRole("log").evaluate((it, top) => it.scrollTo({ top }), top);
      return bodies(page);
    };
    await becomes(() => scrolled(0), numbered(200));
    await agent("send", { body: "row 321" });
    await becomes(() => scrolled(1e6), numbered(200, 122));
    await scrolled(1e6);
    await page.getByRole("button", { name: "Newest" }).waitFor({ state: "hidden" });
  });

  await t.test("a hidden tab gives up its connection, and then catches up", async () => {
    const setHidden = (/** @type {boolean} */ value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    await setHidden(true);
    await agent("send", { body: "row 322" });
    await becomes(async () => (await page.title()).startsWith("(1)"), true);
    assert.equal((await bodies(page)).at(-1), "row 321");
    await setHidden(false);
    await becomes(async () => (await bodies(page)).slice(-3), numbered(3, 320));
  });

  await t.test("the log pages, filters and links to rows, without JavaScript", async (t) => {
    const log = await signedIn(t, `${url}/log?project=long`, { javaScriptEnabled: false });
    const shown = () => log.locator("td.text div").allTextContents();
    const follow = async (/** @type {string} */ name) => {
      await log.goto(await log.getByRole("link", { name, exact: true }).getAttribute("href"));
      return shown();
    };
    const all = await shown();
    while (await log.locator("[rel=next]").count()) all.push(...(await follow("Older")));
    assert.deepEqual(all, numbered(322).reverse());
    assert.deepEqual(await follow("Newer"), numbered(50, 23).reverse());
    assert.deepEqual(await follow("Oldest"), numbered(50).reverse());

    await log.getByLabel("Tag").fill("mark");
    await log.getByLabel("Text").fill("ROW 2");
    await log.getByRole("button", { name: "Filter" }).click();
    await becomes(shown, ["row 201"]);
    await follow("Clear");
    assert.deepEqual(await follow("300"), ["row 300"]);
    for (const [query, status, says] of [
      ["seq=999", 404, /No row/],
      ["since=soon", 400, /soon/],
      ["act=shout", 400, /shout/],
      ["form=x", 400, /from/],
    ]) {
      assert.equal((await log.goto(`/log?project=long&${query}`)).status(), status);
      assert.match(await log.getByRole("alert").textContent(), says);
    }
  });
});

test("a draft keeps its addressee through a look at another view", async (t) => {
  await caller(url)("project_create", { slug: "drafts" });
  await caller(url)("join", { project: "drafts", agent: "builder" });
  const page = await signedIn(t, `${url}/?project=drafts`);
  const [text, to] = [page.locator(".composer textarea"), page.locator(".composer [name=to]")];
  await text.fill("between us");
  await to.selectOption("drafts:admin.builder");
  await page.getByRole("link", { name: "Agents" }).click();
  await text.waitFor({ state: "detached" });
  await page.goBack();
  assert.equal(await text.inputValue(), "between us");
  assert.equal(await to.inputValue(), "drafts:admin.builder");
});

test("projects, rooms, memory and tokens are made and unmade", async (t) => {
  const page = await signedIn(t, `${url}/?project=default`);
  /** @param {string} opener @param {Record<string, string>} fields @param {string} verb */
  const answer = async (opener, fields, verb) => {
    await page.getByRole("button", { name: opener }).last().click();
    for (const [label, value] of Object.entries(fields))
      await page.getByRole("dialog").getByRole("textbox", { name: label }).fill(value);
    await page.getByRole("dialog").getByRole("button", { name: verb }).click();
  };
  await answer("New project", { Name: "made" }, "Create");
  await page.waitForURL(/project=made/);
  await answer("New room", { Name: "no spaces" }, "Create");
  assert.match(await page.getByRole("alert").textContent(), /no-spaces/);
  await page.keyboard.press("Escape");
  await answer("New room", { Name: "design", Topic: "Shapes" }, "Create");
  await page.getByRole("main").getByText("Shapes").waitFor();

  const entries = () => page.locator(".memory .prose").allTextContents();
  await page.getByRole("link", { name: "Memory" }).click();
  await caller(url)("remember", { project: "made", text: "Deploys are on Mondays" });
  await answer("Remember", { "One fact": "We indent with tabs" }, "Remember");
  await becomes(entries, ["We indent with tabs", "Deploys are on Mondays"]);
  await page.getByLabel("Question").pressSequentially("indent\n");
  await becomes(entries, ["We indent with tabs"]);
  await answer("Forget", {}, "Forget");
  await page.getByText("Nothing recalled").waitFor();

  await page.getByRole("link", { name: "Tokens" }).click();
  await answer("New token", { Account: "kim", "Your admin token": token }, "Create");
  const kim = caller(url, {}, await page.locator("dialog code").textContent());
  assert.equal((await kim("whoami")).account, "kim");
  await page.keyboard.press("Escape");
  await page.getByRole("cell", { name: "kim" }).waitFor();
  await answer("Revoke", {}, "Revoke");
  await page.getByRole("cell", { name: "kim" }).waitFor({ state: "detached" });
  await assert.rejects(kim("whoami"));

  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  await page.reload();
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).colorScheme), "dark");
});
