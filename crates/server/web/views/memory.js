// What the project remembers: its entries, recall by meaning, and how it changed.

import { call, may, write } from "../app/api.js";
import { dialog } from "../app/dialogs.js";
import { h } from "../app/dom.js";
import { icon } from "../app/icons.js";
import { empty, field, nameOf, pill, select, tag, time } from "../app/widgets.js";
import { prose } from "../text/prose.js";
import { loaded, paged, routeForm, tabs } from "./loading.js";

/** @type {[string, string][]} */
const KINDS = [
  ["decision", "Decision"],
  ["convention", "Convention"],
  ["preference", "Preference"],
  ["note", "Note"],
];
/** @type {[string, string][]} */
const TABS = [
  ["", "Entries"],
  ["7d", "This week's changes"],
  ["1970-01-01", "All changes"],
];

/** @param {Memory} entry @param {Child} [action] */
function card({ id, kind, key, from, at, text, tags = [] }, action) {
  return h(
    "article.card.memory",
    { "data-key": id },
    h(
      "div.meta",
      {},
      pill(kind),
      key && h("code", {}, key),
      nameOf(from),
      h("span.muted", {}, time(at)),
      tags.map(tag),
      action,
    ),
    text === undefined ? h("p.muted", {}, "Its text is erased.") : prose(text),
  );
}

/** @param {Context} context @param {() => unknown} reload */
async function entries({ route: { q: query, kind, as_of }, project }, reload) {
  const asked = { project: project.name, kind, as_of };
  const forget =
    (/** @type {Memory} */ { id, text }) =>
    () =>
      dialog(
        "Forget this entry?",
        [
          h("blockquote", { dir: "auto" }, text?.slice(0, 300)),
          h("p", {}, "Its text is erased for everyone, past instants included."),
        ],
        "Forget",
        () => write("forget", { project: project.name, id }).then(reload),
      );
  const toCard = (/** @type {Memory} */ entry) =>
    card(
      entry,
      may("memory:write") &&
        h("button.quiet", { onclick: forget(entry), "aria-label": `Forget ${entry.id}` }, "Forget"),
    );
  if (query) {
    const { results, mode, hint } = await call("recall_project_memory", {
      ...asked,
      query,
      limit: 20,
    });
    if (results.length === 0) return empty("search", "Nothing recalled", hint);
    return [
      h(
        "p.muted",
        {},
        mode === "hybrid" ? "Best first, by meaning and by words." : "Best first, by words.",
      ),
      results.map(toCard),
    ];
  }
  return paged(async (cursor) => {
    const page = await call("list_memory", { ...asked, cursor });
    const nothing = empty(
      "memory",
      "Nothing remembered",
      "Decisions, conventions and preferences that agents keep show here.",
    );
    return {
      ...page,
      items: page.entries.length > 0 ? page.entries.map(toCard) : !cursor && nothing,
    };
  });
}

/** @param {Context} context */
function changes({ route, project }) {
  return paged(async (cursor) => {
    const page = await call("memory_timeline", {
      project: project.name,
      from: route.since,
      cursor,
    });
    const events = [
      ...page.superseded.map((entry) => ({
        what: "superseded",
        at: entry.superseded_at ?? entry.at,
        entry,
      })),
      ...page.added.map((entry) => ({ what: "added", at: entry.at, entry })),
      ...page.forgotten.map((entry) => ({
        what: "forgotten",
        at: entry.forgotten_at ?? entry.at,
        entry,
      })),
    ].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
    const lines = events.map(({ what, at, entry }) =>
      h(
        "li",
        { "data-tone": what },
        h("p", {}, h("b", {}, what), " ", h("span.muted", {}, time(at))),
        card(entry),
      ),
    );
    return {
      ...page,
      items:
        lines.length > 0
          ? h("ol.changes", {}, lines)
          : !cursor &&
            empty(
              "memory",
              "No changes",
              "Nothing was added, superseded or forgotten in this time.",
            ),
    };
  });
}

/** @param {Context} context @returns {View} */
export function show(context) {
  const { route, project, signal } = context;
  const { element, reload } = loaded(signal, undefined, () =>
    route.since ? changes(context) : entries(context, () => reload()),
  );
  const remember = () => {
    const fields = [
      h(
        "label",
        {},
        "One fact, with its reason",
        h("textarea", { name: "text", rows: 4, required: true }),
      ),
      h("label", {}, "Kind", select("Kind", "kind", KINDS)),
    ];
    dialog("Remember", fields, "Remember", (values) =>
      write("remember", { project: project.name, ...values }).then(reload),
    );
  };
  const form =
    !route.since &&
    routeForm(
      field("Question", {
        type: "search",
        name: "q",
        value: route.q,
        placeholder: "What did we decide about…",
      }),
      h("label", {}, "Kind", select("Kind", "kind", [["", "Any"], ...KINDS], route.kind)),
      field("As of", { name: "as_of", value: route.as_of, placeholder: "2d, or a date" }),
      h("button.primary", {}, "Recall"),
    );
  return {
    title: "Memory",
    actions: may("memory:write") && h("button", { onclick: remember }, icon("plus"), "Remember"),
    content: h("div.page.reading", {}, tabs("since", TABS, route.since ?? ""), form, element),
  };
}
