// The task board. A card opens its task's thread, where the person can step in.

import { h, redraw } from "../app/dom.js";
import { panelLink } from "../app/route.js";
import { ago, avatar, empty, nameOf, pill, shortName } from "../app/widgets.js";
import { verdictButtons } from "../chat/row.js";

const CARDS_MAX = 100;
const COLUMNS = [
  { title: "Open", states: ["open", "blocked"] },
  { title: "In progress", states: ["claimed"] },
  { title: "In review", states: ["review"] },
  { title: "Lately closed", states: ["done", "failed", "cancelled"] },
];

/** @param {Context["project"]} project @param {Task} task @param {boolean} isStateObvious */
function card(project, task, isStateObvious) {
  const { task_id, subject, state, holder, reviewer, verdict, after } = task;
  const online = project.peers.find((peer) => peer.agent === holder)?.online;
  return h(
    "article.card.task",
    { "data-key": task_id },
    h(
      "div.meta",
      {},
      h("span.id", {}, task_id),
      h("span.muted", {}, `#${task.room}`),
      !isStateObvious && pill(state),
      state === "claimed" &&
        verdict &&
        pill(verdict === "approve" ? "approved" : "denied", verdict),
    ),
    h("a.subject", { href: panelLink({ task: task_id }), dir: "auto" }, subject || task_id),
    after && h("p.muted", {}, `After ${after.join(", ")}`),
    reviewer &&
      h("p.muted", {}, `For review by ${reviewer === project.me ? "you" : shortName(reviewer)}`),
    h(
      "footer",
      {},
      holder
        ? [avatar(holder, online), nameOf(holder)]
        : h("span.muted", {}, `From ${shortName(task.asker)}`),
      state === "claimed" && online === false && pill("offline", "fail"),
      ago(task.updated_at),
    ),
    project.mayJudge(task) && verdictButtons(project, task_id),
  );
}

/** @param {Context["project"]} project @param {typeof COLUMNS[number]} column */
function column(project, { title, states }) {
  const tasks = project.tasks.filter((task) => states.includes(task.state));
  return h(
    "section.column",
    { "aria-label": title, "data-tone": states[0] },
    h("h2", {}, title, h("span.count", {}, tasks.length)),
    tasks.slice(0, CARDS_MAX).map((task) => card(project, task, task.state === states[0])),
    tasks.length > CARDS_MAX && h("p.muted", {}, `and ${tasks.length - CARDS_MAX} more`),
  );
}

/** @param {Context} context @returns {View} */
export function show({ project, signal }) {
  const content = h("div.page", { tabindex: 0 });
  project.watch(signal, () => {
    const nothing = empty(
      "tasks",
      "No tasks yet",
      "In a room, change “Message” to “Task” and say what needs doing.",
    );
    redraw(
      content,
      project.tasks.length > 0
        ? h(
            "div.board",
            {},
            COLUMNS.map((it) => column(project, it)),
          )
        : project.isLoaded && nothing,
    );
  });
  return { title: "Tasks", content };
}
