// The Markdown that agents write, parsed into a tree of a few harmless tags. HTML stays text, a
// picture becomes a link, and every search is bounded, so no input can stall the page.

import { highlight } from "./highlight.js";

const DEPTH_MAX = 6;
const FENCE = /^ {0,3}(`{3,9}|~{3,9}) ?([\w+#-]{0,20})([^`]*)$/;
const HEADING = /^#{1,6} +/;
const RULE = /^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) +/;
const INLINE = new RegExp(
  [
    /\\(?<escaped>[\\`*_~[\]|#>-])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>.{1,500}?)(?<!`)\k<ticks>(?!`)/,
    /!?\[(?<label>[^[\]\n]{1,500})\]\((?<target>(?:[^\s()[\]]|\([^\s()[\]]*\)){1,2000})\)/,
    /\b(?<url>https?:\/\/[^\s<>`"]*[^\s<>`"'.,:;!?)\]*])/,
    /(?<![\w*])\*\*(?=\S)(?<strong>.{1,300}?)(?<=\S)\*\*(?!\*)/,
    /~~(?=\S)(?<del>[^~\n]{1,300})~~/,
    /(?<![\w*/])(?<mark>[*_])(?=[^\s*_])(?<em>[^*_\n]{1,300})(?<=\S)\k<mark>(?![\w*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/**
 * @param {string} tag
 * @param {Piece[]} children
 * @param {Record<string, string>} [attributes]
 * @returns {Piece}
 */
const piece = (tag, children, attributes) => ({ tag, children, attributes });

/** @param {string} target @param {string} label @param {string} typed @returns {Piece} */
function link(target, label, typed) {
  const url = /^(https?:\/\/|mailto:)/i.test(target) && URL.parse(target);
  if (!url) return typed;
  return piece("a", [label], {
    href: url.href,
    title: url.href,
    target: "_blank",
    rel: "noopener noreferrer",
  });
}

/** @param {string} text @returns {Piece[]} */
function inline(text, depth = 0) {
  if (depth === DEPTH_MAX) return [text];
  /** @type {Piece[]} */
  const pieces = [];
  let end = 0;
  for (const { 0: typed, index, groups = {} } of text.matchAll(INLINE)) {
    const { escaped, code, label, target, url } = groups;
    const style = ["strong", "del", "em"].find((tag) => groups[tag]);
    pieces.push(text.slice(end, index));
    if (style) pieces.push(piece(style, inline(groups[style], depth + 1)));
    else if (code) pieces.push(piece("code", [code]));
    else pieces.push(escaped ?? link(target ?? url, label ?? url, typed));
    end = index + typed.length;
  }
  return [...pieces, text.slice(end)].filter(Boolean);
}

/** @param {string} line */
const cells = (line) =>
  line
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim());

/** @param {string[]} lines @param {number} at */
function isTable(lines, at) {
  return (
    lines[at].includes("|") &&
    lines[at + 1]?.includes("|") &&
    cells(lines[at + 1]).every((cell) => /^:?-+:?$/.test(cell))
  );
}

/** @param {string[]} lines */
function table([head, , ...body]) {
  /** @param {string} tag @param {string} text */
  const line = (tag, text) =>
    piece(
      "tr",
      cells(text).map((cell) => piece(tag, inline(cell))),
    );
  return piece(
    "table",
    [
      piece("thead", [line("th", head)]),
      piece(
        "tbody",
        body.map((text) => line("td", text)),
      ),
    ],
    { tabindex: "0" },
  );
}

/** @param {string[]} lines @param {number} depth */
function list(lines, depth) {
  /** @type {string[][]} */
  const items = [];
  let indent = Infinity;
  for (const line of lines) {
    const [marker, spaces] = [line.match(ITEM)?.[0], line.search(/\S|$/)];
    if (marker && spaces < Math.min(indent, lines[0].search(/\S/) + 2)) {
      indent = marker.length;
      items.push([
        line
          .slice(indent)
          .replace(/^\[ \] /, "☐ ")
          .replace(/^\[x\] /i, "☑ "),
      ]);
    } else items[items.length - 1].push(line.slice(Math.min(indent, spaces)));
  }
  const start = lines[0].match(ITEM)?.[1];
  return piece(
    start ? "ol" : "ul",
    items.map((item) => piece("li", blocks(item, depth + 1))),
    start ? { start } : {},
  );
}

/** @param {string[]} lines @param {number} depth @returns {Piece[]} */
function blocks(lines, depth) {
  if (depth === DEPTH_MAX) return [lines.join("\n")];
  /** @type {Piece[]} */
  const pieces = [];
  let at = 0;
  /**
   * This line, and the next ones while they belong to it.
   * @param {(line: string) => unknown} belongs
   */
  const take = (belongs) => {
    const first = at++;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(first, at);
  };
  const isProse = (/** @type {string} */ line) =>
    line.trim() &&
    ![FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line)) &&
    !isTable(lines, at);
  while (at < lines.length) {
    const line = lines[at];
    const fence = line.match(FENCE);
    if (!line.trim()) at++;
    else if (fence) {
      const [, mark, language, rest] = fence;
      const [, ...inside] = take((it) => !(it.includes(mark) && /^(`+|~+)$/.test(it.trim())));
      // Whatever else the first line says shows too, since agents will read it.
      const code = (rest.trim() ? [rest.trim(), ...inside] : inside).join("\n");
      pieces.push(
        piece("pre", [piece("code", highlight(code, language))], {
          tabindex: "0",
          "data-language": language,
        }),
      );
      at++;
    } else if (HEADING.test(line))
      pieces.push(piece("p", [piece("strong", inline(lines[at++].replace(HEADING, "")))]));
    else if (RULE.test(line)) {
      pieces.push(piece("hr", []));
      at++;
    } else if (QUOTE.test(line)) {
      pieces.push(
        piece(
          "blockquote",
          blocks(
            take((it) => QUOTE.test(it)).map((it) => it.replace(QUOTE, "")),
            depth + 1,
          ),
        ),
      );
    } else if (ITEM.test(line))
      pieces.push(
        list(
          take((it) => ITEM.test(it) || it.startsWith("  ")),
          depth,
        ),
      );
    else if (isTable(lines, at)) pieces.push(table(take((it) => it.includes("|"))));
    else pieces.push(piece("p", inline(take(isProse).join("\n"))));
  }
  return pieces;
}

/** @param {string} text */
export const parse = (text) => blocks(text.split(/\r?\n/), 0);

/** @param {Piece} part @returns {string} */
const textOf = (part) => (typeof part === "string" ? part : part.children.map(textOf).join(""));

/** A line without its marks. @param {string} line */
export const plain = (line) =>
  inline(line.replaceAll(/```\w*/g, ""))
    .map(textOf)
    .join("");
