// A browser for the tests of one file, and callers who act beside it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { token as adminToken } from "../interop/hubbub.js";
import { launch } from "./chromium.js";

/** @import { BrowserContextOptions, Page } from "playwright-core" */
/** @import { TestContext } from "node:test" */
/** @typedef {(tool: string, input?: object) => Promise<any>} Caller */

const PATIENCE_MS = 60_000;

const browser = await launch();
after(() => browser.close());

/** @param {string} url @param {object} [defaults] @returns {Caller} */
export function caller(url, defaults = {}, token = adminToken) {
  return async (tool, input = {}) => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${url}/api/tools/${tool}`, {
      method: "POST",
      headers,
      body: JSON.stringify({ ...defaults, ...input }),
    });
    const result = await response.json();
    assert.ok(response.ok, `${tool}: ${result.error?.message}`);
    return result;
  };
}

/** A new project, and a way to join agents to it. @param {string} url @param {string} project */
export async function newProject(url, project) {
  await caller(url)("project_create", { slug: project });
  return async (/** @type {string} */ agent, joining = {}, token = adminToken) => {
    const call = caller(url, { project, agent }, token);
    await call("join", joining);
    return call;
  };
}

/**
 * A fresh profile. The test fails if a page throws, or runs into its content security policy.
 * @param {TestContext} t @param {string} url @param {BrowserContextOptions} [options]
 */
export async function newPage(t, url, options = {}) {
  const context = await browser.newContext({
    baseURL: url,
    viewport: { width: 1440, height: 900 },
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "console",
    (line) =>
      /Content.Security.Policy|Trusted ?(Type|HTML|Script)/i.test(line.text()) &&
      faults.push(line.text()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return { page, faults };
}

/**
 * Goes to an address, and pastes a token into the form that it shows.
 * @param {TestContext} t @param {string} address @param {BrowserContextOptions & {token?: string}} [options]
 */
export async function signedIn(t, address, { token = adminToken, ...options } = {}) {
  const { page } = await newPage(t, new URL(address).origin, options);
  await page.goto(address);
  await page.getByLabel("Or paste a token").fill(token);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByLabel("Or paste a token").waitFor({ state: "detached" });
  return page;
}

/** Waits until `read` gives this. @param {() => Promise<unknown>} read @param {unknown} expected */
export async function becomes(read, expected) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(50)) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** The bodies in the timeline. @param {Page} page */
export const bodies = (page, within = "main") =>
  page.locator(`${within} .row .prose`).allTextContents();

/** Listens on loopback until the test ends. @param {TestContext} t @param {import("node:net").Server} server */
export async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  t.after(() => server.close());
  return server.address().port;
}

/** @param {number} count */
export const numbered = (count, first = 1) =>
  Array.from({ length: count }, (_, index) => `row ${first + index}`);
