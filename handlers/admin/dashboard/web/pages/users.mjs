import { grant, permissionsTable } from "../forms/permissions.mjs";
import { createUser, deleteUser, editUser, importUsers, issueToken, secureBroker } from "../forms/users.mjs";
import { get } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { administers, state } from "../lib/live.mjs";
import { namespaceNames, nothingListed, pageOf, pager, searchBox, table } from "../parts/table.mjs";
import { addButton, badge, button, card, heading, muted, name, rowButton } from "../parts/widgets.mjs";

/** @import {Permission, User} from "../lib/types.mjs" */

/** @type {import("../lib/live.mjs").Page} */
export const users = {
  section: "users",
  title: () => "Users",

  async load(_, { signal }) {
    const [{ users }, { permissions }, namespaces] = await Promise.all([
      get("users", {}, signal),
      get("permissions", {}, signal),
      namespaceNames(),
    ]);
    return { users, permissions, namespaces };
  },

  /** @param {{users: User[], permissions: Permission[], namespaces: string[]}} data */
  view({ users, permissions, namespaces }, params) {
    const sought = (params.search ?? "").toLowerCase();
    const fits = (/** @type {string[]} */ ...names) => names.some((name) => name.toLowerCase().includes(sought));
    const people = pageOf(
      users.filter((user) => fits(user.name, user.namespace)),
      params.after,
    );
    const grants = pageOf(
      permissions.filter(({ user, namespace }) => fits(user, namespace)),
      params.permissions_after,
    );
    const known = { users: users.map((user) => user.name), namespaces };
    const secured = state.me?.secured;

    const controls = (/** @type {User} */ user) => [
      administers() &&
        !user.superuser &&
        rowButton("Grant", `to ${user.name}`, () => grant(known, { user: user.name, namespace: user.namespace })),
      rowButton("Token", `for ${user.name}`, () => issueToken(user)),
      administers() &&
        !user.from_settings && [
          rowButton("Edit", user.name, () => editUser(user, namespaces)),
          rowButton("Delete", user.name, () => deleteUser(user)),
        ],
    ];
    return [
      heading("Users", {
        about: "One set for every protocol. A user may do only what is granted.",
        actions: [
          searchBox("User or namespace", params),
          administers() && [
            secured && button("Import", () => importUsers(namespaces)),
            addButton("New user", () => (secured ? createUser(namespaces) : secureBroker())),
          ],
        ],
      }),
      card(
        "Users",
        null,
        people.total === 0
          ? nothingListed(
              sought,
              "No users yet",
              administers() ? "The first must be a superuser, and secures the broker." : undefined,
            )
          : table(people.rows, (user) => user.name, [
              {
                label: "User",
                cell: (user) =>
                  h(
                    "div",
                    { class: "tags" },
                    name(user.name),
                    user.superuser && badge("superuser", "accent"),
                    user.from_settings && badge("from the settings"),
                  ),
              },
              {
                label: "Default namespace",
                cell: ({ namespace }) => (namespace ? name(namespace) : muted("none")),
              },
              {
                label: "Signs in with",
                class: "minor",
                cell: ({ has_password, scram }) =>
                  [has_password && "Password", scram.length > 0 && "SCRAM"].filter(Boolean).join(", ") ||
                  muted("Token or certificate"),
              },
              { label: "Controls", class: "controls", cell: controls },
            ]),
        pager(people, "user", params),
      ),
      card(
        "Permissions",
        button("Grant", () => grant(known)),
        grants.total === 0 ? nothingListed(sought, "Nothing is granted") : permissionsTable(grants.rows),
        pager(grants, "permission", params, "permissions_after"),
      ),
    ];
  },
};
