// Starts a real node for the tests of one file.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

export const binary = process.env.HUBBUB_BIN ?? join(import.meta.dirname, "../../target/debug/hubbub");
export const token = "the-admin-token-of-a-test";

/**
 * Resolves once the node is ready. It stops when the file's tests have ended.
 * @param {Record<string, string>} [settings]
 * @returns {Promise<{url: string, home: string, process: import("node:child_process").ChildProcess}>}
 */
export async function startNode(settings = {}) {
  const home = mkdtempSync(join(tmpdir(), "hubbub-"));
  const node = spawn(binary, ["serve", "--listen", "127.0.0.1:0"], {
    env: { HOME: home, HUBBUB_ADMIN_TOKEN: token, HUBBUB_EMBEDDING_MODEL: "none", ...settings },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(node, "exit");
  after(async () => {
    node.kill();
    await exited;
    rmSync(home, { recursive: true });
  });
  let log = "";
  for await (const line of createInterface(node.stderr)) {
    const url = line.match(/ready at (\S+)/)?.[1];
    if (url) {
      node.stderr.resume();
      return { url, home, process: node };
    }
    log += `${line}\n`;
  }
  throw new Error(`The node did not start:\n${log}`);
}
