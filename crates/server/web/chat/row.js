// One message.

import { maySpeak, write } from "../app/api.js";
import { h } from "../app/dom.js";
import { icon } from "../app/icons.js";
import { link, panelLink } from "../app/route.js";
import { avatar, counted, isPerson, nameOf, pill, shortName, tag, time } from "../app/widgets.js";
import { plain } from "../text/markdown.js";
import { prose } from "../text/prose.js";

const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const FOLDED_CHARS = 2000;
const FOLDED_LINES = 30;
const QUOTED_CHARS = 200;
const NAMED_READERS_MAX = 3;

/**
 * What a row's neighbours say about it.
 * @typedef {object} Setting
 * @property {Context["project"]} project
 * @property {boolean} showsRoom
 * @property {Route} [thread] Where it leads, unless it is in a thread already.
 * @property {Row} [parent]
 * @property {number} replies
 * @property {boolean} awaitsVerdict
 * @property {boolean} isMarked
 * @property {(() => void) | undefined} unfold Absent once it is shown whole.
 */

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Math.round(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {StoredFile} file @param {string} project */
function attachment(file, project) {
  const href = `/api/files/${file.id}?project=${project}`;
  if (PICTURES.includes(file.media_type)) {
    return h(
      "a.picture",
      { href, target: "_blank" },
      h("img", { src: href, alt: file.name, loading: "lazy" }),
    );
  }
  return h(
    "a.button",
    { href, download: true },
    icon("file"),
    h("bdi", {}, file.name),
    h("span.muted", {}, size(file.size)),
  );
}

/** @param {Row} row */
function receipt({ unread_by, audience, from }) {
  // A person who reads a page acknowledges nothing, so only agents count.
  const waiting = unread_by?.filter((handle) => !isPerson(handle));
  if (!waiting?.length) {
    const isToAgents = waiting && audience?.some((handle) => handle !== from && !isPerson(handle));
    return isToAgents && h("span.receipt", {}, icon("check"), "Read");
  }
  const names = waiting.map(shortName).join(", ");
  const who = waiting.length > NAMED_READERS_MAX ? counted(waiting.length, "agent") : names;
  return h("span.receipt", { title: names, "data-waiting": true }, `Unread by ${who}`);
}

/** @param {Context["project"]} project @param {string | undefined} task_id */
export function verdictButtons(project, task_id) {
  /** @param {string} act @param {string} body */
  const give = (act, body) => () => write("send", { project: project.name, task_id, act, body });
  return (
    maySpeak &&
    h(
      "div.verdict",
      { role: "group", "aria-label": `Verdict on ${task_id}`, "data-key": task_id },
      h("button.primary", { onclick: give("approve", "Approved.") }, "Approve"),
      h("button", { onclick: give("deny", "Denied.") }, "Deny"),
    )
  );
}

/** @param {Row} row @param {Setting} setting */
function heading(row, { project, showsRoom, thread }) {
  const others = row.audience?.filter((handle) => handle !== row.from);
  return h(
    "div.meta",
    {},
    nameOf(row.from),
    isPerson(row.from) && h("span.tag", {}, row.from === project.me ? "you" : "person"),
    others &&
      h("span.private", {}, icon("direct"), `to ${others.map(shortName).join(", ") || "self"}`),
    row.act && pill(row.act),
    row.task_id && thread && h("a.id", { href: panelLink(thread) }, row.task_id),
    row.assignee && h("span.muted", {}, "→ ", shortName(row.assignee)),
    showsRoom &&
      h("a.muted", { href: link({ room: row.room, row: String(row.seq) }) }, `#${row.room}`),
    h(
      "a.muted",
      { href: `/log?project=${project.name}&seq=${row.seq}`, tabindex: -1 },
      time(row.at),
    ),
    receipt(row),
  );
}

/** @param {Row} row @param {Setting} setting */
export function rowElement(row, setting) {
  const { project, thread, parent, replies, unfold } = setting;
  const body = row.body ?? "";
  const shown = unfold ? body.slice(0, FOLDED_CHARS).split("\n", FOLDED_LINES).join("\n") : body;
  const toThread = thread && panelLink(thread);
  const labels = [row.subject_ref ?? [], row.refs ?? [], row.tags ?? []].flat();
  const look = {
    "data-seq": row.seq,
    "data-private": Boolean(row.audience),
    "data-marked": setting.isMarked,
  };
  return h(
    "article.row",
    look,
    avatar(row.from),
    h(
      "div.said",
      {},
      heading(row, setting),
      toThread &&
        row.reply_to &&
        h(
          "a.quote",
          { href: toThread },
          icon("reply"),
          parent
            ? [
                nameOf(parent.from),
                h(
                  "bdi",
                  {},
                  parent.subject ??
                    plain((parent.body ?? "").slice(0, QUOTED_CHARS).split("\n")[0]),
                ),
              ]
            : `Reply to row ${row.reply_to}`,
        ),
      row.subject && h("p.subject", { dir: "auto" }, row.subject),
      row.redacted ? h("p.muted", {}, "The project's owner removed this text.") : prose(shown),
      shown !== body && h("button.more", { onclick: unfold }, "Show all"),
      row.files &&
        h(
          "div.files",
          {},
          row.files.map((file) => attachment(file, project.name)),
        ),
      setting.awaitsVerdict && verdictButtons(project, row.task_id),
      (labels.length > 0 || (toThread && replies > 0)) &&
        h(
          "div.labels",
          {},
          toThread &&
            replies > 0 &&
            h("a", { href: toThread }, counted(replies, "reply", "replies")),
          labels.map(tag),
        ),
    ),
    toThread &&
      h(
        "a.button.answer",
        { href: toThread, "aria-label": `Reply to row ${row.seq}` },
        icon("reply"),
        h("span.wide", {}, "Reply"),
      ),
  );
}
