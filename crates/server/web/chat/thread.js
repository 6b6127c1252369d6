// The panel with one thread: a task's rows, those about one subject, or a row and its replies.

import { h, redraw } from "../app/dom.js";
import { go, panelLink } from "../app/route.js";
import { empty, iconButton, pill, shortName } from "../app/widgets.js";
import { composer } from "./composer.js";
import { Timeline } from "./timeline.js";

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
  const timeline = new Timeline(context, filter, { whenEmpty, isThread: true });
  const writing = composer(context, {
    label: `Reply to ${task ?? subject_ref ?? `row ${thread}`}`,
    kind: task ? "task" : "thread",
    // Answering the newest row keeps its audience, which may be narrower than the first one's.
    arguments: () =>
      task ? { task_id: task } : { reply_to: timeline.stretch.rows.at(-1)?.seq ?? Number(thread) },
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
