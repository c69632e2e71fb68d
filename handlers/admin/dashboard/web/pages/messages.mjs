// A topic's list of messages. Looking takes none from any reader.
import { ApiError, refIn, refOf, topicRequest } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { localTime, moment, sentence, size } from "../lib/format.mjs";
import { amend, amended, link } from "../lib/route.mjs";
import { inline } from "../parts/bytes.mjs";
import { protocolTag } from "../parts/protocols.mjs";
import { listing, table } from "../parts/table.mjs";
import { button, empty, linkButton, muted, name, optionsOf } from "../parts/widgets.mjs";

/** @import {Params} from "../lib/route.mjs" */
/** @import {Message, Topic} from "../lib/types.mjs" */
/** @typedef {{messages: Message[], more: boolean, next: string, previous: string, problem?: string}} Batch */

const PAGE_SIZE = 25;
const PREVIEW_BYTES = 160;

/** The newest come first, unless the list starts somewhere. @param {Params} params */
const readsForward = ({ from, waiting_for }) => Boolean(from || waiting_for);

/** @type {(params: Params, signal: AbortSignal) => Promise<Batch>} */
export async function browse(params, signal) {
  const { partition, from, at, cursor, back, waiting_for, kind } = params;
  const start = cursor ? { cursor } : from === "offset" || from === "time" ? { [from]: at } : {};
  const direction = readsForward(params) === Boolean(back && cursor) ? "backward" : "forward";
  const query = {
    ...start,
    partition,
    direction,
    subscription: waiting_for,
    kind,
    limit: PAGE_SIZE,
    max_bytes: PREVIEW_BYTES,
  };
  try {
    return await topicRequest("GET", refIn(params), "/messages", { query, signal });
  } catch (error) {
    // The filters stay, so that what was refused can be corrected.
    if (!(error instanceof ApiError) || error.status < 400 || error.status === 401 || error.status >= 500) throw error;
    return { messages: [], more: false, next: "", previous: "", problem: error.message };
  }
}

/** @type {(topic: Topic, batch: Batch, params: Params) => unknown} */
export function browser(topic, batch, params) {
  const wentBack = Boolean(params.back && params.cursor);
  const messages = wentBack ? [...batch.messages].reverse() : batch.messages;
  const onward = wentBack ? batch.previous : batch.more && batch.next;
  const atStart = !params.cursor && !params.at;
  const backward = !params.waiting_for && (wentBack ? batch.more && batch.next : !atStart && batch.previous);
  const [backLabel, onLabel] = readsForward(params) ? ["Older", "Newer"] : ["Newer", "Older"];
  const open = (/** @type {Message} */ { partition, offset }) =>
    link("message", { ...refOf(topic), partition, offset });

  return listing(
    "Messages",
    filters(topic, params),
    messages.length === 0
      ? empty(
          batch.problem ? "These messages cannot be shown" : "No messages here",
          batch.problem && sentence(batch.problem),
        )
      : table(messages, ({ partition, offset }) => [partition, offset], [
          topic.partitions > 1 && { label: "Partition", class: "number", cell: ({ partition }) => partition },
          {
            label: "Offset",
            class: "number",
            cell: (message) =>
              h(
                "a",
                { href: open(message), "aria-label": `Offset ${message.offset} of partition ${message.partition}` },
                message.offset,
              ),
          },
          { label: "Time", class: "minor", cell: ({ timestamp }) => muted(moment(timestamp)) },
          { label: "Written by", cell: ({ protocol }) => protocolTag(protocol) },
          { label: "Key", class: "minor", cell: ({ key }) => h("span", { class: "name" }, inline(key)) },
          {
            label: "Value",
            class: "wide",
            cell: (message) => h("a", { href: open(message), tabindex: -1 }, inline(message.value)),
          },
          { label: "Size", class: "number minor", cell: ({ value }) => muted(size(value?.size ?? 0)) },
        ]),
    h(
      "footer",
      null,
      muted("Open a message to see it as each protocol does."),
      h(
        "div",
        { class: "actions" },
        linkButton(backLabel, backward && amended({ cursor: backward, back: "1" })),
        linkButton(onLabel, onward && amended({ cursor: onward, back: null })),
      ),
    ),
  );
}

/** @type {(topic: Topic, params: Params) => unknown} */
function filters(topic, { partition, from = "", at, waiting_for }) {
  /** @type {(changes: (entered: string) => Record<string, string | number | null>) => unknown} */
  const changing =
    (changes) =>
    (/** @type {{target: HTMLInputElement}} */ { target }) =>
      amend({ ...changes(target.value), cursor: null, back: null });
  return [
    waiting_for
      ? [
          muted("Waiting for ", name(waiting_for)),
          button("Show all messages", () => amend({ waiting_for: null, kind: null, cursor: null })),
        ]
      : h(
          "select",
          { "aria-label": "Start", value: from, onchange: changing((from) => ({ from, at: null })) },
          optionsOf([
            ["", "Newest first"],
            ["earliest", "Oldest first"],
            ["offset", "From an offset"],
            ["time", "From a time"],
          ]),
        ),
    from === "offset" &&
      h("input", {
        type: "number",
        min: 0,
        "aria-label": "Offset",
        placeholder: "Offset",
        value: at,
        onchange: changing((at) => ({ at })),
      }),
    from === "time" &&
      h("input", {
        type: "datetime-local",
        step: 1,
        "aria-label": "Time",
        value: at && localTime(Number(at)).slice(0, -4),
        onchange: changing((time) => ({ at: time && new Date(time).getTime() })),
      }),
    topic.partitions > 1 &&
      h("input", {
        type: "number",
        min: 0,
        max: topic.partitions - 1,
        "aria-label": "Partition",
        placeholder: "All partitions",
        value: partition,
        onchange: changing((partition) => ({ partition })),
      }),
  ];
}
