// Who is signed in, and the loop that keeps the current page's data new.
import { ApiError, get, request, storeToken, storedToken } from "./api.mjs";
import { Traffic, Trend } from "./history.mjs";
import { currentRoute } from "./route.mjs";

/** @import {Sample} from "./history.mjs" */
/** @import {Params, Route} from "./route.mjs" */
/** @import {Me, Overview} from "./types.mjs" */
/**
 * @typedef {{signal: AbortSignal, fresh: boolean}} Loading `fresh` after a change, which the answers must show.
 * @typedef {object} Page
 * @property {string} section The page of the menu that it belongs to.
 * @property {(params: Params) => string} title
 * @property {(params: Params, loading: Loading) => Promise<any>} load
 * @property {(data: any, params: Params) => unknown} view
 * @property {boolean} [still] Its data cannot change, and is loaded once.
 * @typedef {Route & {hash: string, data?: unknown, error?: Error}} Shown
 */

const PERIOD_MS = 2000;
const LOGIN_LIFE_MS = 8 * 3_600_000;
const SLOW_PART_PERIOD_MS = 10_000;
const SLOW_PART_WAIT_MS = 500;

export const state = {
  /** @type {Me | undefined} */
  me: undefined,
  /** @type {Overview | undefined} */
  overview: undefined,
  traffic: new Traffic(),
  trend: new Trend(),
  /** @type {Shown | undefined} */
  shown: undefined,
  /** Set while the form is up, to the reason if there is one. @type {string | undefined} */
  login: undefined,
  /** Why what is shown is out of date. @type {string | undefined} */
  trouble: undefined,
  updatedAt: 0,
  paused: false,
};

/** @type {{pages: Map<string, Page>, paint: () => void}} */
let app;
let timer = 0;
let underWay = new AbortController();
let changingLogin = false;
let wantsFresh = false;
/** @type {Map<string, {askedAt: number, asking?: Promise<void>, value?: any, error?: Error}>} */
let slowParts = new Map();

/** @param {typeof app} parts */
export function start(parts) {
  app = parts;
  addEventListener("hashchange", () => update());
  addEventListener("amend", () => update());
  document.addEventListener("visibilitychange", tick);
  update();
}

/** Call it after every change. */
export function refresh() {
  slowParts = new Map();
  wantsFresh = true;
  return update();
}

/** Draws the page again from the data that it has. */
export function redraw() {
  state.shown &&= { ...state.shown };
  app.paint();
}

export function togglePause() {
  state.paused = !state.paused;
  app.paint();
  tick();
}

export const administers = () => !state.me?.secured || state.me.superuser;

/** Adds the present values of `subject` to its earlier ones. @type {(subject: unknown, values: [string, number][]) => Sample[]} */
export const trendOf = (subject, values) => state.trend.add(JSON.stringify(subject), state.overview?.now ?? 0, values);

export function textIsSelected() {
  const selection = getSelection();
  return Boolean(selection && !selection.isCollapsed && document.querySelector("main")?.contains(selection.anchorNode));
}

/**
 * The latest answer to a costly question, which is asked less often and does not hold up the rest of its page.
 * @type {(name: string, ask: () => Promise<any>, period?: number) => Promise<{value?: any, error?: Error}>}
 */
export async function slowPart(name, ask, period = SLOW_PART_PERIOD_MS) {
  const part = slowParts.get(name) ?? { askedAt: -Infinity };
  slowParts.set(name, part);
  if (!part.asking && performance.now() - part.askedAt >= period) {
    part.asking = ask()
      .then(
        (value) => ({ value, error: undefined }),
        (error) => ({ error }),
      )
      .then((outcome) => void Object.assign(part, outcome, { askedAt: performance.now(), asking: undefined }));
  }
  await Promise.race([part.asking, new Promise((resolve) => setTimeout(resolve, SLOW_PART_WAIT_MS))]);
  return { value: part.value, error: part.error };
}

/** @type {(user: string, password: string) => Promise<string>} */
export async function tokenFor(user, password) {
  if (user.includes(":")) throw new Error("HTTP cannot carry a name with a colon. Sign in with a token.");
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  const authorization = `Basic ${btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))}`;
  return (await request("POST", "tokens", { authorization, body: { life_ms: LOGIN_LIFE_MS } })).token;
}

/** No refresh runs meanwhile, since `obtain` may end the present login. @type {(obtain: () => Promise<string>) => Promise<void>} */
export async function signIn(obtain) {
  changingLogin = true;
  stop();
  try {
    const token = await obtain();
    const me = await request("GET", "me", { authorization: `Bearer ${token}` });
    storeToken(token);
    if (me.name !== state.me?.name) forget();
    Object.assign(state, { me, login: undefined });
  } finally {
    changingLogin = false;
    update();
  }
}

export function signOut(reason = "") {
  stop();
  storeToken(null);
  forget();
  state.login = reason;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  app.paint();
}

function forget() {
  slowParts = new Map();
  Object.assign(state, {
    me: undefined,
    overview: undefined,
    shown: undefined,
    trouble: undefined,
    traffic: new Traffic(),
    trend: new Trend(),
  });
}

function stop() {
  clearTimeout(timer);
  underWay.abort();
}

function tick() {
  const upToDate = state.shown?.hash === location.hash && !wantsFresh;
  if (!upToDate || !(document.hidden || state.paused)) update(upToDate);
}

/** @param {boolean} routine Nobody asked for it. */
async function update(routine = false) {
  stop();
  if (changingLogin || state.login !== undefined) return;
  const { signal } = (underWay = new AbortController());
  const hash = location.hash;
  const route = currentRoute();
  const page = app.pages.get(route.page);
  if (!routine) app.paint();

  /** @type {Shown | undefined} */
  let shown;
  let reached = false;
  try {
    await loadBroker(signal);
    reached = true;
    if (!page) throw new ApiError(404, "The dashboard has no such page.");
    const keep = routine && page.still && !state.shown?.error;
    if (!keep) shown = { ...route, hash, data: await page.load(route.params, { signal, fresh: wantsFresh }) };
    if (signal.aborted) return;
    Object.assign(state, { trouble: undefined, updatedAt: Date.now() });
  } catch (caught) {
    if (signal.aborted) return;
    const error = /** @type {Error} */ (caught);
    if (!(error instanceof ApiError)) console.error(error);
    const status = error instanceof ApiError ? error.status : -1;
    if (status === 401) return signOut(storedToken() ? "Your login has expired or was withdrawn. Sign in again." : "");
    const passing = !reached || status === 0 || status >= 500;
    state.trouble = passing ? error.message : undefined;
    if (!passing || state.shown?.hash !== hash) shown = { ...route, hash, error };
  }
  wantsFresh = false;
  if (shown && !(routine && textIsSelected())) state.shown = shown;
  // The first rate needs two overviews, so the second comes sooner.
  timer = setTimeout(tick, state.traffic.samples.length || state.trouble ? PERIOD_MS : PERIOD_MS / 2);
  app.paint();
}

/** @param {AbortSignal} signal */
async function loadBroker(signal) {
  /** @type {Overview} */
  const overview = await get("overview", {}, signal);
  const known = state.me?.secured === overview.secured && state.me.monitors === overview.monitors;
  const me = known ? state.me : await get("me", {}, signal);
  signal.throwIfAborted();
  Object.assign(state, { overview, me });
  state.traffic.add(overview);
}
