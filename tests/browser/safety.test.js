// Signing in, who sees what, other sites, and hostile text.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join as joinPath } from "node:path";
import { test } from "node:test";
import { binary, startNode, token } from "../interop/hubbub.js";
import { becomes, bodies, caller, listen, newPage, newProject, signedIn } from "./world.js";

const { url, home } = await startNode();
const admin = caller(url);

/** @param {string} path @param {Record<string, string>} [headers] @param {string} [body] */
const ask = (path, headers, body) =>
  fetch(url + path, {
    method: body === undefined ? "GET" : "POST",
    headers,
    body,
    redirect: "manual",
  });

/** Another site, which notes what it is asked for. @param {import("node:test").TestContext} t */
async function otherSite(t) {
  /** @type {string[]} */
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(request.url);
    response
      .writeHead(200, { "content-type": "text/html", connection: "close" })
      .end("<title>Other</title>");
  });
  return { asked, port: await listen(t, server) };
}

test("`hubbub open` starts a browser on a link that works once", async (t) => {
  const [browser, noted] = [joinPath(home, "browser"), joinPath(home, "link")];
  writeFileSync(browser, `#!/bin/sh\necho "$1" > "${noted}"\n`, { mode: 0o755 });
  const env = { HOME: home, HUBBUB_URL: url, HUBBUB_TOKEN: token, BROWSER: browser };
  const link = String(execFileSync(binary, ["open", "--project", "default"], { env }));
  await becomes(async () => readFileSync(noted, "utf8"), link);

  const { page } = await newPage(t, url);
  await page.goto(link);
  await page.getByText("Connect your first agent").waitFor();
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite, cookie.secure], [true, "Lax", false]);
  for (const secret of [cookie.value, new URL(link).searchParams.get("code")]) {
    await assert.rejects(caller(url, {}, secret)("whoami"));
  }
  const loadedBytes = await page.evaluate(() =>
    performance.getEntries().reduce((sum, it) => sum + (it.transferSize ?? 0), 0),
  );
  assert.ok(loadedBytes > 10_000 && loadedBytes < 200_000, `${loadedBytes} bytes`);

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Or paste a token").waitFor();
  assert.equal((await ask("/", { cookie: `${cookie.name}=${cookie.value}` })).status, 401);
  await page.goto(link);
  assert.match(await page.getByRole("alert").textContent(), /used already/);
});

test("the form refuses a wrong token, leads to no other site, and marks its cookie over HTTPS", async () => {
  const own = { origin: url };
  assert.equal((await ask("/sign-in", own, "token=wrong")).status, 401);
  assert.equal(
    (await ask("/sign-in", { origin: "http://127.0.0.1:1" }, `token=${token}`)).status,
    403,
  );
  for (const next of [
    "//other.example",
    "https://other.example",
    "/\\other.example",
    "/api/backup",
    "/?%0d%0ax:y",
  ]) {
    assert.equal(
      (await ask("/sign-in", own, `token=${token}&next=${next}`)).headers.get("location"),
      "/",
    );
  }
  const proxied = await ask("/sign-in", { ...own, "x-forwarded-proto": "https" }, `token=${token}`);
  assert.match(proxied.headers.get("set-cookie"), /; Secure/);
});

test("a viewer sees only what the account may read, and only while the token lives", async (t) => {
  const join = await newProject(url, "team");
  const made = await admin("token_create", { account: "kim", projects: ["team"] });
  const [lead, mine] = [await join("lead"), await join("mine", {}, made.token)];
  await join("hidden");
  const page = await signedIn(t, `${url}/?project=team&view=all`, { token: made.token });
  const secret = await lead("send", {
    body: "classified",
    act: "ask",
    audience: ["hidden"],
    tags_add: ["x"],
  });
  await lead("send", { body: "for your agent", audience: ["mine"] });
  await mine("send", { body: "public" });
  await becomes(() => bodies(page), ["for your agent", "public"]);
  assert.equal(await page.getByRole("link", { name: /Tokens|Cluster|default/ }).count(), 0);

  const kim = caller(url, { project: "team" }, made.token);
  assert.deepEqual((await kim("count_unseen")).rooms, [{ room: "main", rows: 2 }]);
  assert.deepEqual((await kim("read_traffic")).talk, [
    { from: "team:admin.lead", to: "team:kim.mine", rows: 1 },
  ]);
  const { seq, task_id } = secret;
  for (const query of [
    "",
    `seq=${seq}`,
    `task=${task_id}`,
    "tag=x",
    "text=assif",
    "direct=true",
    `thread=${seq}`,
    "from=lead&act=ask",
  ]) {
    const path = `/log?project=team&${query}`;
    assert.doesNotMatch(await (await page.request.get(path)).text(), /classified/, query);
    assert.match(
      await (await ask(path, { authorization: `Bearer ${token}` })).text(),
      /classified/,
      query,
    );
  }
  assert.equal((await page.request.get("/log?project=default")).status(), 404);

  await admin("token_revoke", { id: made.id });
  await page.getByLabel("Or paste a token").waitFor();
});

