// For admins: the nodes, and each Raft group's leader and replicas.

import { call } from "../app/api.js";
import { h } from "../app/dom.js";
import { counted, pill, table, tag } from "../app/widgets.js";
import { loaded } from "./loading.js";

const POLL_MS = 2000;

/** @param {ClusterNode} node @param {Group[]} groups */
function card({ name, live, address, zone, standing }, groups) {
  const leads = groups.filter((group) => group.leader === name).length;
  const holds = groups.filter((group) => group.replicas.includes(name)).length;
  return h(
    "article.card.node",
    { "data-key": name },
    h(
      "header",
      {},
      h("h2", {}, name),
      standing && pill(standing, "review"),
      live ? pill("live", "done") : pill("down", "fail"),
    ),
    h("p", {}, `Leads ${leads} of its ${counted(holds, "group")}`),
    h("p.muted", {}, [address, zone].filter(Boolean).join(" · ")),
  );
}

/** @param {Group} group @param {ClusterNode} node */
function replica({ leader, replicas, lagging }, { name, live }) {
  const lag = lagging?.find((it) => it.node === name)?.entries;
  if (leader === name) return pill("leader", "ask");
  if (lag) return pill(`${lag.toLocaleString()} behind`, live ? "review" : "fail");
  return (
    replicas.includes(name) &&
    (live && leader ? h("span.muted", {}, "caught up") : pill(live ? "no leader" : "down", "fail"))
  );
}

/** @param {Cluster} cluster */
function overview({ healthy, nodes, groups, projects }) {
  const line = (/** @type {Group} */ group) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, group.group),
      h("td", {}, group.healthy ? pill("healthy", "done") : pill("degraded", "fail")),
      nodes.map((node) => h("td", {}, replica(group, node))),
      h(
        "td",
        {},
        projects.filter((it) => it.group === group.group).map((it) => [tag(it.project), " "]),
      ),
    );
  return [
    h(
      "p.banner",
      { "data-tone": healthy ? "done" : "fail" },
      healthy
        ? "Every group has a leader and all of its replicas."
        : "A group lacks a leader or a replica.",
    ),
    h(
      "div.cards",
      {},
      nodes.map((node) => card(node, groups)),
    ),
    table(
      "Groups",
      ["Group", "State", ...nodes.map((node) => node.name), "Projects"],
      groups.map(line),
    ),
  ];
}

/** @param {Context} context @returns {View} */
export function show({ signal }) {
  const { element } = loaded(signal, POLL_MS, () => call("cluster_status").then(overview));
  return { title: "Cluster", content: h("div.page", {}, element) };
}
