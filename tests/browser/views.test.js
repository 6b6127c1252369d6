// Every view, full and empty, light and dark, wide and narrow, on the node of `hubbub demo`.
// With SCREENSHOTS=FOLDER it also saves a picture of each.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { binary } from "../interop/hubbub.js";
import { becomes, newPage } from "./world.js";

const WIDE = { width: 1440, height: 900 };
const PHONE = { width: 360, height: 740 };
const LOOKS = [
  ["light", WIDE],
  ["dark", WIDE],
  ["dark", PHONE],
];

/** Each view's query, and a text that it shows in the demo's project and in an empty one. */
const VIEWS = {
  room: ["/?room=main", "CREATE UNIQUE INDEX", "Connect your first agent"],
  all: ["/?view=all", "#backend"],
  thread: ["/?room=backend&task=t6", "That spike is", "t6"],
  direct: ["/?view=direct", "Which header carries", "Connect your first agent"],
  agents: ["/?view=agents", "payments/src/**", "Connect your first agent"],
  tasks: ["/?view=tasks", "For review by you", "No tasks yet"],
  memory: ["/?view=memory", "number of cents", "Nothing remembered"],
  changes: ["/?view=memory&since=7d", "one second apart", "No changes"],
  traffic: ["/?view=traffic", "Who talks to whom", "All quiet"],
  search: ["/?view=search&q=charge", "A retry must return", "Nothing found"],
  cluster: ["/?view=cluster", "Every group has a leader"],
  tokens: ["/?view=tokens", "messages:read"],
  log: ["/log?room=main", "CREATE UNIQUE INDEX", "No rows."],
};

/** @param {import("playwright-core").Page} page @param {string} name */
async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const [colorScheme, size] of LOOKS) {
    const look = `${name}-${colorScheme}-${size.width}`;
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    const options = colorScheme === "dark" && size === WIDE ? { runOnly: ["color-contrast"] } : {};
    const findings = await page.evaluate(async (options) => {
      const { violations } = await window.axe.run({
        resultTypes: ["violations"],
        preload: false,
        ...options,
      });
      return violations.map(
        ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
      );
    }, options);
    assert.deepEqual(findings, [], look);
    const tooWide = await page
      .locator("html, main, .page, .scroller")
      .evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth).length);
    assert.equal(tooWide, 0, `${look} scrolls sideways`);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${look}.png`) });
  }
}

test("the demo", async (t) => {
  const home = mkdtempSync(join(tmpdir(), "hubbub-"));
  const demo = spawn(binary, ["demo", "--print", "--pause-ms", "0"], {
    env: { HOME: home, TMPDIR: home },
  });
  t.after(() => demo.kill());
  let [link, notes] = ["", ""];
  demo.stdout.on("data", (text) => (link += text));
  demo.stderr.on("data", (text) => (notes += text));
  await becomes(async () => notes.includes("The script has ended") || notes, true);
  const { page } = await newPage(t, new URL(link).origin);

  await t.test("the sign-in form passes axe-core", async () => {
    await page.goto("/");
    await inspect(page, "sign-in");
  });
  await page.goto(link);
  for (const [name, [query, full, empty]] of Object.entries(VIEWS)) {
    await t.test(`${name} shows its content, passes axe-core and fits a phone`, async () => {
      for (const [project, text] of [
        ["shop", full],
        ["default", empty],
      ].filter(([, text]) => text)) {
        await page.setViewportSize(WIDE);
        await page.goto(`${query}&project=${project}`);
        await page.getByText(text).first().waitFor();
        if (name !== "log")
          await page.getByRole("navigation").getByRole("link", { name: "main" }).waitFor();
        await inspect(page, `${name}-${project}`);
      }
    });
  }

  await t.test("code is coloured, tables are tables, and pictures show", async () => {
    await page.goto("/?project=shop&view=all");
    await page.getByRole("cell", { name: "31", exact: true }).waitFor();
    assert.equal(await page.locator('[data-token="string"]').last().textContent(), "'void'");
    const picture = page.getByRole("img", { name: "latency.png" });
    await picture.scrollIntoViewIfNeeded();
    await becomes(() => picture.evaluate((it) => it.naturalWidth), 420);
  });

  await t.test(
    "on a phone the menu leads to the board, where a verdict ends the story",
    async () => {
      await page.setViewportSize(PHONE);
      await page.getByRole("button", { name: "Menu" }).click();
      await page.getByRole("link", { name: "Tasks" }).click();
      await page.getByRole("button", { name: "Approve" }).click();
      await page
        .getByRole("region", { name: "Lately closed" })
        .getByText("Make POST /charges idempotent")
        .waitFor();
    },
  );

  await t.test("Ctrl-C ends it, and nothing is left", async () => {
    demo.kill("SIGINT");
    assert.deepEqual(await once(demo, "exit"), [0, null]);
    assert.deepEqual(readdirSync(home), []);
    rmdirSync(home);
  });
});
