// Users, their passwords and tokens, and importing them from other brokers.
import { ApiError, namespaceSegments, request, segment } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { DURATION, moment, plural, read, sentence } from "../lib/format.mjs";
import { signIn, state, tokenFor } from "../lib/live.mjs";
import { checkbox, input, named, openDialog, row, select, suggesting, text, textarea } from "../parts/dialog.mjs";
import { actionBoxes, tickedActions } from "./permissions.mjs";

/** @import {User} from "../lib/types.mjs" */
/** @import {Dialog, Values} from "../parts/dialog.mjs" */

/** @type {(label: string, required: boolean) => unknown} */
const passwordFields = (label, required) =>
  row(
    input(label, "password", { type: "password", autocomplete: "new-password", required }),
    input("The same again", "again", { type: "password", autocomplete: "new-password", required }),
  );

/** @param {Values} values */
function passwordIn({ password, again }) {
  if (password !== again) throw new Error("The two passwords differ.");
  return password || undefined;
}

/** @type {(namespaces: string[], value?: string) => unknown} */
const namespaceField = (namespaces, value) =>
  suggesting("Default namespace", "namespace", namespaces, {
    value,
    placeholder: "none",
    hint: "TENANT/NAME. Its clients work there unless they name another.",
  });

/** A namespace may be named before it is made, but that is more often a slip. @param {string} namespace */
async function remarkIfAbsent(namespace) {
  if (!namespace) return "";
  try {
    await request("GET", `namespaces/${namespaceSegments(namespace)}`);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return ` The namespace ${namespace} does not exist yet.`;
  }
  return "";
}

/** Sets the password with `method`, and signs in with it. @type {(method: string, name: string, body: {password: string}) => Promise<void>} */
const becomeUser = (method, name, body) =>
  signIn(async () => {
    if (name.includes(":")) throw new Error("HTTP cannot sign in a name with a colon.");
    await request(method, `users/${segment(name)}`, { body });
    return tokenFor(name, body.password);
  });

export function secureBroker() {
  openDialog({
    title: "Secure this broker",
    body: () => [
      text(
        "Create the first user, a superuser. From then on every client of every protocol needs a login, and those that are connected without one are closed.",
      ),
      input("Name", "name", { required: true, value: "ops", autocomplete: "username" }),
      passwordFields("Password", true),
    ],
    confirm: "Create and sign in",
    async submit(values) {
      const body = { password: passwordIn(values), superuser: true };
      await becomeUser("PUT", values.name.trim(), body);
      return "The broker is secured.";
    },
  });
}

/** @param {string} name */
export function changePassword(name) {
  openDialog({
    title: "Change your password",
    body: () => [text("For ", named(name), ", in every protocol."), passwordFields("New password", true)],
    confirm: "Change",
    async submit(values) {
      await becomeUser("PATCH", name, { password: passwordIn(values) });
      return "Changed your password.";
    },
  });
}

/** @param {string[]} namespaces */
export function createUser(namespaces) {
  openDialog({
    title: "New user",
    body: ({ namespace, superuser }) => [
      input("Name", "name", { required: true }),
      passwordFields("Password", false),
      namespaceField(namespaces),
      Boolean(namespace) && !superuser && actionBoxes("In that namespace it may"),
      checkbox("Superuser: may do anything, anywhere", "superuser"),
    ],
    confirm: "Create",
    async submit(values) {
      const [user, namespace, actions] = [values.name.trim(), values.namespace.trim(), tickedActions(values)];
      await request("PUT", `users/${segment(user)}`, {
        body: { password: passwordIn(values), namespace, superuser: Boolean(values.superuser) },
      });
      try {
        if (actions.length > 0) await request("POST", "permissions/grant", { body: { user, namespace, actions } });
      } catch (error) {
        return {
          title: "The user has no permission yet",
          body: () => text("Created ", named(user), `, but granted nothing: ${/** @type {Error} */ (error).message}`),
        };
      }
      return `Created ${user}.${await remarkIfAbsent(namespace)}`;
    },
  });
}

