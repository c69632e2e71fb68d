// What people call the protocols and their readers. A plugin's protocol goes by its handler's name.
import { h } from "../lib/dom.mjs";

export const PROTOCOLS = new Map([
  ["kafka", "Kafka"],
  ["amqp", "AMQP"],
  ["mqtt", "MQTT"],
  ["native", "Pulsar"],
]);

export const READER_KINDS = new Map([
  ["kafka_group", { protocol: "kafka", label: "Kafka group" }],
  ["share_group", { protocol: "kafka", label: "Kafka share group" }],
  ["amqp_queue", { protocol: "amqp", label: "AMQP queue" }],
  ["mqtt_session", { protocol: "mqtt", label: "MQTT session" }],
  ["pulsar_subscription", { protocol: "native", label: "Pulsar subscription" }],
  ["pulsar_reader", { protocol: "native", label: "Pulsar reader" }],
  ["other", { protocol: "", label: "Other reader" }],
]);

const ORDER = [...PROTOCOLS.keys()];

/** @type {(protocol: string) => string} */
export const protocolName = (protocol) => PROTOCOLS.get(protocol) ?? (protocol === "admin" ? "Admin API" : protocol);

/** The class that sets --hue. @type {(protocol: string) => string} */
export const hueOf = (protocol) => `hue-${PROTOCOLS.has(protocol) ? protocol : "other"}`;

/** @type {(a: string, b: string) => number} */
export function byProtocol(a, b) {
  const rank = (/** @type {string} */ name) => (PROTOCOLS.has(name) ? ORDER.indexOf(name) : ORDER.length);
  return rank(a) - rank(b) || a.localeCompare(b);
}

/** @param {string} protocol */
export const protocolTag = (protocol, label = protocolName(protocol)) =>
  h("span", { class: `protocol ${hueOf(protocol)}` }, label);

/** @type {(kind: string) => string} */
export const kindName = (kind) => READER_KINDS.get(kind)?.label ?? kind;

/** @type {(kind: string) => string} */
export const protocolOf = (kind) => READER_KINDS.get(kind)?.protocol ?? "";

/** @param {string} kind */
export const kindTag = (kind) => protocolTag(protocolOf(kind), kindName(kind));
