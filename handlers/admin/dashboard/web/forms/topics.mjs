// Creating, growing, filling, emptying and deleting a topic.
import { refOf, segment, topicRequest } from "../lib/api.mjs";
import { count, plural, size } from "../lib/format.mjs";
import { state } from "../lib/live.mjs";
import { go } from "../lib/route.mjs";
import { checkbox, input, named, openDialog, row, select, suggesting, text, textarea } from "../parts/dialog.mjs";

/** @import {Topic} from "../lib/types.mjs" */

/** @param {Topic} topic */
const fullName = ({ namespace, name }) => `${namespace}/${name}`;

/** @type {(namespaces: string[], preferred?: string) => void} */
export function createTopic(namespaces, preferred) {
  openDialog({
    title: "New topic",
    body: () => [
      input("Name", "name", { required: true }),
      row(
        suggesting("Namespace", "namespace", namespaces, {
          required: true,
          value: preferred || state.me?.namespace || "public/default",
        }),
        input("Partitions", "partitions", { type: "number", min: 1, value: 1, required: true }),
      ),
    ],
    confirm: "Create",
    async submit({ name, namespace, partitions }) {
      const topic = { namespace: namespace.trim(), topic: segment(name) };
      await topicRequest("PUT", topic, "", { body: { partitions: Number(partitions) } });
      go("topic", topic);
      return `Created ${name}.`;
    },
  });
}

/** @param {Topic} topic */
export function growTopic(topic) {
  openDialog({
    title: "Add partitions",
    body: () => [
      text(
        named(fullName(topic)),
        ` has ${plural(topic.partitions, "partition")}. None can be removed later, and a key's new messages may go to another partition than its old ones.`,
      ),
      input("New count", "partitions", {
        type: "number",
        min: topic.partitions + 1,
        value: topic.partitions + 1,
        required: true,
      }),
    ],
    confirm: "Add",
    async submit({ partitions }) {
      await topicRequest("PATCH", refOf(topic), "", { body: { partitions: Number(partitions) } });
      return `${topic.name} now has ${plural(Number(partitions), "partition")}.`;
    },
  });
}

/** @param {Topic} topic */
export function purgeTopic(topic) {
  openDialog({
    title: "Purge this topic?",
    destroys: true,
    body: () =>
      text(
        "Every message in ",
        named(fullName(topic)),
        ` (${count(topic.messages)} just now) is removed for all readers of all protocols, read or not. This cannot be undone.`,
      ),
    confirm: "Purge",
    async submit() {
      const { purged } = await topicRequest("POST", refOf(topic), "/purge");
      return `Purged ${plural(purged, "message")}.`;
    },
  });
}

/** @param {Topic} topic */
export function deleteTopic(topic) {
  openDialog({
    title: "Delete this topic?",
    destroys: true,
    body: () => [
      text(
        named(fullName(topic)),
        ` is deleted with its ${plural(topic.messages, "message")} (${size(topic.bytes)}) and its readers' positions. This cannot be undone.`,
      ),
      checkbox("Even if clients are using it", "force"),
    ],
    confirm: "Delete",
    async submit({ force }) {
      await topicRequest("DELETE", refOf(topic), "", { query: { force: Boolean(force) } });
      go("topics");
      return `Deleted ${topic.name}.`;
    },
  });
}

/** @param {string} lines */
function parseHeaders(lines) {
  return lines.split("\n").flatMap((line, index) => {
    if (!line.trim()) return [];
    const colon = line.indexOf(":");
    if (colon < 0) throw new Error(`Line ${index + 1} of the headers has no colon. Write each as name: value.`);
    return { name: line.slice(0, colon).trim(), value: line.slice(colon + 1).trim() };
  });
}

/** @type {(entered: string, encoding: string) => string | {base64: string} | undefined} */
function parseValue(entered, encoding) {
  if (encoding === "null") return undefined;
  if (encoding === "text") return entered;
  const digits = entered.replace(/\s/g, "");
  if (encoding === "base64") return { base64: digits };
  if (digits.length % 2 || /[^0-9a-f]/i.test(digits))
    throw new Error("In hex, the value needs pairs of the digits 0 to 9 and a to f.");
  return { base64: btoa(digits.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)))) };
}

/** @param {Topic} topic */
export function publish(topic) {
  openDialog({
    title: "Publish a message",
    width: "wide",
    body: ({ encoding }) => [
      text("To ", named(fullName(topic)), ", for the readers of every protocol."),
      textarea("Value", "value", { rows: 6, disabled: encoding === "null" }),
      row(
        select("Written as", "encoding", [
          ["text", "Text"],
          ["hex", "Hex"],
          ["base64", "Base64"],
          ["null", "No value (a tombstone)"],
        ]),
        input("Key", "key", { placeholder: "none" }),
      ),
      textarea("Headers", "headers", { rows: 2, placeholder: "name: value, one on each line" }),
      row(
        input("MQTT topic name", "subject", { placeholder: topic.name }),
        input("Partition", "partition", {
          type: "number",
          min: 0,
          max: topic.partitions - 1,
          placeholder: "by its key",
        }),
      ),
      checkbox("Keep it as MQTT's retained message", "retain"),
    ],
    confirm: "Publish",
    async submit({ value, encoding, key, headers, subject, partition, retain }) {
      const message = {
        value: parseValue(value, encoding),
        key: key || undefined,
        headers: parseHeaders(headers),
        subject: subject || undefined,
        partition: partition ? Number(partition) : undefined,
        retain: retain && true,
      };
      const { messages } = await topicRequest("POST", refOf(topic), "/messages", { body: { messages: [message] } });
      return `Published at offset ${messages[0].offset} of partition ${messages[0].partition}.`;
    },
  });
}
