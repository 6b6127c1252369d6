// Beside the messages: what waits for the person, and what each agent is doing.

import { h, redraw } from "../app/dom.js";
import { avatar, ago, nameOf, taskLink } from "../app/widgets.js";

const LISTED_MAX = 50;

/** @param {Context["project"]} project */
function attention(project) {
  /** @param {string} tone @param {Child} why @param {Task} task */
  const note = (tone, why, task) =>
    h("div.note", { "data-tone": tone, "data-key": task.task_id }, h("p", {}, why), taskLink(task));
  const notes = [
    ...project
      .awaitingVerdict()
      .map((task) =>
        note("review", [nameOf(task.holder ?? task.asker), " waits for a verdict"], task),
      ),
    ...project.agents
      .filter((peer) => project.isStuck(peer))
      .map(({ agent }) =>
        note("fail", [nameOf(agent), " is offline and holds"], project.heldBy(agent)[0]),
      ),
  ];
  return notes.length > 0 && [h("h2", {}, "Needs you"), notes.slice(0, LISTED_MAX)];
}

/** @param {Context["project"]} project @param {Peer} peer */
function line(project, peer) {
  const doing = peer.status ?? project.heldBy(peer.agent)[0]?.subject ?? peer.role;
  return h(
    "li",
    { "data-key": peer.agent },
    avatar(peer.agent, peer.online),
    h(
      "div",
      {},
      h(
        "div.meta",
        {},
        nameOf(peer.agent),
        h("bdi.muted", {}, peer.harness),
        peer.unread > 0 && h("span.count", {}, `${peer.unread} unread`),
      ),
      h(
        "p.muted",
        { dir: "auto" },
        peer.online ? (doing ?? "Online") : ["Offline, seen ", ago(peer.last_seen)],
      ),
    ),
  );
}

/** @param {Context} context */
export function glance({ project, signal }) {
  const panel = h("aside.glance", { "aria-label": "At a glance", tabindex: 0 });
  project.watch(signal, () => {
    const lines = project.agents.slice(0, LISTED_MAX).map((peer) => line(project, peer));
    redraw(
      panel,
      h("div", {}, attention(project)),
      h("h2", {}, "Agents"),
      lines.length > 0
        ? h("ul", {}, lines)
        : project.isLoaded && h("p.muted", {}, "None has joined yet."),
    );
  });
  return panel;
}
