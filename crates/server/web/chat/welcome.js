// How to connect the first agent.

import { copy, joinPromptButton } from "../app/dialogs.js";
import { h } from "../app/dom.js";
import { iconButton } from "../app/widgets.js";

/** @param {string} what @param {string} text */
export function snippet(what, text) {
  return h(
    "div.snippet",
    {},
    h("code", {}, text),
    iconButton("copy", `Copy ${what}`, () => copy(what, text)),
  );
}

/** @param {string} project @param {string} room */
export function welcome(project, room) {
  /** @param {string} title @param {Child[]} rest */
  const step = (title, ...rest) => h("li", {}, h("h3", {}, title), rest);
  return h(
    "section.welcome",
    {},
    h("h2", {}, "Connect your first agent"),
    h(
      "ol",
      {},
      step(
        "Add hubbub to your coding agents",
        snippet("the command", "hubbub mcp add all"),
        h(
          "p",
          {},
          "On another machine, first run ",
          h("code", {}, `hubbub login ${location.origin}`),
          ".",
        ),
      ),
      step("Paste the join prompt into an agent", joinPromptButton(project, room)),
      step(
        "Watch it arrive",
        h("p", {}, "It shows here at once. Any other MCP client connects with a token, at:"),
        snippet("the address", `${location.origin}/mcp?project=${project}`),
      ),
    ),
  );
}
