// The dashboard behind a load balancer, while the node that serves it and leads its project dies.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { test } from "node:test";
import { startNode } from "../interop/hubbub.js";
import { becomes, bodies, caller, listen, numbered, signedIn } from "./world.js";

async function startCluster() {
  // Each node has a loopback address of its own, which no outgoing connection takes a port of.
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.2"), "listening");
  const addresses = [2, 3, 4].map((host) => `127.0.0.${host}:${probe.address().port}`);
  await once(probe.close(), "close");
  const common = {
    HUBBUB_SEEDS: addresses.join(),
    HUBBUB_BOOTSTRAP_SIZE: "3",
    HUBBUB_CLUSTER_SECRET: "the-cluster-secret-of-a-test",
  };
  return Promise.all(
    addresses.map((address, index) =>
      startNode({ ...common, HUBBUB_CLUSTER_LISTEN: address, HUBBUB_NODE_NAME: `n${index}` }),
    ),
  );
}

/** Passes connections on to `target`, and can leave the streams among them open but silent. */
class Balancer {
  /** @type {Set<import("node:net").Socket>} */
  streams = new Set();

  /** @param {string} target */
  constructor(target) {
    this.target = target;
  }

  server = createServer((client) => {
    const node = connect(new URL(this.target).port, "127.0.0.1");
    client.on("data", (bytes) => bytes.includes("GET /api/events") && this.streams.add(node));
    for (const [from, to] of [
      [client, node],
      [node, client],
    ])
      from.on("error", () => to.destroy()).pipe(to);
  });

  freezeStreams() {
    for (const stream of this.streams) stream.unpipe();
  }
}

const nodes = await startCluster();

test("the timeline goes on with no gap and no repeat", async (t) => {
  const status = () => caller(nodes[0].url)("cluster_status");
  await becomes(async () => (await status()).healthy, true);
  const leader = nodes[(await status()).projects[0].leader.slice(1)];
  const [writer, spare] = nodes.filter((node) => node !== leader);
  const balancer = new Balancer(leader.url);
  const page = await signedIn(
    t,
    `http://127.0.0.1:${await listen(t, balancer.server)}/?project=default`,
  );
  await page.getByText("Live", { exact: true }).waitFor();
  await page.evaluate(() => (window.neverReloaded = true));
  const send = async (/** @type {string[]} */ all) => {
    for (const body of all)
      await becomes(
        async () => (await caller(writer.url)("send", { body, idempotency_key: body })).room,
        "main",
      );
  };

  await send(numbered(20));
  await becomes(() => bodies(page), numbered(20));
  const meanwhile = send(numbered(80, 21));
  leader.process.kill("SIGKILL");
  await page.getByText("Connecting…").waitFor();
  await meanwhile;
  balancer.target = spare.url;
  await send(numbered(20, 101));
  await becomes(() => bodies(page), numbered(120));

  balancer.freezeStreams();
  await page.locator("textarea").fill("row 121");
  await page.keyboard.press("Enter");
  await becomes(() => bodies(page), numbered(121));
  assert.equal(await page.evaluate(() => window.neverReloaded), true);

  await page.getByRole("link", { name: "Cluster" }).click();
  await page.getByText("A group lacks a leader or a replica.").waitFor();
  await page
    .getByText(/^\d+ behind$/)
    .first()
    .waitFor();
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/cluster-degraded.png` });
});
