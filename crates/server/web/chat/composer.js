// Where the person writes: talk, a direct message, a task, or an act on one.

import { call, may, maySpeak, newKey, upload } from "../app/api.js";
import { h, redraw } from "../app/dom.js";
import { icon } from "../app/icons.js";
import { iconButton, problem, select, shortName } from "../app/widgets.js";

/** @type {[string, string][]} */
const NEW_ACTS = [
  ["", "Message"],
  ["ask", "Task"],
];
/** @type {[string, string][]} */
const TASK_ACTS = [
  ["", "Comment"],
  ["approve", "Approve"],
  ["deny", "Deny"],
  ["delegate", "Hand over"],
  ["done", "Mark done"],
  ["cancel", "Cancel task"],
];

/**
 * Unsent text outlives a look at another view, and so does whom it is for.
 * @type {Map<string, {text: string, to: string, act: string}>}
 */
const drafts = new Map();

/**
 * @typedef {object} Place
 * @property {string} label
 * @property {"room" | "direct" | "thread" | "task"} kind
 * @property {() => object} arguments Those of `send` that put a row there.
 * @property {() => unknown} onSent
 * @property {Child} [tool] One more control.
 */

/** @param {Context} context @param {Place} place */
export function composer({ project, signal }, place) {
  if (!maySpeak)
    return h(
      "p.composer.muted",
      {},
      "To write here, sign in with a token that has the scopes human and messages:write.",
    );
  const [draftKey, firstPlace] = [
    `${project.name} ${place.label}`,
    JSON.stringify(place.arguments()),
  ];
  const draft = drafts.get(draftKey);
  const text = h(
    "textarea",
    { rows: 1, placeholder: place.label, "aria-label": place.label, dir: "auto" },
    draft?.text,
  );
  const act = select("Kind of message", "act", place.kind === "task" ? TASK_ACTS : NEW_ACTS);
  const [to, chips, outcome, send] = [
    select("To", "to", []),
    h("div.files"),
    h("div"),
    h("button.primary", {}, "Send"),
  ];
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  /** Each file, and its id once it is stored. @type {Map<File, string | undefined>} */
  const files = new Map();
  // Sending the same again after a lost reply must not make a second row.
  let attempt = { content: "", key: "" };

  if (draft?.text) {
    redraw(to, h("option", { value: draft.to }));
    act.value = draft.act;
  }
  // A thread's choice of readers starts anew, so text for other readers than those is not kept.
  const keepDraft = () =>
    place.tool && JSON.stringify(place.arguments()) !== firstPlace
      ? drafts.delete(draftKey)
      : drafts.set(draftKey, { text: text.value, to: to.value, act: act.value });

  const isAssigning = () => act.value === "ask" || act.value === "delegate";

  function draw() {
    const chosen = to.value;
    const needsOne = place.kind === "direct" || act.value === "delegate";
    const nobody = needsOne ? "Choose an agent…" : isAssigning() ? "For anyone" : "To everyone";
    // An addressee who drops off the list stays chosen, lest a private row go to everyone.
    const agents = new Set(
      [...project.peers.map((peer) => peer.agent), chosen].filter((it) => it && it !== project.me),
    );
    const option = (/** @type {string} */ value) =>
      h("option", { value }, `${isAssigning() ? "For" : "Only to"} ${shortName(value)}`);
    redraw(to, h("option", { value: "" }, nobody), [...agents].sort().map(option));
    Object.assign(to, { value: chosen, required: needsOne });
    to.hidden = place.kind === "thread" || (place.kind === "task" && !needsOne);
    redraw(
      chips,
      [...files.keys()].map((file) =>
        h(
          "span.tag",
          {},
          h("bdi", {}, file.name),
          iconButton("close", `Remove ${file.name}`, () => files.delete(file) && draw()),
        ),
      ),
    );
  }

  /** @param {Iterable<File>} chosen */
  function attach(chosen) {
    for (const file of chosen) files.set(file, undefined);
    picker.value = "";
    draw();
  }

  async function post() {
    const [body, addressee] = [text.value, to.hidden ? "" : to.value];
    const message = {
      project: project.name,
      ...place.arguments(),
      body,
      act: act.value,
      assignee: isAssigning() ? addressee : undefined,
      audience: addressee && (place.kind === "direct" || !isAssigning()) ? [addressee] : undefined,
    };
    for (const [file, id] of files) files.set(file, id ?? (await upload(project.name, file)).id);
    const input = { ...message, files: [...files.values()] };
    if (attempt.content !== JSON.stringify(input))
      attempt = { content: JSON.stringify(input), key: newKey() };
    await call("send", { ...input, idempotency_key: attempt.key });
    attempt.content = "";
    // What was typed while it was on its way stays.
    if (text.value.startsWith(body)) text.value = text.value.slice(body.length);
    files.clear();
    if (isAssigning() && place.kind !== "direct") to.value = "";
    act.value = "";
    keepDraft();
    place.onSent();
  }

  const form = h(
    "form.composer",
    {},
    outcome,
    h(
      "div.box",
      {},
      text,
      chips,
      h(
        "div.tools",
        {},
        place.kind !== "thread" && act,
        to,
        place.tool,
        may("files:write") &&
          h(
            "button.quiet",
            { type: "button", onclick: () => picker.click(), "aria-label": "Attach a file" },
            icon("file"),
            h("span.wide", {}, "Attach"),
          ),
        picker,
        send,
      ),
    ),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (send.disabled || !(text.value.trim() || files.size > 0)) return text.focus();
    send.disabled = true;
    redraw(outcome, await post().then(() => undefined, problem));
    send.disabled = false;
    draw();
  };
  text.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.oninput = keepDraft;
  signal.addEventListener("abort", keepDraft);
  text.onpaste = (event) => attach(event.clipboardData?.files ?? []);
  picker.onchange = () => attach(picker.files ?? []);
  act.onchange = draw;
  project.watch(signal, draw);
  return form;
}
