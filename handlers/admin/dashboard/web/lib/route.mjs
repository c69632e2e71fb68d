// The address holds all of a view's state, as #/PAGE?NAME=VALUE&..., so any view can be bookmarked.

/**
 * @typedef {Record<string, string>} Params
 * @typedef {Record<string, string | number | null | undefined>} NewParams What is empty is left out.
 * @typedef {{page: string, params: Params}} Route
 */

/** @returns {Route} */
export function currentRoute() {
  const [, page = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page: page || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

/** @type {(page: string, params?: NewParams) => string} */
export function link(page, params = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) if (value || value === 0) query.set(name, String(value));
  return `#/${page}${query.size ? "?" : ""}${String(query).replaceAll("%2F", "/")}`;
}

/** A link to the current page with some parameters changed. @type {(changes: NewParams) => string} */
export function amended(changes) {
  const { page, params } = currentRoute();
  return link(page, { ...params, ...changes });
}

/** Changes parameters without a new step in the history. @type {(changes: NewParams) => void} */
export function amend(changes) {
  history.replaceState(null, "", amended(changes));
  dispatchEvent(new Event("amend"));
}

/** @type {(page: string, params?: NewParams) => void} */
export function go(page, params) {
  location.hash = link(page, params);
}
