// Projects, rooms and views, with what is unread in each.

import { may, viewer, write } from "./api.js";
import { dialog } from "./dialogs.js";
import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { isClosed } from "./project.js";
import { currentRoute, go, link } from "./route.js";
import { paced } from "./timing.js";
import { countUnseen } from "./unseen.js";
import { avatar, field, hueOf, iconButton } from "./widgets.js";

const OTHER_PROJECTS_POLL_MS = 15_000;
const COUNTED_PROJECTS_MAX = 30;

/** @param {Map<string, number>} counts */
export const total = (counts) => [...counts.values()].reduce((sum, rows) => sum + rows, 0);

/** @param {number | undefined} rows */
function badge(rows) {
  return !!rows && h("span.badge", {}, rows > 99 ? "99+" : rows, h("span.unseen", {}, " unread"));
}

/**
 * @param {string} url
 * @param {boolean} isCurrent
 * @param {Child} mark
 * @param {string} text
 * @param {Child} [after]
 */
function item(url, isCurrent, mark, text, after) {
  return h(
    "a.item",
    { href: url, "aria-current": isCurrent && "true" },
    mark,
    h("span.text", {}, text),
    after,
  );
}

/** @param {string} title @param {Child} items @param {Child} [action] */
const group = (title, items, action) =>
  h("div.group", {}, h("div.heading", {}, title, action), items);

export function createProject() {
  dialog(
    "New project",
    field("Name", { name: "slug", required: true }),
    "Create",
    async (values) => {
      location.assign(link({ project: (await write("project_create", values)).project }));
    },
  );
}

/** @param {Context["project"]} project */
function createRoom(project) {
  const fields = [
    field("Name", { name: "room", required: true }),
    field("Topic", { name: "topic" }),
  ];
  dialog("New room", fields, "Create", async (values) => {
    const { room } = await write("create_room", { project: project.name, ...values });
    go(link({ room }));
    project.refresh();
  });
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("hubbub.theme", (root.dataset.theme = isDark ? "light" : "dark"));
}

/** @param {Context["project"]} project @param {Map<string, number>} unseenElsewhere */
function links(project, unseenElsewhere) {
  const { view, room: shownRoom = "main" } = currentRoute();
  /** @param {import("./icons.js").IconName} name @param {string} text @param {Child} [after] */
  const toView = (name, text, after) =>
    item(link({ view: name }), view === name, icon(name), text, after);
  const toRoom = (/** @type {Room} */ { room }) =>
    item(
      link({ room }),
      !view && room === shownRoom,
      icon("room"),
      room,
      badge(project.unseen.get(room)),
    );
  const toProject = (/** @type {string} */ name) => {
    const unseen = name === project.name ? total(project.unseen) : unseenElsewhere.get(name);
    const mark = h("span.swatch", { "data-hue": hueOf(name) });
    return item(link({ project: name }), name === project.name, mark, name, badge(unseen));
  };
  const online = project.agents.filter((peer) => peer.online).length;
  const unclosed = project.tasks.filter((task) => !isClosed(task)).length;
  return [
    group(
      "Projects",
      h("div.projects", {}, viewer.projects.map(toProject)),
      may("projects:write") && iconButton("plus", "New project", createProject),
    ),
    project.name && [
      group(
        "Rooms",
        [
          project.rooms.map(toRoom),
          toView("direct", "Direct messages"),
          toView("all", "All messages"),
        ],
        may("messages:write") && iconButton("plus", "New room", () => createRoom(project)),
      ),
      group("Work", [
        toView("agents", "Agents", online > 0 && h("span.count", {}, `${online} online`)),
        toView("tasks", "Tasks", unclosed > 0 && h("span.count", {}, unclosed)),
        may("memory:read") && toView("memory", "Memory"),
        toView("traffic", "Traffic"),
        item(`/log?project=${project.name}`, false, icon("log"), "Log"),
      ]),
    ],
    may("admin") && group("Admin", [toView("cluster", "Cluster"), toView("tokens", "Tokens")]),
  ];
}

/** @param {Context["project"]} project */
function connection({ name, stream, problem }) {
  const isLive = stream.isLive && !problem;
  return (
    name &&
    h("span.connection", { "data-live": isLive, title: problem }, isLive ? "Live" : "Connecting…")
  );
}

/** @param {Context["project"]} project */
export function sidebar(project) {
  /** @type {Map<string, number>} */
  const unseenElsewhere = new Map();
  const [list, status] = [h("div.links"), h("div", { role: "status" })];
  const draw = () => {
    redraw(list, links(project, unseenElsewhere));
    redraw(status, connection(project));
  };
  const countOthers = paced(OTHER_PROJECTS_POLL_MS, async () => {
    for (const name of viewer.projects
      .filter((it) => it !== project.name)
      .slice(0, COUNTED_PROJECTS_MAX)) {
      // One that was deleted meanwhile has no count.
      unseenElsewhere.set(name, await countUnseen(name).then(total, () => 0));
    }
    draw();
  });
  project.watch(undefined, draw);
  project.addEventListener("change", countOthers);
  addEventListener("popstate", draw);

  const query = h("input", {
    type: "search",
    id: "search",
    placeholder: "Search",
    "aria-label": "Search messages",
    required: true,
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go(link({ view: "search", q: query.value }));
  };
  const logo = h("img", { src: new URL("../icon.svg", import.meta.url).pathname, alt: "" });
  const signOut = h("button.quiet", { "aria-label": "Sign out", title: "Sign out" }, icon("out"));
  return h(
    "nav.sidebar",
    { "aria-label": "Projects and views" },
    h("a.brand", { href: link({}) }, logo, "hubbub"),
    project.name &&
      h(
        "form.search",
        { role: "search", onsubmit },
        icon("search"),
        query,
        h("kbd", { "aria-hidden": "true" }, "/"),
      ),
    list,
    h(
      "div.account",
      {},
      avatar(project.me),
      h("div.text", {}, h("b", {}, viewer.account), status),
      iconButton("theme", "Switch between light and dark", switchTheme),
      h("form", { method: "post", action: "/sign-out" }, signOut),
    ),
  );
}
