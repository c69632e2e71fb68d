// The small parts that pages are made of.
import { h } from "../lib/dom.mjs";
import { amend } from "../lib/route.mjs";
import { icon } from "./icons.mjs";

/** @import {Props, Tree} from "../lib/dom.mjs" */
/** @typedef {[value: string, label: string]} Option */

/** A name that a client chose, which may be long or run from right to left. @type {(text: string) => Tree} */
export const name = (text) => h("bdi", { class: "name", title: text.length > 32 && text }, text);

/** @type {(href: string, text: string) => Tree} */
export const nameLink = (href, text) => h("a", { href }, name(text));

/** @type {(...content: unknown[]) => Tree} */
export const muted = (...content) => h("span", { class: "muted" }, content);

/** @type {(first: unknown, second: unknown) => Tree} */
export const twoLines = (first, second) =>
  h("div", { class: "two-lines" }, h("div", null, first), h("div", null, second));

/** @type {(text: string, tone?: string) => Tree} */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @type {(label: unknown, onclick: () => unknown, props?: Props) => Tree} */
export const button = (label, onclick, props) =>
  h("button", { type: "button", onclick: () => void onclick(), ...props }, label);

/** @type {(label: string, onclick: () => unknown) => Tree} */
export const addButton = (label, onclick) => button([icon("add"), label], onclick, { class: "primary" });

/** @type {(label: string, subject: string, onclick: () => unknown) => Tree} */
export const rowButton = (label, subject, onclick) =>
  button(label, onclick, { class: "quiet", "aria-label": `${label} ${subject}` });

/** Disabled without `href`. @type {(label: string, href: string | false | undefined) => Tree} */
export const linkButton = (label, href) =>
  h("a", { class: "button", href, role: !href && "link", "aria-disabled": !href && "true" }, label);

/** @type {(title: unknown, parts: {trail?: [href: string, label: string][], about?: unknown, actions?: unknown}) => Tree} */
export const heading = (title, { trail, about, actions }) =>
  h(
    "header",
    { class: "heading" },
    h(
      "div",
      null,
      trail &&
        h(
          "nav",
          { class: "trail", "aria-label": "Breadcrumb" },
          trail.map(([href, label]) => nameLink(href, label)),
        ),
      h("h1", null, title),
      about && h("p", { class: "about" }, about),
    ),
    h("div", { class: "actions" }, actions),
  );

/** @type {(title: string, aside: unknown, ...content: unknown[]) => Tree} */
export const card = (title, aside, ...content) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", null, h("h2", null, title), h("div", { class: "actions" }, aside)),
    content,
  );

/** @type {(title: string, advice?: unknown) => Tree} */
export const empty = (title, advice) =>
  h("div", { class: "empty" }, h("strong", null, title), advice && h("p", null, advice));

/** @type {(tone: "info" | "warning" | "critical", text: unknown, action?: unknown) => Tree} */
export const notice = (tone, text, action) =>
  h("div", { class: `notice ${tone}`, role: tone === "critical" && "alert" }, icon(tone), h("p", null, text), action);

/** @type {(...items: ([label: string, value: unknown, detail?: unknown] | false | undefined)[]) => Tree} */
export const figures = (...items) =>
  h(
    "dl",
    { class: "figures" },
    items.map(
      (item) =>
        item && h("div", null, h("dt", null, item[0]), h("dd", null, item[1]), h("dd", { class: "detail" }, item[2])),
    ),
  );

/** @type {(share: number) => Tree} */
export const meter = (share) =>
  h("span", { class: "meter", style: { "--share": share > 0 ? Math.min(1, Math.max(0.03, share)) : 0 } });

/** @type {(current: string, items: [id: string, label: string, href: string][]) => Tree} */
export const tabs = (current, items) =>
  h(
    "nav",
    { class: "tabs", "aria-label": "Parts of this page" },
    items.map(([id, label, href]) => h("a", { href, "aria-current": id === current && "page" }, label)),
  );

/** Buttons that set a parameter of the address. @type {(label: string, param: string, current: string, options: Option[]) => Tree} */
export const switcher = (label, param, current, options) =>
  h(
    "div",
    { class: "switcher", role: "group", "aria-label": label },
    options.map(([value, text]) =>
      button(text, () => amend({ [param]: value }), { "aria-pressed": String(value === current) }),
    ),
  );

/** @type {(options: Option[]) => Tree[]} */
export const optionsOf = (options) => options.map(([value, text]) => h("option", { key: value, value }, text));
