// Requests to the admin API, and the token that they carry.

/**
 * @typedef {Record<string, string | number | boolean | null | undefined | {encoded: string}>} Query
 * @typedef {{query?: Query, body?: object, signal?: AbortSignal, authorization?: string}} Options
 * @typedef {{namespace: string, topic: string, private_to?: string}} TopicRef Its topic is percent-encoded.
 */

// Relative, so that a proxy may serve the broker under any path, and several brokers under one origin.
const BASE = new URL("../../braid/v1/", import.meta.url);
const TOKEN_KEY = `braid token for ${BASE.pathname}`;
const READ_TIMEOUT_MS = 20_000;
const CHANGE_TIMEOUT_MS = 120_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} reason */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

export const storedToken = () => sessionStorage.getItem(TOKEN_KEY);

/** @type {(token: string | null) => void} */
export const storeToken = (token) =>
  token ? sessionStorage.setItem(TOKEN_KEY, token) : sessionStorage.removeItem(TOKEN_KEY);

/** Keeps the escapes of an encoded name, and escapes all else. @type {(encoded: string) => string} */
const keepEscapes = (encoded) => encoded.replace(/%(?![0-9a-f]{2})|[^\w.~%-]/giu, encodeURIComponent);

/** @type {(encoded: string) => string} */
function checkedSegment(encoded) {
  if (!encoded) throw new ApiError(400, "A name is missing.");
  // A browser would resolve these, and so ask for another route.
  if (/^(\.|%2e){1,2}$/i.test(encoded)) {
    throw new ApiError(400, 'A browser cannot address the names "." and "..". Use the braid command for them.');
  }
  return encoded;
}

/** @type {(name: string) => string} */
export const segment = (name) => checkedSegment(encodeURIComponent(name));

/** @type {(name: string | undefined) => string} */
export function namespaceSegments(name) {
  const parts = (name ?? "").split("/");
  if (parts.length !== 2) throw new ApiError(400, "Write a namespace as TENANT/NAME, such as public/default.");
  return parts.map(segment).join("/");
}

/** @type {(query: Query) => string} */
function queryString(query) {
  return Object.entries(query)
    .flatMap(([name, value]) => {
      if (value === undefined || value === null || value === "" || value === false) return [];
      return `${name}=${typeof value === "object" ? keepEscapes(value.encoded) : encodeURIComponent(value)}`;
    })
    .join("&");
}

/**
 * What is empty or false in the query is left out. A body is sent as JSON, unless it is a Blob.
 * @type {(method: string, path: string, options?: Options) => Promise<any>}
 */
export async function request(method, path, { query = {}, body, signal, authorization } = {}) {
  const url = new URL(path, BASE);
  url.search = queryString(query);
  // With this header, a 401 does not make the browser ask for a password.
  const headers = new Headers({ "X-Requested-With": "braid" });
  const token = storedToken();
  if (authorization || token) headers.set("Authorization", authorization ?? `Bearer ${token}`);
  if (body) headers.set("Content-Type", body instanceof Blob ? "application/octet-stream" : "application/json");
  const timeout = AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MS : CHANGE_TIMEOUT_MS);

  let response, text;
  try {
    response = await fetch(url, {
      method,
      headers,
      body: body instanceof Blob ? body : JSON.stringify(body),
      cache: "no-store",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch {
    const doubt = method === "GET" ? "" : " The request may or may not have taken effect.";
    throw new ApiError(0, `The broker does not answer.${doubt}`);
  }
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  if (response.ok && !text) return undefined;
  if (response.ok && isJson) return JSON.parse(text);
  // A proxy in between answers in its own way.
  const reason = isJson && text ? JSON.parse(text).reason : undefined;
  throw new ApiError(response.status, reason ?? `The answer was ${response.status} ${response.statusText}.`);
}

/** @type {(path: string, query?: Query, signal?: AbortSignal) => Promise<any>} */
export const get = (path, query, signal) => request("GET", path, { query, signal });

/** `path` follows the topic's. @type {(method: string, topic: TopicRef, path: string, options?: Options) => Promise<any>} */
export async function topicRequest(method, { namespace, topic, private_to }, path, options = {}) {
  const name = checkedSegment(keepEscapes(topic ?? ""));
  const query = { ...options.query, private_to };
  return request(method, `topics/${namespaceSegments(namespace)}/${name}${path}`, { ...options, query });
}

/** @type {(item: {namespace: string, private_to?: string} & ({encoded_name: string} | {encoded_topic: string})) => TopicRef} */
export const refOf = (item) => ({
  namespace: item.namespace,
  topic: "encoded_name" in item ? item.encoded_name : item.encoded_topic,
  private_to: item.private_to,
});

/** @type {(params: Record<string, string>) => TopicRef} */
export const refIn = ({ namespace, topic, private_to }) => ({ namespace, topic, private_to });

/** @type {(topic: TopicRef) => string} */
export function nameOf({ topic }) {
  return new URLSearchParams(`name=${keepEscapes(topic ?? "")}`).get("name") ?? "";
}

/** @type {(topic: TopicRef, query: Query, signal?: AbortSignal) => Promise<any>} */
export const readersOf = (topic, query, signal) =>
  get("subscriptions", { ...topic, topic: { encoded: topic.topic ?? "" }, ...query }, signal);
