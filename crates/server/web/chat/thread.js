// The panel with one thread: a task's rows, those about one subject, or a row and its replies.

import { h, redraw } from "../app/dom.js";
import { go, panelLink } from "../app/route.js";
import { empty, iconButton, pill, select, shortName } from "../app/widgets.js";
import { composer } from "./composer.js";
import { Timeline } from "./timeline.js";

/**
 * A thread's rows can differ in audience. Once it shows, the choice stays as it is.
 * @param {string} me
 */
function audienceChoice(me) {
  const element = select("Who reads the reply", "readers", []);
  element.hidden = true;
  /** The newest row of each audience. @type {Map<string, number>} */
  const newest = new Map();
  const textOf = (/** @type {Row} */ { audience }) =>
    audience
      ? `Only to ${
          audience
            .filter((it) => it !== me)
            .map(shortName)
            .join(", ") || "self"
        }`
      : "To everyone";
  const offer = (/** @type {Row[]} */ rows) => {
    if (rows.length === 0) return;
    const chosen = element.hidden ? textOf(rows[rows.length - 1]) : element.value;
    for (const row of rows) newest.set(textOf(row), row.seq);
    redraw(
      element,
      [...newest.keys()].map((text) => h("option", {}, text)),
    );
    Object.assign(element, {
      value: chosen,
      hidden: newest.size === 1 && newest.has("To everyone"),
    });
  };
  return { element, offer, answered: () => newest.get(element.value) };
}

/** @param {Context} context */
export function threadPanel(context) {
  const {
    route: { task, subject_ref, thread },
    project,
    signal,
  } = context;
  const filter = task ? { task } : subject_ref ? { subject_ref } : { thread: [Number(thread)] };
  const whenEmpty = () =>
    empty("reply", "No such thread", "It has expired, or it is not yours to read.");
  const readers = audienceChoice(project.me);
  const timeline = new Timeline(context, filter, {
    whenEmpty,
    isThread: true,
    onDraw: readers.offer,
  });
  const writing = composer(context, {
    label: `Reply to ${task ?? subject_ref ?? `row ${thread}`}`,
    kind: task ? "task" : "thread",
    arguments: () => ({
      task_id: task,
      reply_to: readers.answered() ?? (task ? undefined : thread),
      subject_ref,
    }),
    tool: readers.element,
    onSent: () => timeline.showNewest(),
  });
  const about = h("div.about");
  project.watch(signal, () => {
    const { state, holder } = project.task(task) ?? {};
    redraw(
      about,
      state
        ? [pill(state), holder && ` with ${shortName(holder)}`]
        : subject_ref && h("bdi", {}, subject_ref),
    );
  });
  return h(
    "aside.thread.chat",
    { "aria-label": "Thread", tabindex: -1 },
    h(
      "header.bar",
      {},
      h("h2", {}, task ? `Task ${task}` : "Thread"),
      about,
      iconButton("close", "Close the thread", () => go(panelLink({}))),
    ),
    timeline.element,
    writing,
  );
}
