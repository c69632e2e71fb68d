// Creating, changing and deleting tenants and namespaces.
import { namespaceSegments, request, segment } from "../lib/api.mjs";
import { plural } from "../lib/format.mjs";
import { go } from "../lib/route.mjs";
import { checkbox, input, named, openDialog, row, suggesting, text, textarea } from "../parts/dialog.mjs";

/** @import {Namespace, Tenant} from "../lib/types.mjs" */

/** @param {string[]} admins */
const adminsField = (admins) =>
  textarea("Administrators", "admins", {
    rows: 2,
    value: admins.join("\n"),
    hint: "Users, one on each line. They may do anything in its namespaces but change quotas.",
  });

/** @param {string} lines */
const adminsIn = (lines) =>
  lines
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export function createTenant() {
  openDialog({
    title: "New tenant",
    body: () => [
      row(
        input("Name", "name", { required: true, placeholder: "acme" }),
        input("First namespace", "first", { placeholder: "none" }),
      ),
      adminsField([]),
    ],
    confirm: "Create",
    async submit(values) {
      const [name, first] = [values.name.trim(), values.first.trim()];
      const path =
        first && `namespaces/${namespaceSegments(first.startsWith(`${name}/`) ? first : `${name}/${first}`)}`;
      await request("PUT", `tenants/${segment(name)}`, { body: { admins: adminsIn(values.admins) } });
      try {
        if (path) await request("PUT", path);
      } catch (error) {
        return {
          title: "The tenant has no namespace yet",
          body: () => text("Created ", named(name), `, but not its namespace: ${/** @type {Error} */ (error).message}`),
        };
      }
      return `Created ${name}.`;
    },
  });
}

/** @param {Tenant} tenant */
export function editTenant({ name, admins }) {
  openDialog({
    title: "Edit tenant",
    body: () => [text(named(name)), adminsField(admins)],
    confirm: "Save",
    async submit(values) {
      await request("PATCH", `tenants/${segment(name)}`, { body: { admins: adminsIn(values.admins) } });
      return `Saved ${name}.`;
    },
  });
}

/** @param {Tenant} tenant */
export function deleteTenant({ name }) {
  openDialog({
    title: "Delete this tenant?",
    destroys: true,
    body: () => text(named(name), " is deleted. Its namespaces must be deleted first."),
    confirm: "Delete",
    async submit() {
      await request("DELETE", `tenants/${segment(name)}`);
      return `Deleted ${name}.`;
    },
  });
}

/** @param {Tenant[]} tenants */
export function createNamespace(tenants) {
  openDialog({
    title: "New namespace",
    body: () =>
      row(
        suggesting(
          "Tenant",
          "tenant",
          tenants.map(({ name }) => name),
          { required: true, value: tenants.length === 1 ? tenants[0].name : "" },
        ),
        input("Name", "name", { required: true, placeholder: "prod" }),
      ),
    confirm: "Create",
    async submit({ tenant, name }) {
      const namespace = `${tenant.trim()}/${name.trim()}`;
      await request("PUT", `namespaces/${namespaceSegments(namespace)}`);
      go("namespace", { name: namespace });
      return `Created ${namespace}.`;
    },
  });
}

/** @param {Namespace} namespace */
export function deleteNamespace({ name, topics }) {
  openDialog({
    title: "Delete this namespace?",
    destroys: true,
    body: () => [
      text(named(name), " is deleted with its policies. This cannot be undone."),
      topics > 0 &&
        checkbox(`Delete its ${plural(topics, "topic")} and all their messages too`, "force", { required: true }),
    ],
    confirm: "Delete",
    async submit({ force }) {
      await request("DELETE", `namespaces/${namespaceSegments(name)}`, { query: { force: Boolean(force) } });
      go("tenants");
      return `Deleted ${name}.`;
    },
  });
}
