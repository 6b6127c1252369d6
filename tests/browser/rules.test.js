// The dashboard's pure parts, with no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ROWS_MAX, Stretch } from "../../crates/server/web/chat/stretch.js";
import { highlight } from "../../crates/server/web/text/highlight.js";
import { parse } from "../../crates/server/web/text/markdown.js";

/** Whole numbers below a bound, the same ones in each run. @param {number} seed */
const dice = (seed) => (/** @type {number} */ bound) =>
  (seed = (seed * 48271) % 2147483647) % bound;

/** @param {Piece[]} pieces @returns {string} */
const outline = (pieces) =>
  pieces.map((it) => (it.tag ? `${it.tag}(${outline(it.children)})` : it)).join("");
/** @param {Piece[]} pieces @returns {Piece[]} */
const flat = (pieces) => pieces.flatMap((it) => [it, ...flat(it.children ?? [])]);
/** @param {Piece[]} pieces */
const textOf = (pieces) =>
  flat(pieces)
    .filter((it) => !it.tag)
    .join("");

test("Markdown", () => {
  for (const [text, expected] of [
    ["**a *b*** ~~c~~ `**d**` \\*e\\*", "p(strong(a em(b)) del(c) code(**d**) *e*)"],
    [
      "snake_case_name, src/**/*.rs, 2 * 3 * 4, __init__",
      "p(snake_case_name, src/**/*.rs, 2 * 3 * 4, __init__)",
    ],
    [
      "See https://a.example/x_y_z. [it](https://a.example/(1))",
      "p(See a(https://a.example/x_y_z). a(it))",
    ],
    ["[x](javascript:alert(1)) <b>", "p([x](javascript:alert(1)) <b>)"],
    [
      "# Plan\n1. a\n   - [x] b\n2. c\n\n> q\n---",
      "p(strong(Plan))ol(li(p(a)ul(li(p(☑ b))))li(p(c)))blockquote(p(q))hr()",
    ],
    [
      "text\na | b\n--|:-:\n1 | `2`",
      "p(text)table(thead(tr(th(a)th(b)))tbody(tr(td(1)td(code(2)))))",
    ],
    ["```py\nif x: # *y*\n```\nafter", "pre(code(span(if) x: span(# *y*)))p(after)"],
    ["```make test``` passes", "p(code(make test) passes)"],
  ]) {
    assert.equal(outline(parse(text)), expected);
  }
});

test("any text gives harmless tags and safe links, and loses no word", () => {
  const roll = dice(1);
  const units = [
    "Ω",
    "Ω",
    " ",
    "  ",
    "\n",
    "\n",
    "*",
    "**",
    "_",
    "`",
    "```",
    "\n```",
    "> ",
    "- ",
    "1. ",
    "# ",
    "|",
    "|-|",
    "[a](",
    ")",
    "<b>",
    '"',
    "'",
    "/*",
    "\\",
    "javascript:",
    "https://a.example/",
  ];
  for (let round = 0; round < 5000; round++) {
    const text = Array.from({ length: roll(25) }, () => units[roll(units.length)]).join("");
    const pieces = parse(text);
    for (const { tag, attributes } of flat(pieces).filter((it) => it.tag)) {
      assert.match(
        tag,
        /^(a|blockquote|code|del|em|hr|li|ol|p|pre|span|strong|table|tbody|td|th|thead|tr|ul)$/,
      );
      if (tag === "a") assert.match(attributes.href, /^https:\/\//);
    }
    // A link's target is not text.
    if (!text.includes("]("))
      assert.equal(textOf(pieces).split("Ω").length, text.split("Ω").length, JSON.stringify(text));
    assert.equal(textOf(highlight(text, ["js", "py", "sql", "rust", "diff"][roll(5)])), text);
  }
});

test("a stretch has no gap, however pages and the stream interleave", () => {
  for (let seed = 1; seed <= 100; seed++) {
    const [roll, stretch] = [dice(seed), new Stretch({ room: "main" })];
    /** @type {Row[]} */
    const log = [];
    let heard = 0;
    const inRoom = () => log.filter((row) => row.room === "main");
    const pageBefore = (/** @type {number} */ seq) => {
      const rows = inRoom().filter((row) => row.seq < seq);
      return { messages: rows.slice(-50), next: rows.length > 50 ? rows.at(-50).seq : undefined };
    };
    const pageAfter = (/** @type {number} */ seq) => {
      const rows = inRoom().filter((row) => row.seq > seq);
      return { messages: rows.slice(0, 50), next: rows.length > 50 ? rows[49].seq : undefined };
    };
    const timePasses = () => {
      for (let count = roll(60); count > 0; count--)
        log.push({ seq: log.length + 1, room: roll(4) ? "main" : "other" });
      for (let count = roll(80); count > 0 && heard < log.length; count--)
        stretch.hear(log[heard++], roll(20) > 0);
      if (roll(10) > 0) return;
      heard = log.length;
      stretch.detach();
    };
    for (let step = 0; step < 30; step++) {
      const [{ before, after }, choice] = [stretch, step && roll(4)];
      if (choice === 1 && before !== undefined) {
        const page = pageBefore(before);
        timePasses();
        stretch.prepend(page, before);
      } else if (choice === 0 || after !== undefined) {
        stretch.expectPage();
        timePasses();
        const page = choice === 0 ? pageBefore(Infinity) : pageAfter(after);
        timePasses();
        if (roll(10) === 0) stretch.giveUp();
        else if (choice === 0) stretch.replace(page);
        else stretch.append(page);
      } else timePasses();
      const [first, last] = [
        stretch.before ?? 0,
        stretch.after ?? Math.max(heard, stretch.rows.at(-1)?.seq ?? 0),
      ];
      assert.deepEqual(
        stretch.rows,
        inRoom().filter(({ seq }) => seq >= first && seq <= last),
        `seed ${seed}, step ${step}`,
      );
      assert.ok(stretch.rows.length <= ROWS_MAX);
    }
  }
});
