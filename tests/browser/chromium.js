// The machine's own Chromium: the one in CHROMIUM, or on the PATH.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export function launch() {
  const folders = process.env.PATH.split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const executablePath =
    process.env.CHROMIUM ??
    names.flatMap((name) => folders.map((it) => join(it, name))).find(existsSync);
  if (!executablePath) throw new Error("Install Chromium, or name it in CHROMIUM.");
  return chromium.launch({
    executablePath,
    args: ["--disable-background-networking", "--disable-gpu", "--disable-quic"],
  });
}
