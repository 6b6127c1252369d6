// The dashboard: a sidebar, the view that the route names, and a panel beside it.

import * as chat from "../chat/view.js";
import { glance } from "../chat/glance.js";
import { threadPanel } from "../chat/thread.js";
import { may, viewer } from "./api.js";
import { notices, notify } from "./dialogs.js";
import { h } from "./dom.js";
import { Project } from "./project.js";
import { NO_PANEL, currentRoute, followInPlace, go, link, panelLink } from "./route.js";
import { createProject, sidebar, total } from "./sidebar.js";
import { empty, iconButton, problem } from "./widgets.js";

/** @type {Map<string | undefined, () => Promise<{show(context: Context): View}>>} */
const VIEWS = new Map(
  Object.entries({
    agents: () => import("../views/agents.js"),
    cluster: () => import("../views/cluster.js"),
    memory: () => import("../views/memory.js"),
    search: () => import("../views/search.js"),
    tasks: () => import("../views/tasks.js"),
    tokens: () => import("../views/tokens.js"),
    traffic: () => import("../views/traffic.js"),
  }),
);
const LAST_PROJECT = "hubbub.project";

/** A place on the page. What it shows is stopped when something else is to be shown. */
class Slot {
  #key = "";
  #shown = new AbortController();

  /** @param {object} key @param {(signal: AbortSignal) => unknown} fill */
  show(key, fill) {
    if (this.#key === JSON.stringify(key)) return;
    this.#shown.abort();
    [this.#key, this.#shown] = [JSON.stringify(key), new AbortController()];
    fill(this.#shown.signal);
  }
}

function chooseProject() {
  const named = currentRoute().project?.toLowerCase();
  const name =
    named ||
    (viewer.projects.find((it) => it === localStorage.getItem(LAST_PROJECT)) ??
      viewer.projects[0] ??
      "");
  history.replaceState(null, "", link({ ...currentRoute(), project: name }));
  if (viewer.projects.includes(name)) localStorage.setItem(LAST_PROJECT, name);
  return name;
}

const project = new Project(chooseProject());
const started = project.name ? project.start() : Promise.resolve();
const [main, side] = [h("main", { tabindex: -1 }), h("div.side")];
const [mainSlot, sideSlot] = [new Slot(), new Slot()];
let title = "";

/** @param {boolean} isOpen */
function openMenu(isOpen) {
  document.body.toggleAttribute("data-menu", isOpen);
  if (isOpen) document.querySelector("nav")?.querySelector("a")?.focus();
}

function drawTitle() {
  const unseen = total(project.unseen);
  document.title =
    (unseen ? `(${unseen}) ` : "") + [title, project.name, "hubbub"].filter(Boolean).join(" · ");
}

/** @param {Context} context @returns {Promise<View>} */
async function build(context) {
  if (context.route.view !== "cluster" && context.route.view !== "tokens") {
    await started;
    if (!project.name) {
      const create =
        may("projects:write") &&
        h("button.primary", { onclick: createProject }, "Create a project");
      return {
        title: "Welcome",
        content: h(
          "div.page",
          {},
          empty("room", "No project yet", "Ask an owner to add you to one.", create),
        ),
      };
    }
  }
  const module = (await VIEWS.get(context.route.view)?.()) ?? chat;
  context.signal.throwIfAborted();
  return module.show(context);
}

/** @param {Context} context */
async function showView(context) {
  /** @type {View} */
  const view = await build(context).catch((error) => ({
    title: "Cannot show this",
    content: h("div.page", {}, problem(error)),
  }));
  if (context.signal.aborted) return;
  const menu = h(
    "span.narrow",
    {},
    iconButton("menu", "Menu", () => openMenu(true)),
  );
  main.replaceChildren(
    h(
      "header.bar",
      {},
      menu,
      h("h1", {}, view.title),
      h("div.about", {}, view.about),
      view.actions,
    ),
    view.content,
  );
  title = view.title;
  drawTitle();
}

function showRoute() {
  const route = currentRoute();
  const { thread, task, subject_ref } = route;
  const hasThread = Boolean(thread || task || subject_ref);
  const hasGlance = project.name && !VIEWS.has(route.view);
  openMenu(false);
  document.body.toggleAttribute("data-thread", hasThread);
  mainSlot.show({ ...route, ...NO_PANEL }, (signal) => showView({ route, project, signal }));
  sideSlot.show({ thread, task, subject_ref, hasGlance }, async (signal) => {
    if (side.contains(document.activeElement)) main.focus();
    side.replaceChildren();
    await started;
    if (signal.aborted || !(hasThread || hasGlance)) return;
    const panel = (hasThread ? threadPanel : glance)({ route, project, signal });
    side.append(panel);
    if (hasThread) panel.focus();
  });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (document.querySelector("dialog")) return;
  const isTyping =
    event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    openMenu(true);
    document.getElementById("search")?.focus();
  } else if (event.key === "Escape") {
    openMenu(false);
    if (document.body.hasAttribute("data-thread")) go(panelLink({}));
  }
}

const skip = h(
  "button.skip",
  { onclick: () => (main.querySelector("textarea") ?? main).focus() },
  "Skip to the content",
);
document.body.classList.add("app");
document.body.replaceChildren(
  skip,
  sidebar(project),
  h("div.shade", { onclick: () => openMenu(false) }),
  main,
  side,
  notices,
);
project.watch(undefined, drawTitle);
addEventListener("click", followInPlace);
addEventListener("keydown", onKey);
addEventListener("popstate", showRoute);
addEventListener("unhandledrejection", ({ reason }) => notify(reason?.message ?? String(reason)));
showRoute();
