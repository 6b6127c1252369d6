// The small parts that several views show.

import { viewer } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { panelLink } from "./route.js";

const HUES = 10;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
/** @type {[string, number][]} */
const UNITS_S = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
];

/**
 * Only the viewer's own agents go without their account, so nobody can pose as one.
 * @param {string} handle
 */
export function shortName(handle) {
  const local = handle.slice(handle.indexOf(":") + 1);
  const [account, persona] = local.split(".");
  return account === (viewer.handle ?? viewer.account) && persona ? persona : local;
}

/** @param {string} handle */
export const isPerson = (handle) => handle.includes(":") && !handle.includes(".");

/** @param {string} handle */
export const initials = (handle) => (handle.split(/[:.]/).at(-1) ?? "").slice(0, 2);

/** @param {string} name */
export function hueOf(name) {
  return (
    [...shortName(name)].reduce((hash, letter) => (hash * 51 + letter.charCodeAt(0)) % 9973, 0) %
    HUES
  );
}

/** People are round, and agents square. @param {string} handle @param {boolean} [online] */
export function avatar(handle, online) {
  const look = {
    "data-hue": hueOf(handle),
    "data-person": isPerson(handle),
    "data-online": online?.toString(),
  };
  return h("span.avatar", { ...look, "aria-hidden": "true" }, initials(handle));
}

/** @param {string} handle */
export const nameOf = (handle) => h("span.name", { title: handle }, shortName(handle));

/** @param {string} text @param {string} [tone] An act or a state. */
export const pill = (text, tone = text) => h("span.pill", { "data-tone": tone }, text);

/** @param {string} text */
export const tag = (text) => h("bdi.tag", {}, text);

/** @param {number} count @param {string} noun */
export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString()} ${count === 1 ? noun : plural}`;

/** The time, and the date unless it is today's. @param {string | number} instant */
export function clock(instant) {
  const at = new Date(instant);
  return (at.toDateString() === new Date().toDateString() ? CLOCK : CALENDAR).format(at);
}

/** @param {string} instant */
export const time = (instant, text = clock(instant)) =>
  h("time", { datetime: instant, title: instant }, text);

/** @param {string} instant */
export function ago(instant) {
  const seconds = (Date.now() - Date.parse(instant)) / 1000;
  const unit = UNITS_S.find(([, length]) => seconds >= length);
  return time(instant, unit ? `${Math.floor(seconds / unit[1])}${unit[0]} ago` : "just now");
}

/**
 * @param {import("./icons.js").IconName} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  return h(
    "button.quiet",
    { type: "button", "aria-label": label, title: label, onclick },
    icon(name),
  );
}

/** @param {import("./icons.js").IconName} name @param {string} title @param {Child[]} advice */
export function empty(name, title, ...advice) {
  return h("div.empty", {}, icon(name), h("h2", {}, title), h("p", {}, advice));
}

/** @param {unknown} error */
export function problem(error) {
  return h("p.problem", { role: "alert" }, error instanceof Error ? error.message : String(error));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} choices Values and their texts.
 * @param {string} [chosen]
 */
export function select(label, name, choices, chosen) {
  const options = choices.map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h("select", { name, "aria-label": label }, options);
}

/** @param {string} label @param {Attributes} input */
export const field = (label, input) =>
  h("label", {}, label, h("input", { autocomplete: "off", ...input }));

/** @param {string} label @param {string[]} headings @param {Child} lines */
export function table(label, headings, lines) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  return h(
    "div.scrolls",
    { tabindex: 0, role: "region", "aria-label": label },
    h("table", {}, head, h("tbody", {}, lines)),
  );
}

/** @param {Task} task */
export function taskLink({ task_id, subject }) {
  return h(
    "a.task-link",
    { href: panelLink({ task: task_id }) },
    h("span.id", {}, task_id),
    " ",
    h("bdi", {}, subject),
  );
}
