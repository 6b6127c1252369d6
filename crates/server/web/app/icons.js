import { svg } from "./dom.js";

/** Strokes on a grid of 20 by 20. */
const PATHS = {
  agents:
    "M5 7h10a2 2 0 0 1 2 2v6a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V9a2 2 0 0 1 2-2zM10 7V3M7.5 11v2M12.5 11v2",
  all: "M3 5h14M3 10h14M3 15h9",
  check: "M4 10.5l4 4 8-9",
  close: "M5 5l10 10M15 5L5 15",
  cluster: "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.1M6 14h.1",
  copy: "M7 7h10v10H7zM13 4V3H3v10h1",
  direct: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
  down: "M10 4v12M5 11l5 5 5-5",
  file: "M5 2.5h6l4.5 4.5v10.5H5zM11 2.5V7h4.5",
  log: "M3 4h14v12H3zM3 8h14M8 8v8",
  memory: "M5 3h10v14l-5-4-5 4z",
  menu: "M3 5h14M3 10h14M3 15h14",
  out: "M8 3H4v14h4M9 10h8M14 7l3 3-3 3",
  plus: "M10 4v12M4 10h12",
  reply: "M8 4L3 9l5 5M3 9h9a5 5 0 0 1 5 5v2",
  room: "M8 3L6.5 17M13.5 3L12 17M4 7.5h13M3 12.5h13",
  search: "M9 3.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM13 13l4 4",
  tasks: "M3 3h14v14H3zM7 10l2.2 2.2L13 8",
  theme: "M16.5 11.5A7 7 0 1 1 8.5 3.5a5.7 5.7 0 0 0 8 8z",
  tokens: "M6.5 10a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM9 11l8-8M14 6l2.5 2.5",
  traffic: "M2 10h3l3-6 4 12 3-6h3",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg(
    "svg.icon",
    { viewBox: "0 0 20 20", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
