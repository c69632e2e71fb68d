// Any bytes as JSON, text or hex.
import { h } from "../lib/dom.mjs";
import { size } from "../lib/format.mjs";
import { muted } from "./widgets.mjs";

/** @import {Bytes} from "../lib/types.mjs" */

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const MOST_INDENTS = 16;
const MOST_COLOURED_TOKENS = 4000;
const BYTES_PER_LINE = 8;

/** @type {(bytes: Bytes) => Uint8Array<ArrayBuffer>} */
export const rawBytes = ({ text, base64 }) =>
  text === undefined
    ? Uint8Array.from(atob(base64 ?? ""), (character) => character.charCodeAt(0))
    : new TextEncoder().encode(text);

/** @type {(bytes: Uint8Array) => string} */
const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** @param {Bytes | undefined} bytes */
function isJson(bytes) {
  if (bytes?.text === undefined || bytes.truncated) return false;
  try {
    JSON.parse(bytes.text);
    return true;
  } catch {
    return false;
  }
}

/** @param {Bytes | undefined} bytes */
export const bestFormat = (bytes) => (isJson(bytes) ? "json" : bytes?.base64 === undefined ? "text" : "hex");

/** Works on the text, since parsing would round large numbers and drop repeated names. @param {string} text */
function indented(text) {
  const tokens = text.match(JSON_TOKEN) ?? [];
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MOST_INDENTS))}`;
  const parts = tokens.map((token, index) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    if (token === ":") return ": ";
    if (tokens.length > MOST_COLOURED_TOKENS || tokens[index + 1] === ":") return token;
    return h("span", { class: token.startsWith('"') ? "string" : "literal" }, token);
  });
  return tokens.length > MOST_COLOURED_TOKENS ? parts.join("") : parts;
}

/** @param {Uint8Array} bytes */
function dump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += BYTES_PER_LINE) {
    const line = bytes.subarray(at, at + BYTES_PER_LINE);
    const letters = String.fromCharCode(...line.map((byte) => (byte >= 0x20 && byte < 0x7f ? byte : 0x2e)));
    lines.push(`${at.toString(16).padStart(4, "0")} ${hex(line).padEnd(BYTES_PER_LINE * 3)}${letters}`);
  }
  return lines.join("\n");
}

/** On one line: text as it is, and other bytes in hex. @param {Bytes | undefined} bytes */
export function inline(bytes) {
  if (!bytes) return muted("null");
  if (bytes.size === 0) return muted("empty");
  return h("bdi", { class: "bytes" }, bytes.text ?? [muted("hex "), hex(rawBytes(bytes))], bytes.truncated && "…");
}

/** @type {(bytes: Bytes | undefined, format: string) => unknown} */
export function block(bytes, format) {
  if (!bytes?.size) return h("p", null, inline(bytes));
  const raw = rawBytes(bytes);
  const json = format === "json" && isJson(bytes);
  const text = bytes.text ?? new TextDecoder().decode(raw);
  const remarks = [
    bytes.truncated && `The first ${size(raw.length)} of ${size(bytes.size)}.`,
    format === "json" && !json && !bytes.truncated && "This is not JSON.",
    format !== "hex" && bytes.text === undefined && "This is not UTF-8: see it in hex.",
  ].filter(Boolean);
  return [
    h(
      "pre",
      { class: format === "hex" && "hex", tabindex: 0 },
      format === "hex" ? dump(raw) : json ? indented(text) : text,
    ),
    remarks.length > 0 && h("small", null, remarks.join(" ")),
  ];
}
