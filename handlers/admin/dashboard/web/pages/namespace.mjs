import { grant, permissionsTable } from "../forms/permissions.mjs";
import { policiesCard } from "../forms/policies.mjs";
import { deleteNamespace } from "../forms/tenants.mjs";
import { get, namespaceSegments, request } from "../lib/api.mjs";
import { plural } from "../lib/format.mjs";
import { slowPart } from "../lib/live.mjs";
import { link } from "../lib/route.mjs";
import { pageOf, pager } from "../parts/table.mjs";
import { button, card, empty, heading, linkButton, name } from "../parts/widgets.mjs";

/** @import {Namespace, Permission, PolicyView, User} from "../lib/types.mjs" */

/** @type {import("../lib/live.mjs").Page} */
export const namespace = {
  section: "tenants",
  title: (params) => params.name ?? "Namespace",

  async load(params, { signal }) {
    const path = `namespaces/${namespaceSegments(params.name)}`;
    const [space, policies, { permissions }, known] = await Promise.all([
      get(path, {}, signal),
      get(`${path}/policies`, {}, signal),
      get("permissions", { namespace: params.name }, signal),
      slowPart("users", () => get("users")),
    ]);
    return { path, space, policies, permissions, users: known.value?.users ?? [] };
  },

  /** @param {{path: string, space: Namespace, policies: PolicyView, permissions: Permission[], users: User[]}} data */
  view({ path, space, policies, permissions, users }, params) {
    const within = { namespace: space.name };
    const page = pageOf(permissions, params.after);
    return [
      heading(name(space.name), {
        trail: [[link("tenants"), "Tenants"]],
        about: `${plural(space.topics, "topic")}, ${plural(space.partitions, "partition")}.`,
        actions: [
          linkButton("Topics", link("topics", within)),
          linkButton("Readers", link("readers", within)),
          linkButton("Connections", link("connections", within)),
          button("Delete", () => deleteNamespace(space)),
        ],
      }),
      policiesCard("namespace", space.name, policies, (body) => request("PATCH", `${path}/policies`, { body })),
      card(
        "Permissions",
        button("Grant", () => grant({ users: users.map((user) => user.name), namespaces: [space.name] }, within)),
        page.total === 0 ? empty("No permission names this namespace") : permissionsTable(page.rows),
        pager(page, "permission", params),
      ),
    ];
  },
};
