// Tables, and the filters and paging around them.
import { get } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { clock, count, plural } from "../lib/format.mjs";
import { slowPart, state } from "../lib/live.mjs";
import { amend, amended, currentRoute } from "../lib/route.mjs";
import { icon } from "./icons.mjs";
import { empty, linkButton, muted, optionsOf } from "./widgets.mjs";

/** @import {Tree} from "../lib/dom.mjs" */
/** @import {Params} from "../lib/route.mjs" */
/** @import {Namespace, Paged} from "../lib/types.mjs" */
/** @import {Option} from "./widgets.mjs" */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} label That of "controls" is for screen readers alone.
 * @property {(row: Row) => unknown} cell
 * @property {string} [class] Any of "number", "minor" (left out of a narrow window), "wide" and "controls".
 * @property {string} [sort] The value of the parameter `sort` that orders by it.
 */

export const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;
const STALE_MS = 10_000;

/** The API's cursors lead forward only. This has the way back from each that was offered. @type {Map<string, string>} */
const earlier = new Map();
let typing = 0;

/** @type {<Row>(rows: Row[], key: (row: Row) => unknown, columns: (Column<Row> | false)[], sorted?: string) => Tree} */
export function table(rows, key, columns, sorted) {
  const shown = columns.filter((column) => column !== false);
  const head = shown.map(({ label, sort, class: kind }) =>
    h(
      "th",
      {
        scope: "col",
        class: kind,
        "aria-sort": Boolean(sort) && sort === sorted && (sort === "name" ? "ascending" : "descending"),
      },
      sort ? h("a", { href: amended({ sort, after: null }) }, label) : h("span", null, label),
    ),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      { key: JSON.stringify(key(row)) },
      shown.map((column) => h("td", { class: column.class }, column.cell(row))),
    ),
  );
  return h("div", { class: "table" }, h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body)));
}

/** A zero recedes, so that what matters stands out. @type {(value: number, format?: (value: number) => string) => unknown} */
export const amount = (value, format = count) => (value ? format(value) : muted(format(0)));

/** @type {(paged: Paged, noun: string, params: Params, param?: string) => Tree | false} */
export function pager({ total, next, as_of }, noun, params, param = "after") {
  const after = params[param];
  if (next && next !== after) earlier.set(next, after ?? "");
  const stale = as_of && state.overview && state.overview.now - as_of > STALE_MS;
  return (
    (total > 0 || Boolean(after)) &&
    h(
      "footer",
      null,
      muted(plural(total, noun), stale ? `, measured at ${clock(as_of)}` : ""),
      Boolean(after || next) &&
        h(
          "div",
          { class: "actions" },
          linkButton("First", Boolean(after) && amended({ [param]: null })),
          linkButton("Previous", earlier.has(after) && amended({ [param]: earlier.get(after) })),
          linkButton("Next", next && amended({ [param]: next })),
        ),
    )
  );
}

/** Pages a list that the API gives whole. @type {<Row>(rows: Row[], after: string | undefined) => Paged & {rows: Row[]}} */
export function pageOf(rows, after) {
  const start = Math.max(0, Number(after) || 0);
  const end = start + PAGE_SIZE;
  return { rows: rows.slice(start, end), total: rows.length, next: end < rows.length ? String(end) : undefined };
}

/** The changes that take each list of the current page back to its start. */
const firstPages = () =>
  Object.fromEntries(
    Object.keys(currentRoute().params)
      .filter((name) => name.endsWith("after"))
      .map((name) => [name, null]),
  );

/** @type {(label: string, params: Params) => Tree} */
export function searchBox(label, params) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    const { page } = currentRoute();
    clearTimeout(typing);
    typing = setTimeout(
      () => page === currentRoute().page && amend({ ...firstPages(), search: target.value }),
      TYPING_PAUSE_MS,
    );
  };
  return h(
    "div",
    { class: "search" },
    icon("search"),
    h("input", {
      type: "search",
      "aria-label": label,
      placeholder: label,
      spellcheck: "false",
      value: params.search,
      oninput,
    }),
  );
}

/** @type {(label: string, param: string, params: Params, options: Option[]) => Tree} */
export function filter(label, param, params, options) {
  const value = params[param] ?? "";
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) =>
    amend({ ...firstPages(), [param]: target.value });
  const known = options.some((option) => option[0] === value);
  return h(
    "select",
    { "aria-label": label, value, onchange },
    optionsOf(known ? options : [...options, [value, value]]),
  );
}

/** The first 1,000, for menus. @returns {Promise<string[]>} */
export async function namespaceNames() {
  const { value } = await slowPart("namespaces", () => get("namespaces", { limit: 1000 }));
  return value?.namespaces.map((/** @type {Namespace} */ { name }) => name) ?? [];
}

/** @type {(names: string[], params: Params) => Tree} */
export const namespaceFilter = (names, params) =>
  filter("Namespace", "namespace", params, [
    ["", "All namespaces"],
    ...names.map((name) => /** @type {Option} */ ([name, name])),
  ]);

/** @type {(label: string, filters: unknown, ...content: unknown[]) => Tree} */
export const listing = (label, filters, ...content) =>
  h("section", { class: "card", "aria-label": label }, h("div", { class: "filters" }, filters), content);

/** @type {(filtered: unknown, title: string, advice?: string) => Tree} */
export const nothingListed = (filtered, title, advice) =>
  filtered ? empty("Nothing matches", "Try another search or filter.") : empty(title, advice);