/** @type {(user: User, namespaces: string[]) => void} */
export function editUser({ name, namespace, superuser }, namespaces) {
  // One's own password is changed in the menu, which signs in again.
  const isOwn = name === state.me?.name;
  openDialog({
    title: "Edit user",
    body: () => [
      text(named(name), !isOwn && " keeps the present password unless you give a new one."),
      !isOwn && passwordFields("New password", false),
      namespaceField(namespaces, namespace),
      checkbox("Superuser: may do anything, anywhere", "superuser", { checked: superuser }),
    ],
    confirm: "Save",
    async submit(values) {
      const body = {
        password: passwordIn(values),
        namespace: values.namespace.trim(),
        superuser: Boolean(values.superuser),
      };
      await request("PATCH", `users/${segment(name)}`, { body });
      return `Saved ${name}.${await remarkIfAbsent(body.namespace)}`;
    },
  });
}

/** @param {User} user */
export function deleteUser({ name }) {
  openDialog({
    title: "Delete this user?",
    destroys: true,
    body: () =>
      text(named(name), " is deleted with its permissions, and its connections are closed. This cannot be undone."),
    confirm: "Delete",
    async submit() {
      await request("DELETE", `users/${segment(name)}`);
      return `Deleted ${name}.`;
    },
  });
}

/** @param {User} user */
export function issueToken({ name }) {
  openDialog({
    title: "New token",
    body: () => [
      text("It stands for the password of ", named(name), " in every protocol."),
      input("Valid for", "life", { required: true, value: "24 h" }),
    ],
    confirm: "Issue",
    async submit({ life }) {
      const body = { user: name, life_ms: read(DURATION, '"Valid for"', life) };
      const { token, expires_at } = await request("POST", "tokens", { body });
      const onfocus = (/** @type {{target: HTMLTextAreaElement}} */ { target }) => target.select();
      return {
        title: "Copy the token now",
        body: () =>
          textarea("Token", "token", {
            rows: 6,
            readonly: true,
            value: token,
            onfocus,
            hint: `Valid until ${moment(expires_at)}. It is not shown again.`,
          }),
      };
    },
  });
}

/** @param {string[]} namespaces */
export function importUsers(namespaces) {
  openDialog({
    title: "Import users",
    body: () => [
      text("The old passwords go on working. You see what the file holds before anything changes."),
      select("From", "format", [
        ["rabbitmq", "RabbitMQ's exported definitions"],
        ["mosquitto-passwords", "A Mosquitto password file"],
        ["mosquitto-acl", "A Mosquitto ACL file"],
      ]),
      input("File", "file", { type: "file", required: true }),
      suggesting("Into namespace", "namespace", namespaces, { placeholder: "the default" }),
    ],
    confirm: "Check",
    async submit({ format, file, namespace }) {
      const run = (/** @type {boolean} */ dry_run) =>
        request("POST", `imports/${format}`, { body: file, query: { namespace: namespace.trim(), dry_run } });
      return confirmImport(await run(true), () => run(false));
    },
  });
}

/** @typedef {{users: number, permissions: number, warnings: string[]}} Import */

/** @type {(found: Import, run: () => Promise<Import>) => Dialog} */
function confirmImport(found, run) {
  const tally = (/** @type {Import} */ { users, permissions }) =>
    `${plural(users, "user")} and ${plural(permissions, "permission")}`;
  return {
    title: "Import these?",
    body: () => [
      text(`The file gives ${tally(found)}.`),
      found.warnings.length > 0 &&
        h(
          "ul",
          null,
          found.warnings.map((warning) => h("li", null, sentence(warning))),
        ),
    ],
    confirm: "Import",
    submit: async () => `Imported ${tally(await run())}.`,
  };
}
