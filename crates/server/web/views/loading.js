// Views that read something of their own.

import { h, redraw } from "../app/dom.js";
import { currentRoute, go, link } from "../app/route.js";
import { every, paced } from "../app/timing.js";
import { valuesOf } from "../app/dialogs.js";
import { problem } from "../app/widgets.js";

/**
 * An element with what `read` gives, or with why it failed.
 * @param {AbortSignal} signal
 * @param {number | undefined} everyMs
 * @param {() => Promise<Child>} read
 */
export function loaded(signal, everyMs, read) {
  const element = h("div.loaded");
  const reload = paced(0, async () => redraw(element, await read().catch(problem)));
  if (everyMs) every(everyMs, signal, reload);
  reload();
  return { element, reload };
}

/** A form whose fields are part of the route. @param {Child[]} fields */
export function routeForm(...fields) {
  const form = h("form.filters", {}, fields);
  form.onsubmit = (event) => {
    event.preventDefault();
    go(link({ ...currentRoute(), ...valuesOf(form) }));
  };
  return form;
}

/**
 * Links that each set one field of the route.
 * @param {keyof Route} name
 * @param {[string, string][]} choices
 * @param {string} chosen
 */
export function tabs(name, choices, chosen) {
  const tab = (/** @type {[string, string]} */ [value, text]) =>
    h(
      "a",
      {
        href: link({ ...currentRoute(), [name]: value }),
        "aria-current": value === chosen && "true",
      },
      text,
    );
  return h("div.tabs", {}, choices.map(tab));
}

/**
 * A list that grows by a page at each press of its button.
 * @param {(cursor: string | undefined) => Promise<More & {items: Child}>} read
 * @param {string} [cursor] @returns {Promise<Child>}
 */
export async function paged(read, cursor) {
  const { items, truncated, next_cursor } = await read(cursor);
  const onclick = async (/** @type {{currentTarget: Element}} */ { currentTarget: button }) => {
    const more = await paged(read, next_cursor);
    button.replaceWith(h("div.loaded", {}, more));
  };
  return [items, truncated && h("button.more", { onclick }, "Show more")];
}