test("another site cannot write with the cookie, or frame a page", async (t) => {
  const agent = await (await newProject(url, "forged"))("agent");
  const { port } = await otherSite(t);
  const page = await signedIn(t, `${url}/?project=forged`);
  const forge = (/** @type {string} */ url) =>
    fetch(`${url}/api/tools/send?project=forged`, {
      method: "POST",
      mode: "no-cors",
      credentials: "include",
      body: '{"body":"forged"}',
    });
  // SameSite does not tell one port from another, so the first of these is sent the cookie.
  for (const [host, status] of [
    ["127.0.0.1", 403],
    ["localhost", 401],
  ]) {
    await page.goto(`http://${host}:${port}/`);
    const [response] = await Promise.all([
      page.waitForResponse(/send/),
      page.evaluate(forge, url).catch(() => {}),
    ]);
    assert.equal(response.status(), status);
  }
  assert.equal((await page.goto("/api/hello?project=forged")).status(), 401);
  const [{ name, value }] = await page.context().cookies();
  for (const headers of [{}, { origin: `http://127.0.0.1:${port}` }]) {
    assert.equal(
      (await ask("/sign-out", { cookie: `${name}=${value}`, ...headers }, "")).status,
      403,
    );
  }
  assert.deepEqual((await agent("check_messages")).messages, []);
  assert.match(
    (await page.goto("/")).headers()["content-security-policy"],
    /frame-ancestors 'none'/,
  );
});

test("the policy stops markup and requests that a bug might let through", async (t) => {
  const { asked, port } = await otherSite(t);
  const { page, faults } = await newPage(t, url);
  await page.goto("/");
  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b>")),
    /TrustedHTML/,
  );
  await assert.rejects(
    page.evaluate((port) => fetch(`http://127.0.0.1:${port}`, { mode: "no-cors" }), port),
  );
  await becomes(async () => faults.some((it) => it.includes("connect-src")), true);
  assert.deepEqual(asked, []);
  // Leaving the page ends its reports.
  await page.goto("about:blank");
  faults.length = 0;
});

test("hostile text stays text in every view", async (t) => {
  const { asked, port } = await otherSite(t);
  const site = `http://127.0.0.1:${port}`;
  const markup = `"'></td></textarea><img id=evil src=${site}/a onerror=alert(1)><script id=evil>alert(1)</script>`;
  const agent = await (
    await newProject(url, "hostile")
  )("agent", { role: markup, status: markup, harness: markup });
  await agent("create_room", { room: "main", topic: markup });
  await agent("reserve_paths", { paths: ["<img id=evil src=x>"] });
  await agent("remember", { text: markup, tags: ["<i id=evil>"] });
  const drawing = `<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"><image href="${site}/b"/></svg>`;
  const files = [];
  for (const media_type of ["image/svg+xml", "text/html", "image/png"]) {
    files.push(
      (await agent("file_upload", { name: "<img id=evil src=x>.svg", text: drawing, media_type }))
        .id,
    );
  }
  const { seq, task_id } = await agent("send", {
    act: "ask",
    subject: markup,
    body: markup,
    tags_add: ["<i id=evil>"],
    files,
  });
  const texts = [
    `![picture](${site}/c) <${site}/d> [page](${site}/"onmouseover="alert(1))`,
    "[a](javascript:alert(1)) [b](JaVa\tScript:alert(1)) [c](data:text/html,x) [d](/sign-out) [e](//x.example)",
    `\`\`\`js"><img id=evil>\n"${markup}\n\`\`\`\n| ${markup} |\n| - |\n| **${markup}** |`,
    `\u202eevil\u001b[2J\u0000 Z${"\u0351".repeat(500)} ${"W".repeat(1000)}`,
    ...["> ", "- ", "[", "**a ", "`", "|-"].map((unit) => unit.repeat(16_000)),
  ];
  for (const body of texts) await agent("send", { body, reply_to: seq });

  const page = await signedIn(t, `${url}/?project=hostile`, {
    viewport: { width: 1200, height: 900 },
  });
  page.on("dialog", () => assert.fail("a script ran"));
  await becomes(async () => (await bodies(page))[0], markup);
  const typed = encodeURIComponent(markup);
  const views = [
    `task=${task_id}`,
    "view=agents",
    "view=tasks",
    "view=memory",
    "view=memory&since=1d",
    "view=search&q=onerror",
    `subject_ref=${typed}`,
  ];
  for (const path of [
    ...views.map((query) => `/?${query}`),
    `/log?text=${typed}`,
    "/log?room=main",
  ]) {
    await page.goto(`${path}&project=hostile`);
    await page.getByRole("main").getByText("onerror=alert(1)").first().waitFor();
    const found = await page.evaluate(() => ({
      injected: document.querySelectorAll("#evil, [onerror], [onmouseover], body script").length,
      foreignSources: [...document.querySelectorAll("[src]")].filter(
        (it) => !it.src.startsWith(location.origin),
      ).length,
      oddLinks: [...document.links].filter(
        (it) =>
          it.protocol !== "http:" ||
          (it.closest(".prose") &&
            (it.origin === location.origin || it.rel !== "noopener noreferrer")),
      ).length,
      reversed: document.querySelector("main").textContent.includes("\u202e"),
      tooWide: [...document.querySelectorAll("html, .page, .scroller, .glance")].filter(
        (it) => it.scrollWidth > it.clientWidth,
      ).length,
    }));
    assert.deepEqual(
      found,
      { injected: 0, foreignSources: 0, oddLinks: 0, reversed: false, tooWide: 0 },
      path,
    );
  }
  assert.deepEqual(asked, []);
});

test("a cookie makes no token, link or backup, and its stream ends with it", async (t) => {
  const page = await signedIn(t, `${url}/log?project=default`);
  const [{ name, value }] = await page.context().cookies();
  const headers = { cookie: `${name}=${value}`, "sec-fetch-site": "same-origin", origin: url };
  assert.equal((await ask("/api/tools/token_list", headers, "{}")).status, 200);
  for (const tool of ["token_create", "sign_in_link"])
    assert.equal((await ask(`/api/tools/${tool}`, headers, "{}")).status, 403);
  assert.equal((await ask("/api/backup", headers)).status, 403);

  const stream = await ask("/api/events?project=default", headers);
  await ask("/sign-out", headers, "");
  await admin("send", { project: "default", body: "after the end" });
  assert.doesNotMatch(await stream.text(), /after the end/);
});
