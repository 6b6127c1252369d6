// Calls to the node. The sign-in cookie goes along by itself.

import { sleep } from "./timing.js";

const TIMEOUT_MS = 15_000;
/** Long enough to sit out a failover. */
const RETRY_PAUSES_MS = [100, 250, 500, 1000, 2000, 4000];

/** @type {Viewer} */
export const viewer = JSON.parse(document.body.dataset.viewer ?? "");

/** @param {string} scope */
export const may = (scope) => viewer.scopes.includes(scope);
export const maySpeak = may("human") && may("messages:write");

/** @param {string} url @param {RequestInit} [options] */
export async function request(url, options) {
  for (let attempt = 0; ; attempt++) {
    const response = await fetch(url, {
      signal: AbortSignal.timeout(TIMEOUT_MS),
      ...options,
    }).catch(() => undefined);
    if (response?.ok) return response;
    // The node answers this address with its sign-in form.
    if (response?.status === 401 && !options?.headers) location.reload();
    const isPassing = !response || response.status >= 500 || response.status === 429;
    // A token takes no idempotency key, so each attempt could make one.
    if (!isPassing || attempt === RETRY_PAUSES_MS.length || url.endsWith("/token_create")) {
      const refusal = await response?.json().catch(() => undefined);
      throw new Error(refusal?.error?.message ?? "The node does not answer.");
    }
    await sleep(RETRY_PAUSES_MS[attempt]);
  }
}

/**
 * @template {keyof Results} Tool
 * @param {Tool} tool @param {object} [input]
 * @param {string} [token] For what the cookie may not do.
 * @returns {Promise<Results[Tool]>}
 */
export async function call(tool, input = {}, token = undefined) {
  const response = await request(`/api/tools/${tool}`, {
    method: "POST",
    body: JSON.stringify(input),
    headers: token ? { authorization: `Bearer ${token.trim()}` } : undefined,
  });
  return response.json();
}

/** `crypto.randomUUID` is missing over plain HTTP. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * A call that takes effect once, however often it is retried.
 * @template {keyof Results} Tool
 * @param {Tool} tool @param {object} input
 */
export const write = (tool, input) => call(tool, { idempotency_key: newKey(), ...input });

/** @param {string} project @param {File} file */
export async function upload(project, file) {
  const { id, put_url } = await write("file_upload_begin", {
    project,
    name: file.name,
    size: file.size,
  });
  // Behind a proxy, the node may not know the address by which this page reaches it.
  const { pathname, search } = new URL(put_url, location.href);
  await request(pathname + search, { method: "PUT", body: file, signal: null });
  return write("file_upload_commit", { project, id });
}
