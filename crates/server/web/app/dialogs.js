// What shows above the page: notices, and forms that need an answer.

import { request } from "./api.js";
import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { problem } from "./widgets.js";

const NOTICE_MS = 5000;

export const notices = h("div.notices", { role: "status" });
let noticeTimer = 0;

/** @param {string} text */
export function notify(text) {
  notices.replaceChildren(h("p", {}, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notices.replaceChildren(), NOTICE_MS);
}

/** @param {HTMLFormElement} form */
export const valuesOf = (form) =>
  /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));

/**
 * It stays open, with the reason, if `submit` fails.
 * @param {string} title @param {Child} content
 * @param {string} [verb] @param {(values: Record<string, string>) => Promise<unknown>} [submit]
 */
export function dialog(title, content, verb, submit) {
  const box = h("dialog.card", { "aria-label": title });
  const [outcome, confirm] = [h("div"), h("button.primary", {}, verb)];
  const close = h(
    "button",
    { type: "button", onclick: () => box.close() },
    verb ? "Cancel" : "Close",
  );
  const form = h(
    "form.stack",
    {},
    h("h2", {}, title),
    content,
    outcome,
    h("div.buttons", {}, close, verb && confirm),
  );
  box.append(form);
  box.onclose = () => box.remove();
  form.onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit?.(valuesOf(form));
      box.close();
    } catch (error) {
      redraw(outcome, problem(error));
    }
    confirm.disabled = false;
  };
  document.body.append(box);
  box.showModal();
}

/** @param {string} what @param {string} text */
export async function copy(what, text) {
  try {
    await navigator.clipboard.writeText(text);
    notify(`Copied ${what}.`);
  } catch {
    // Over plain HTTP a page gets no clipboard.
    const area = h("textarea", { readonly: true, rows: 10, "aria-label": what }, text);
    dialog(`Copy ${what}`, area);
    area.select();
  }
}

/** @param {string} project @param {string} room */
export function joinPromptButton(project, room) {
  const onclick = async () => {
    const response = await request(`/join-prompt?${new URLSearchParams({ project, room })}`);
    await copy("the join prompt", await response.text());
  };
  return h(
    "button",
    { onclick, "aria-label": "Copy join prompt" },
    icon("copy"),
    h("span.wide", {}, "Copy join prompt"),
  );
}
