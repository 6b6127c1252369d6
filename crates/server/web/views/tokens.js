// For admins: listing, making and revoking tokens.

import { call, viewer, write } from "../app/api.js";
import { dialog } from "../app/dialogs.js";
import { h } from "../app/dom.js";
import { icon } from "../app/icons.js";
import { field, pill, select, table, tag, time } from "../app/widgets.js";
import { snippet } from "../chat/welcome.js";
import { loaded, paged } from "./loading.js";

const HEADINGS = ["Id", "Account", "Projects", "Scopes", "Made", "Expires", "Action"];

/** @param {() => unknown} reload */
function create(reload) {
  const projects = viewer.projects.map((name) => /** @type {[string, string]} */ ([name, name]));
  const box = (/** @type {string} */ scope) =>
    h(
      "label.check",
      {},
      h("input", { type: "checkbox", name: scope, checked: scope !== "admin" }),
      scope,
    );
  const fields = [
    field("Account", {
      name: "account",
      required: true,
      placeholder: "A new name makes the account",
    }),
    h(
      "label",
      {},
      "Project",
      select("Project", "project", [...projects, ["", "All of the account's"]]),
    ),
    field("Expires after", { name: "expires", placeholder: "30d. Empty: never" }),
    h("fieldset", {}, h("legend", {}, "Scopes"), viewer.scopes.map(box)),
    field("Your admin token", {
      name: "proof",
      type: "password",
      required: true,
      placeholder: "A sign-in cannot make tokens",
    }),
  ];
  dialog("New token", fields, "Create", async (answers) => {
    const { account, project, expires, proof, ...checked } = answers;
    const scopes = Object.keys(checked);
    // The node would read an empty list as its default, which is almost all.
    if (scopes.length === 0) throw new Error("Choose at least one scope.");
    const { token } = await call(
      "token_create",
      { account, projects: project, expires, scopes },
      proof,
    );
    dialog("Your new token", [
      h("p", {}, "It is shown only this once."),
      snippet("the token", token),
    ]);
    reload();
  });
}

/** @param {Token} token @param {() => unknown} reload */
function line({ id, account, agent, projects, scopes, created_at, expires_at }, reload) {
  const warning = `Whatever uses this token of ${account} stops working, as do its sign-ins and, unless it is an admin's, the tokens that it made.`;
  const revoke = () =>
    dialog(`Revoke ${id}?`, h("p", {}, warning), "Revoke", () =>
      write("token_revoke", { id }).then(reload),
    );
  const cells = [
    h("b", {}, agent ? `${account}.${agent}` : account),
    projects?.join(", ") ?? h("span.muted", {}, "All"),
    h(
      "div.labels",
      {},
      scopes.map((scope) => (scope === "admin" ? pill(scope, "review") : tag(scope))),
    ),
    time(created_at),
    expires_at ? time(expires_at) : h("span.muted", {}, "Never"),
    h("button", { onclick: revoke, "aria-label": `Revoke ${id}` }, "Revoke"),
  ];
  return h(
    "tr",
    { "data-key": id },
    h("th", { scope: "row" }, id),
    cells.map((cell) => h("td", {}, cell)),
  );
}

/** @param {Context} context @returns {View} */
export function show({ signal }) {
  const { element, reload } = loaded(signal, undefined, () =>
    paged(async (cursor) => {
      const page = await call("token_list", { cursor, limit: 200 });
      return {
        ...page,
        items: table(
          "Tokens",
          HEADINGS,
          page.tokens.map((token) => line(token, () => reload())),
        ),
      };
    }),
  );
  return {
    title: "Tokens",
    actions: h("button", { onclick: () => create(reload) }, icon("plus"), "New token"),
    content: h("div.page", {}, element),
  };
}
