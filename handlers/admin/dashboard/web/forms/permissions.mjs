// Permissions: their table, granting and revoking.
import { request } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { checkbox, group, input, named, openDialog, row, select, suggesting, text } from "../parts/dialog.mjs";
import { table } from "../parts/table.mjs";
import { badge, name, rowButton } from "../parts/widgets.mjs";

/** @import {Permission} from "../lib/types.mjs" */
/** @import {Values} from "../parts/dialog.mjs" */

const ACTIONS = ["produce", "consume", "create", "admin", "describe"];

/** What an application needs. */
const USUAL_ACTIONS = ["produce", "consume", "create"];

/** @type {(legend: string) => unknown} */
export const actionBoxes = (legend) =>
  group(
    legend,
    ACTIONS.map((action) => checkbox(action, action, { checked: USUAL_ACTIONS.includes(action) })),
    h(
      "small",
      null,
      "create: make topics and queues by using them. admin: also change and delete them. describe: only see them.",
    ),
  );

/** @param {Values} values */
export const tickedActions = (values) => ACTIONS.filter((action) => values[action]);

/** @param {Permission} permission */
function scopeOf({ kind, match = "exact", pattern }) {
  if (kind === "broker") return "Monitoring the broker";
  if (!kind && !pattern) return "Everything";
  return [
    `${kind || "anything"} `,
    pattern && h("code", null, name(pattern)),
    pattern && match !== "exact" && ` (${match})`,
  ];
}

/** @param {Permission} permission */
const holderOf = ({ user }) => (user === "*" ? "every user" : user);

/** @param {Permission[]} permissions */
export const permissionsTable = (permissions) =>
  table(
    permissions,
    ({ user, namespace, kind, match, pattern, deny }) => [user, namespace, kind, match, pattern, deny],
    [
      { label: "User", cell: (permission) => name(holderOf(permission)) },
      { label: "Namespace", cell: ({ namespace }) => name(namespace) },
      { label: "Covers", cell: scopeOf },
      {
        label: "Actions",
        cell: ({ actions = [], deny }) =>
          h(
            "div",
            { class: "tags" },
            actions.map((action) => (deny ? badge(`deny ${action}`, "critical") : badge(action))),
          ),
      },
      {
        label: "Controls",
        class: "controls",
        cell: (permission) => rowButton("Revoke", `from ${holderOf(permission)}`, () => revoke(permission)),
      },
    ],
  );

/** @param {Values} values @returns {Omit<Permission, "user">} */
function scopeIn({ covers, namespace, kind, match, pattern }) {
  if (covers === "broker") return { namespace: "*", kind: "broker", actions: ["describe"] };
  const scope = {
    all: {},
    topic: { kind: "topic", match },
    subject: { kind: "subject", match: "filter" },
    other: { kind, match },
  };
  return { namespace: namespace.trim(), pattern, ...scope[/** @type {keyof typeof scope} */ (covers)] };
}

/** @type {(known: {users: string[], namespaces: string[]}, preset?: {user?: string, namespace?: string}) => void} */
export function grant(known, preset = {}) {
  openDialog({
    title: "Grant a permission",
    body: ({ covers = "all" }) => [
      suggesting("User", "user", known.users, {
        required: true,
        value: preset.user,
        hint: "A name, or * for every user.",
      }),
      select("Covers", "covers", [
        ["all", "Everything in a namespace"],
        ["topic", "Some topics or queues"],
        ["subject", "Some MQTT topic names"],
        ["other", "Something else, such as groups"],
        ["broker", "Monitoring the whole broker"],
      ]),
      covers !== "broker" && [
        suggesting("Namespace", "namespace", known.namespaces, {
          required: true,
          value: preset.namespace,
          hint: "TENANT/NAME, TENANT/* or *.",
        }),
        covers === "other" && suggesting("Kind", "kind", ["group", "exchange", "transactor"], { required: true }),
        covers === "subject" &&
          input("Filter", "pattern", {
            required: true,
            placeholder: "devices/%c/#",
            hint: "%u is the user, and %c the client id.",
          }),
        (covers === "topic" || covers === "other") &&
          row(
            input("Pattern", "pattern", { required: true, placeholder: "orders-*" }),
            select("Read as", "match", [
              ["glob", "A pattern with *"],
              ["exact", "The exact name"],
              ["prefix", "A prefix"],
              ["regex", "A regular expression"],
            ]),
          ),
        actionBoxes("Actions"),
        checkbox("Deny these, whatever else is granted", "deny"),
      ],
    ],
    confirm: "Grant",
    async submit(values) {
      const body = {
        user: values.user,
        actions: tickedActions(values),
        deny: Boolean(values.deny),
        ...scopeIn(values),
      };
      if (body.actions.length === 0) throw new Error("Choose at least one action.");
      await request("POST", "permissions/grant", { body });
      return `Saved the permission of ${holderOf(body)}.`;
    },
  });
}

/** @param {Permission} permission */
function revoke(permission) {
  const { namespace, actions = [], deny } = permission;
  openDialog({
    title: "Revoke this permission?",
    destroys: true,
    body: () => [
      text(
        named(holderOf(permission)),
        ` is no longer ${deny ? "denied" : "granted"} ${actions.join(", ")} in `,
        named(namespace),
        ".",
      ),
      text("It covers: ", scopeOf(permission)),
      !deny && text("Consumers that depend on it are closed."),
    ],
    confirm: "Revoke",
    async submit() {
      const { removed } = await request("POST", "permissions/revoke", { body: permission });
      if (removed === 0) throw new Error("Nothing was revoked: it is gone already, or is not yours to change.");
      return `Revoked the permission of ${holderOf(permission)}.`;
    },
  });
}
