// The busiest speakers on a ring. An arrow's width, like a speaker's size, grows with its rows.

import { svg } from "../app/dom.js";
import { counted, hueOf, initials, isPerson, shortName } from "../app/widgets.js";

const SPEAKERS_MAX = 20;
const RING = 180;
const NAME_CHARS_MAX = 14;

/** @typedef {{x: number, y: number}} Point */
/** @typedef {Point & {handle: string, rows: number, radius: number}} Speaker */

/**
 * The point at this distance from one point toward another.
 * @param {Point} from
 * @param {Point} to
 * @param {number} distance
 */
function toward(from, to, distance) {
  const share = distance / Math.hypot(to.x - from.x, to.y - from.y);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

/** @param {Point} point */
const xy = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;

/** @param {Speaker} from @param {Speaker} to @param {number} rows @param {number} width */
function arrow(from, to, rows, width) {
  // It bends to its own right, so that the answer takes another path.
  const bend = {
    x: (from.x + to.x) * 0.35 - (to.y - from.y) * 0.1,
    y: (from.y + to.y) * 0.35 + (to.x - from.x) * 0.1,
  };
  const [start, tip] = [toward(from, bend, from.radius + 3), toward(to, bend, to.radius + 3)];
  const base = toward(tip, bend, 7 + width);
  const [dx, dy] = [(tip.y - base.y) * 0.55, (base.x - tip.x) * 0.55];
  return svg(
    "g.arrow",
    { "data-hue": hueOf(from.handle) },
    svg(
      "title",
      {},
      `${shortName(from.handle)} to ${shortName(to.handle)}: ${counted(rows, "row")}`,
    ),
    svg("path", { d: `M${xy(start)} Q${xy(bend)} ${xy(base)}`, "stroke-width": width.toFixed(1) }),
    svg("polygon", {
      points: [tip, { x: base.x + dx, y: base.y + dy }, { x: base.x - dx, y: base.y - dy }]
        .map(xy)
        .join(" "),
    }),
  );
}

/** @param {Speaker} speaker */
function mark({ handle, rows, radius, x, y }) {
  const name = shortName(handle);
  const side = Math.abs(x) < RING / 4 ? 0 : Math.sign(x);
  const label = side
    ? { x: x + side * (radius + 7), y }
    : { x, y: y + Math.sign(y) * (radius + 13) };
  return svg(
    "g.speaker",
    { "data-hue": hueOf(handle) },
    svg("title", {}, `${name}: ${counted(rows, "row")}`),
    svg("rect", {
      x: x - radius,
      y: y - radius,
      width: 2 * radius,
      height: 2 * radius,
      rx: isPerson(handle) ? radius : radius / 2,
    }),
    svg("text.initials", { x, y }, initials(handle)),
    svg(
      "text",
      { ...label, "text-anchor": ["end", "middle", "start"][side + 1] },
      name.length > NAME_CHARS_MAX ? `…${name.slice(1 - NAME_CHARS_MAX)}` : name,
    ),
  );
}

/** @param {Traffic} traffic */
export function talkGraph({ senders, talk }) {
  const sent = new Map(senders.map(({ from, rows }) => [from, rows]));
  const handles = [...new Set([...sent.keys(), ...talk.map(({ to }) => to)])]
    .slice(0, SPEAKERS_MAX)
    .sort();
  const speakers = new Map(
    handles.map((handle, index) => {
      const [angle, rows] = [(2 * Math.PI * index) / handles.length, sent.get(handle) ?? 0];
      const radius = 13 + (handles.length > 12 ? 7 : 13) * Math.sqrt(rows / senders[0].rows);
      return [
        handle,
        { handle, rows, radius, x: RING * Math.sin(angle), y: -RING * Math.cos(angle) },
      ];
    }),
  );
  const arrows = talk.map((pair) => {
    const [from, to] = [speakers.get(pair.from), speakers.get(pair.to)];
    return (
      from && to && arrow(from, to, pair.rows, 1 + (5 * pair.rows) / Math.max(talk[0].rows, 3))
    );
  });
  const frame = {
    viewBox: "-310 -240 620 480",
    role: "img",
    "aria-label": `Talk between ${counted(handles.length, "speaker")}`,
  };
  return svg("svg.talk", frame, arrows, [...speakers.values()].map(mark));
}
