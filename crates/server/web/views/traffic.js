// Who talks to whom, and how busy each room has been.

import { call } from "../app/api.js";
import { h, svg } from "../app/dom.js";
import { clock, counted, empty, hueOf, nameOf, table } from "../app/widgets.js";
import { loaded, tabs } from "./loading.js";
import { talkGraph } from "./talk-graph.js";

const POLL_MS = 5000;
const ROOMS_MAX = 20;
const PAIRS_MAX = 8;
const CHART_HEIGHT = 48;
/** @type {[string, string][]} */
const SPANS = [
  ["15m", "15 min"],
  ["1h", "Hour"],
  ["24h", "Day"],
  ["7d", "Week"],
];

/** All rooms share one scale. @param {Traffic} traffic */
function roomCharts({ rooms, start, step_ms }) {
  const peak = Math.max(...rooms.flatMap((room) => room.counts));
  const at = (/** @type {number} */ step) => clock(Date.parse(start) + step * step_ms);
  const bar = (/** @type {number} */ rows, /** @type {number} */ step) => {
    const height = Math.max(2, (rows / peak) * CHART_HEIGHT);
    return (
      rows > 0 &&
      svg(
        "rect",
        { x: step * 10 + 1, width: 8, y: CHART_HEIGHT - height, height, rx: 1.5 },
        svg("title", {}, `${at(step)}: ${counted(rows, "row")}`),
      )
    );
  };
  const chart = (/** @type {Traffic["rooms"][number]} */ { room, counts }) => {
    const rows = counted(
      counts.reduce((sum, it) => sum + it),
      "row",
    );
    const frame = {
      viewBox: `0 0 ${counts.length * 10} ${CHART_HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${rows} in ${room}`,
    };
    return h(
      "div.room-chart",
      { "data-hue": hueOf(room) },
      h("p", {}, h("b", {}, `#${room}`), h("span.muted", {}, rows)),
      svg("svg", frame, counts.map(bar)),
    );
  };
  return [
    rooms.slice(0, ROOMS_MAX).map(chart),
    h(
      "p.axis.muted",
      {},
      h("span", {}, at(0)),
      h("span", {}, `The tallest bar is ${counted(peak, "row")}`),
      h("span", {}, at(rooms[0].counts.length)),
    ),
  ];
}

/** @param {Traffic} traffic */
function pictures(traffic) {
  if (traffic.rooms.length === 0)
    return empty("traffic", "All quiet", "Nothing was said in this time.");
  const pair = (/** @type {Traffic["talk"][number]} */ { from, to, rows }) =>
    h(
      "tr",
      {},
      [nameOf(from), nameOf(to), rows.toLocaleString()].map((cell) => h("td", {}, cell)),
    );
  return [
    traffic.truncated &&
      h("p.muted", {}, "These count only the newest rows, from the time under the bars."),
    h(
      "div.halves",
      {},
      h(
        "section.card",
        {},
        h("h2", {}, "Who talks to whom"),
        h("p.muted", {}, "Direct messages, replies, and rows in another's task."),
        talkGraph(traffic),
      ),
      h(
        "div.stack",
        {},
        h("section.card", {}, h("h2", {}, "Rows per room"), roomCharts(traffic)),
        traffic.talk.length > 0 &&
          table(
            "Busiest pairs",
            ["From", "To", "Rows"],
            traffic.talk.slice(0, PAIRS_MAX).map(pair),
          ),
      ),
    ),
  ];
}

/** @param {Context} context @returns {View} */
export function show({ route: { since = "24h" }, project, signal }) {
  const { element } = loaded(signal, POLL_MS, () =>
    call("read_traffic", { project: project.name, since }).then(pictures),
  );
  return { title: "Traffic", content: h("div.page", {}, tabs("since", SPANS, since), element) };
}
