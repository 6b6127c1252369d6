// Every agent: whether it is there, what it is doing, and what lies with it.

import { h, redraw } from "../app/dom.js";
import { ago, avatar, counted, nameOf, pill, taskLink } from "../app/widgets.js";
import { welcome } from "../chat/welcome.js";

const LISTED_MAX = 10;

/** @param {string} term @param {Child[]} items */
function fact(term, items) {
  const rest = items.length - LISTED_MAX;
  const shown = [...items.slice(0, LISTED_MAX), rest > 0 && `and ${rest} more`];
  return [h("dt", {}, term), h("dd", {}, items.length > 0 ? shown : h("span.muted", {}, "None"))];
}

/** @param {Context["project"]} project @param {Peer} peer */
function card(project, peer) {
  const { agent, online, harness, role, status, unread, reserved = [] } = peer;
  const presence = online
    ? pill("online", "done")
    : pill("offline", project.isStuck(peer) ? "fail" : "cancel");
  return h(
    "article.card.agent",
    { "data-key": agent },
    h(
      "header",
      {},
      avatar(agent, online),
      h(
        "div",
        {},
        h("h2", {}, nameOf(agent)),
        h("p.muted", { dir: "auto" }, [harness, role].filter(Boolean).join(" · ")),
      ),
      presence,
    ),
    h("p.status", { dir: "auto" }, status ?? h("span.muted", {}, "No status")),
    h(
      "dl",
      {},
      fact("Tasks", project.heldBy(agent).map(taskLink)),
      fact(
        "Paths",
        reserved.map((path) => h("code", {}, path)),
      ),
      fact("Backlog", unread > 0 ? [pill(counted(unread, "unread row"), "review")] : []),
      fact("Seen", [online ? "now" : ago(peer.last_seen)]),
    ),
  );
}

/** @param {Context} context @returns {View} */
export function show({ project, signal }) {
  const [content, about] = [h("div.page", { tabindex: 0 }), h("span")];
  project.watch(signal, () => {
    const { agents, isLoaded } = project;
    redraw(
      about,
      agents.length > 0 &&
        `${agents.filter((peer) => peer.online).length} of ${agents.length} online`,
    );
    redraw(
      content,
      agents.length > 0
        ? h(
            "div.cards",
            {},
            agents.map((peer) => card(project, peer)),
          )
        : isLoaded && welcome(project.name, "main"),
    );
  });
  return { title: "Agents", about, content };
}
