import { policyBadges } from "../forms/policies.mjs";
import { createNamespace, createTenant, deleteTenant, editTenant } from "../forms/tenants.mjs";
import { get } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { count } from "../lib/format.mjs";
import { administers } from "../lib/live.mjs";
import { amended, link } from "../lib/route.mjs";
import { PAGE_SIZE, amount, nothingListed, pager, searchBox, table } from "../parts/table.mjs";
import { addButton, button, card, heading, muted, name, nameLink, rowButton } from "../parts/widgets.mjs";

/** @import {Namespace, Paged, Tenant} from "../lib/types.mjs" */

/** @type {import("../lib/live.mjs").Page} */
export const tenants = {
  section: "tenants",
  title: () => "Tenants",

  load: ({ search, tenant, after, tenants_after }, { signal }) =>
    Promise.all([
      get("tenants", { search: search?.split("/")[0], after: tenants_after, limit: PAGE_SIZE }, signal),
      get("namespaces", { search, tenant, after, limit: PAGE_SIZE }, signal),
    ]),

  view: (/** @type {[Paged & {tenants: Tenant[]}, Paged & {namespaces: Namespace[]}]} */ [owners, spaces], params) => [
    heading("Tenants", {
      about: "Their namespaces hold topics, policies and quotas.",
      actions: [
        searchBox("Search by name", params),
        button("New namespace", () => createNamespace(owners.tenants)),
        administers() && addButton("New tenant", createTenant),
      ],
    }),
    card(
      "Namespaces",
      params.tenant && [
        muted("Of ", name(params.tenant)),
        h("a", { href: amended({ tenant: null, after: null }) }, "Show all"),
      ],
      spaces.namespaces.length === 0
        ? nothingListed(params.search || params.tenant, "No namespace is open to you")
        : table(spaces.namespaces, (space) => space.name, [
            { label: "Namespace", cell: (space) => nameLink(link("namespace", { name: space.name }), space.name) },
            { label: "Policies and quotas", cell: ({ policies }) => policyBadges(policies) },
            {
              label: "Topics",
              class: "number",
              cell: (space) => h("a", { href: link("topics", { namespace: space.name }) }, count(space.topics)),
            },
            { label: "Partitions", class: "number minor", cell: ({ partitions }) => amount(partitions) },
          ]),
      pager(spaces, "namespace", params),
    ),
    card(
      "Tenants",
      null,
      owners.tenants.length === 0
        ? nothingListed(params.search, "No tenant is open to you")
        : table(owners.tenants, (tenant) => tenant.name, [
            { label: "Tenant", cell: (tenant) => nameLink(amended({ tenant: tenant.name, after: null }), tenant.name) },
            {
              label: "Administrators",
              cell: ({ admins }) =>
                admins.length > 0 ? h("div", { class: "tags" }, admins.map(name)) : muted("Superusers only"),
            },
            { label: "Namespaces", class: "number", cell: ({ namespaces }) => amount(namespaces) },
            administers() && {
              label: "Controls",
              class: "controls",
              cell: (tenant) => [
                rowButton("Edit", tenant.name, () => editTenant(tenant)),
                rowButton("Delete", tenant.name, () => deleteTenant(tenant)),
              ],
            },
          ]),
      pager(owners, "tenant", params, "tenants_after"),
    ),
  ],
};
