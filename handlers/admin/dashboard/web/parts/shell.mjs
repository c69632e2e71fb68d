// What surrounds every page: the menu, the login, and notices about the broker.
import { changePassword, secureBroker } from "../forms/users.mjs";
import { ApiError, storedToken } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { clock, sentence } from "../lib/format.mjs";
import { signOut, state, textIsSelected, togglePause } from "../lib/live.mjs";
import { link } from "../lib/route.mjs";
import { icon } from "./icons.mjs";
import { button, linkButton, muted, name, notice } from "./widgets.mjs";

const MENU = /** @type {const} */ ([
  ["overview", "Overview"],
  ["topics", "Topics"],
  ["readers", "Readers"],
  ["connections", "Connections"],
  ["tenants", "Tenants"],
  ["users", "Users"],
]);

export const logo = () => h("img", { src: "ui/logo.svg", alt: "", width: 28, height: 28 });

/** @type {(section: string | undefined, content: unknown, loading: boolean) => unknown} */
export const shell = (section, content, loading) =>
  h(
    "div",
    { class: "shell" },
    button("Skip to the content", () => document.querySelector("main")?.focus(), { class: "skip" }),
    h(
      "aside",
      null,
      h("a", { class: "brand", href: link("overview") }, logo(), "Braid", muted(state.overview?.version)),
      h(
        "nav",
        { "aria-label": "Main" },
        MENU.map(([id, label]) =>
          h("a", { href: link(id), "aria-current": id === section && "page" }, icon(id), label),
        ),
      ),
      h("div", { class: "session" }, liveness(), account()),
    ),
    h(
      "main",
      { tabindex: -1, "aria-busy": String(loading) },
      notices(),
      content ?? h("p", { class: "loading" }, "Loading…"),
    ),
  );

function liveness() {
  const held = state.paused ? "Paused" : textIsSelected() && "Held for selection";
  const [tone, label] = state.trouble ? ["critical", "Offline"] : held ? ["", held] : ["good", "Live"];
  return h(
    "div",
    { class: `liveness ${tone}` },
    h("span", null, label),
    button(icon(state.paused ? "resume" : "pause"), togglePause, {
      class: "quiet",
      "aria-label": state.paused ? "Resume updates" : "Pause updates",
    }),
  );
}

function account() {
  const { me } = state;
  if (!me?.secured) return null;
  return h(
    "div",
    { class: "account" },
    h("div", null, name(me.name), muted(me.superuser ? "Superuser" : me.namespace)),
    storedToken()
      ? [
          button("Password", () => changePassword(me.name), { class: "quiet" }),
          button("Sign out", () => signOut(), { class: "quiet" }),
        ]
      : button("Sign in", () => signOut(), { class: "quiet" }),
  );
}

function notices() {
  const { me, overview, trouble, updatedAt, paused } = state;
  const shownSince = updatedAt ? ` What you see is from ${clock(updatedAt)}.` : "";
  return [
    trouble && notice("critical", `${sentence(trouble)}${shownSince}${paused ? "" : " Trying again…"}`),
    !trouble && overview?.draining && notice("warning", "The broker is stopping."),
    me?.secured === false &&
      notice(
        "warning",
        [h("strong", null, "This broker is open. "), "It has no users, so whoever can reach it may do anything."],
        button("Secure this broker", secureBroker),
      ),
  ];
}

/** In place of a page that could not be loaded. @type {(error: Error, section?: string) => unknown} */
export function failure(error, section = "overview") {
  const status = error instanceof ApiError ? error.status : -1;
  const title =
    { 0: "No connection", 403: "You may not see this", 404: "Not found" }[status] ?? "This could not be loaded";
  const label = MENU.find(([id]) => id === section)?.[1];
  return h(
    "div",
    { class: "card empty" },
    h("h1", null, title),
    h("p", null, sentence(error.message)),
    linkButton(`Go to ${label}`, link(section)),
  );
}
