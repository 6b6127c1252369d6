// Messages by their words, best first.

import { call } from "../app/api.js";
import { h } from "../app/dom.js";
import { link } from "../app/route.js";
import { avatar, empty, field, nameOf, pill, time } from "../app/widgets.js";
import { plain } from "../text/markdown.js";
import { loaded, paged, routeForm } from "./loading.js";

/** @param {string} text @param {string} query */
function withMarks(text, query) {
  const words = query.match(/[\p{L}\p{N}]{2,}/gu);
  if (!words) return text;
  return text
    .split(new RegExp(`(${words.join("|")})`, "i"))
    .map((part, index) => (index % 2 ? h("mark", {}, part) : part));
}

/** @param {Row} row @param {string} query */
function result({ seq, room, from, at, act, subject, snippet = "" }, query) {
  return h(
    "a.card.found",
    { href: link({ room, row: String(seq) }) },
    avatar(from),
    h(
      "div",
      {},
      h(
        "div.meta",
        {},
        nameOf(from),
        act && pill(act),
        h("span.muted", {}, `#${room}`),
        h("span.muted", {}, time(at)),
      ),
      subject && h("p.subject", { dir: "auto" }, withMarks(subject, query)),
      h("p", { dir: "auto" }, withMarks(plain(snippet), query)),
    ),
  );
}

/** @param {Context} context @returns {View} */
export function show({ route: { q: query = "" }, project, signal }) {
  const { element } = loaded(
    signal,
    undefined,
    async () =>
      query &&
      paged(async (cursor) => {
        const page = await call("search_messages", { project: project.name, query, cursor });
        const nothing = empty(
          "search",
          "Nothing found",
          "No message that you can read has these words.",
        );
        return {
          ...page,
          items:
            page.messages.length > 0
              ? page.messages.map((row) => result(row, query))
              : !cursor && nothing,
        };
      }),
  );
  const form = routeForm(
    field("Words", { type: "search", name: "q", value: query }),
    h("button.primary", {}, "Search"),
  );
  return { title: "Search", content: h("div.page.reading", {}, form, element) };
}
