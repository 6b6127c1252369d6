// The scenarios of the MCP conformance suite that apply to a server with tools of its own.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";

import { startNode, token } from "./hubbub.js";

const suite = join(import.meta.dirname, "node_modules/.bin/conformance");
const baseline = join(import.meta.dirname, "conformance-baseline.yml");
const scenarios = {
  "2025-11-25": [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "dns-rebinding-protection",
  ],
  "2026-07-28": [
    "server-stateless",
    "tools-list",
    "resources-list",
    "prompts-list",
    "dns-rebinding-protection",
    "http-header-validation",
    "sep-2164-resource-not-found",
    "caching",
  ],
};

const { url, home } = await startNode();

// The suite cannot send a token. This adds one, and passes all else on as it came, Host included.
const proxy = createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${token}`];
  const forwarded = request(url + incoming.url, { method: incoming.method, headers }, (reply) => {
    reply.pipe(outgoing.writeHead(reply.statusCode, reply.rawHeaders));
  });
  incoming.pipe(forwarded.on("error", (error) => outgoing.destroy(error)));
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
after(() => proxy.close());
const endpoint = `http://127.0.0.1:${proxy.address().port}/mcp`;

for (const [version, names] of Object.entries(scenarios)) {
  for (const name of names) {
    test(`${name} at ${version}`, async (context) => {
      const options = ["--url", endpoint, "--scenario", name, "--spec-version", version];
      const command = [suite, "server", ...options, "--expected-failures", baseline];
      const { stdout } = await promisify(execFile)(process.execPath, command, { cwd: home }).catch((error) =>
        context.assert.fail(error.stdout + error.stderr),
      );
      // A scenario that was skipped would exit with 0 too.
      context.assert.match(stdout, /Passed: [1-9]/);
      context.diagnostic(stdout.match(/Passed: .*/)[0]);
    });
  }
}
