// Colours code by what most languages share: comments, strings, numbers, keywords and calls.

const KEYWORDS = new Set(
  `and as async await break case catch class const continue def default do done elif else enum esac
  except export extends false fi finally fn for from func function go if impl import in interface is
  lambda let loop match mod mut new nil none not null or package pass private pub public raise return
  self static struct switch then this throw trait true try type use var void where while with yield`.split(
    /\s+/,
  ),
);
const SQL_KEYWORDS = new Set(
  `add alter and as begin by column commit concurrently create delete drop from group having in index
  insert into is join key left limit not null on or order primary select set table unique update
  values where with`.split(/\s+/),
);
const HASH_COMMENTS =
  "bash console dockerfile ini make py python rb ruby sh shell toml yaml yml zsh".split(" ");

/** @param {string} language */
function comments(language) {
  if (HASH_COMMENTS.includes(language)) return /(?<!\S)#.*/;
  return language === "sql" ? /--.*/ : /\/\/.*|\/\*[^]*?(?:\*\/|$)/;
}

/** @param {string} language */
function tokens(language) {
  if (language === "diff" || language === "patch")
    return /(?<added>^\+.*)|(?<removed>^-.*)|(?<comment>^@@.*)/gm;
  // In Rust a lone quote starts a lifetime.
  const quoted =
    language === "rust" || language === "rs" ? /'\\?.'/ : /(?<!\w)'(?:\\.|[^'\\\n])*'?/;
  const string = [/"(?:\\.|[^"\\\n])*"?/, /`[^`]*`?/, quoted].map((it) => it.source).join("|");
  return new RegExp(
    `(?<comment>${comments(language).source})|(?<string>${string})|(?<number>\\b\\d[\\w.]*)|(?<word>[A-Za-z_]\\w*)`,
    "g",
  );
}

/** @param {string} word @param {string} next @param {string} language */
function kindOfWord(word, next, language) {
  if (language === "sql") return SQL_KEYWORDS.has(word.toLowerCase()) ? "keyword" : undefined;
  if (KEYWORDS.has(/^(True|False|None)$/.test(word) ? word.toLowerCase() : word)) return "keyword";
  return next === "(" ? "call" : undefined;
}

/**
 * The pieces' texts add up to `code`.
 * @param {string} code
 * @param {string} label
 * @returns {Piece[]}
 */
export function highlight(code, label) {
  const language = label.toLowerCase();
  if (["", "text", "txt", "plain", "log"].includes(language)) return [code];
  /** @type {Piece[]} */
  const pieces = [];
  let end = 0;
  for (const { 0: text, index, groups = {} } of code.matchAll(tokens(language))) {
    const kind = groups.word
      ? kindOfWord(text, code[index + text.length], language)
      : Object.keys(groups).find((it) => groups[it]);
    if (!kind) continue;
    pieces.push(code.slice(end, index), {
      tag: "span",
      children: [text],
      attributes: { "data-token": kind },
    });
    end = index + text.length;
  }
  return [...pieces, code.slice(end)];
}
