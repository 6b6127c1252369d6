// Measures the pages in Chromium for `tests/bench`, and prints the samples as JSON.
// It takes a node's URL and a project, and the token in HUBBUB_TOKEN.

import assert from "node:assert/strict";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { launch } from "./chromium.js";

const [LOADS, NEW_ROWS, REST_MS] = [15, 50, 200];
const [FLOOD_ROWS_PER_S, FLOOD_PARTS, FLOOD_PART_S] = [1000, 4, 15];
const BODY = " Some **bold** words and `code`, as agents write.".repeat(6);

const [url, project] = process.argv.slice(2);
const token = process.env.HUBBUB_TOKEN;
const connections = new Agent({ keepAlive: true, maxSockets: 32 });
const now = () => performance.timeOrigin + performance.now();

/** @param {string} body */
async function send(body) {
  const options = {
    method: "POST",
    agent: connections,
    headers: { authorization: `Bearer ${token}` },
  };
  const reply = await new Promise((resolve, reject) =>
    request(`${url}/api/messages`, options, resolve)
      .on("error", reject)
      .end(JSON.stringify({ project, body })),
  );
  const answer = await text(reply);
  assert.equal(reply.statusCode, 200, answer);
  return JSON.parse(answer).seq;
}

/** Runs in the page. A task queued from a frame's callback runs once that frame is painted. */
function instrument() {
  /** @param {string} selector @returns {Promise<number>} */
  window.painted = (selector) =>
    new Promise((resolve) => {
      const check = () => {
        if (!document.querySelector(selector)) return;
        changes.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
      };
      const changes = new MutationObserver(check);
      changes.observe(document, { childList: true, subtree: true });
      check();
    });
  window.firstPage = window.painted(".row, .paging");
}

const browser = await launch();
const context = await browser.newContext({ baseURL: url, viewport: { width: 1440, height: 900 } });
await context.addInitScript(instrument);
await context.request.post("/sign-in", { form: { token }, headers: { origin: url } });
const page = await context.newPage();
const devtools = await context.newCDPSession(page);

/** @param {string} path @param {boolean} isCached */
async function drawnMs(path, isCached) {
  const samples = [];
  while (samples.length < LOADS) {
    await sleep(REST_MS);
    if (!isCached) await devtools.send("Network.clearBrowserCache");
    await page.goto(`${path}?project=${project}`);
    samples.push(await page.evaluate(() => window.firstPage));
  }
  return samples;
}

/** @param {number} seq @param {number} sentAt */
async function shownMs(seq, sentAt) {
  return (
    (await page.evaluate(
      async (seq) => performance.timeOrigin + (await window.painted(`[data-seq="${seq}"]`)),
      seq,
    )) - sentAt
  );
}

async function newRowMs() {
  const samples = [];
  for (let seq = await send("first"); samples.length < NEW_ROWS;) {
    await sleep(REST_MS);
    const shown = shownMs(++seq, 0);
    await sleep(20);
    const sentAt = now();
    assert.equal(await send(`new ${seq}${BODY}`), seq);
    samples.push((await shown) - sentAt);
  }
  return samples;
}

/** Types into the composer while rows pour in. @param {number} part */
async function flood(part) {
  const [began, count, sends, keyMs] = [now(), FLOOD_ROWS_PER_S * FLOOD_PART_S, [], []];
  const typing = (async () => {
    while (sends.length < count) {
      const pressedAt = now();
      await page.keyboard.press("a");
      await page.evaluate(() => window.painted("textarea"));
      keyMs.push(now() - pressedAt);
      await sleep(REST_MS);
    }
  })();
  while (sends.length < count) {
    const due = Math.min(count, ((now() - began) * FLOOD_ROWS_PER_S) / 1000);
    while (sends.length < due) sends.push(send(`${part}.${sends.length}${BODY}`));
    await sleep(5);
  }
  const [lastSeq, ended] = [Math.max(...(await Promise.all(sends))), now()];
  const behindMs = await shownMs(lastSeq, ended);
  await typing;
  await devtools.send("HeapProfiler.collectGarbage");
  const [{ usedSize }, { nodes }] = [
    await devtools.send("Runtime.getHeapUsage"),
    await devtools.send("Memory.getDOMCounters"),
  ];
  return {
    rows_per_s: (1000 * count) / (ended - began),
    key_ms: keyMs,
    behind_ms: behindMs,
    heap_bytes: usedSize,
    nodes,
  };
}

try {
  const log_ms = await drawnMs("/log", false);
  const uncached_ms = await drawnMs("/", false);
  await sleep(REST_MS);
  const first_load_bytes = await page.evaluate(() =>
    performance.getEntries().reduce((sum, it) => sum + (it.transferSize ?? 0), 0),
  );
  const cached_ms = await drawnMs("/", true);
  const new_row_ms = await newRowMs();
  await page.locator("textarea").focus();
  const floods = [];
  while (floods.length < FLOOD_PARTS) floods.push(await flood(floods.length));
  console.log(
    JSON.stringify({ log_ms, uncached_ms, cached_ms, first_load_bytes, new_row_ms, floods }),
  );
} finally {
  connections.destroy();
  await browser.close();
}
