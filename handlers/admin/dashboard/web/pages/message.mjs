// One record, as the clients of each protocol get it.
import { ApiError, nameOf, refIn, segment, topicRequest } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { moment, sentence, size } from "../lib/format.mjs";
import { link } from "../lib/route.mjs";
import { bestFormat, block, inline, rawBytes } from "../parts/bytes.mjs";
import { toast } from "../parts/dialog.mjs";
import { byProtocol, hueOf, protocolName, protocolTag } from "../parts/protocols.mjs";
import { badge, button, empty, heading, linkButton, muted, switcher } from "../parts/widgets.mjs";
import { trailTo } from "./topic.mjs";

/** @import {Params} from "../lib/route.mjs" */
/** @import {Header, Message, View} from "../lib/types.mjs" */

const SHOWN_BYTES = 64 * 1024;
const DOWNLOADED_BYTES = 128 * 1024 * 1024;
const SHOWN_HEADERS = 200;
/** @type {[string, string][]} */
const FORMATS = [
  ["json", "JSON"],
  ["text", "Text"],
  ["hex", "Hex"],
];

/** @type {(params: Params, max_bytes: number, signal?: AbortSignal) => Promise<{message: Message, views: View[]}>} */
const fetchRecord = (params, max_bytes, signal) =>
  topicRequest("GET", refIn(params), `/messages/${segment(params.partition ?? "")}/${segment(params.offset ?? "")}`, {
    query: { max_bytes },
    signal,
  });

/** @type {import("../lib/live.mjs").Page} */
export const message = {
  section: "topics",
  still: true,
  title: (params) => `Offset ${params.offset} · ${nameOf(refIn(params))}`,

  async load(params, { signal }) {
    const record = await fetchRecord(params, SHOWN_BYTES, signal);
    const { partition, offset } = record.message;
    // Markers and compaction leave gaps, so the neighbours are looked up.
    const neighbour = async (/** @type {string} */ direction, /** @type {number} */ offset) => {
      const query = { partition, offset, direction, limit: 1, max_bytes: 0 };
      return (await topicRequest("GET", refIn(params), "/messages", { query, signal })).messages[0]?.offset;
    };
    const [older, newer] = await Promise.all([neighbour("backward", offset), neighbour("forward", offset + 1)]);
    return { ...record, older, newer };
  },

  /** @param {{message: Message, views: View[], older?: number, newer?: number}} data */
  view({ message, views, older, newer }, params) {
    const ref = refIn(params);
    const format = FORMATS.find(([id]) => id === params.format)?.[0] ?? bestFormat(message.value);
    const step = (/** @type {number | undefined} */ offset) =>
      offset !== undefined && link("message", { ...params, offset });
    return [
      heading(`Offset ${message.offset}`, {
        trail: [...trailTo(ref), [link("topic", { ...ref, tab: "messages" }), nameOf(ref)]],
        about: `Partition ${message.partition}. Written by ${protocolName(message.protocol)} and stored once, at ${moment(message.stored_at)}.`,
        actions: [
          switcher("Show the value as", "format", format, FORMATS),
          message.value && button("Download", () => download(params).catch((error) => toast(sentence(error.message)))),
          linkButton("Older", step(older)),
          linkButton("Newer", step(newer)),
        ],
      }),
      views.length === 0
        ? h(
            "div",
            { class: "card" },
            empty("No protocol that is loaded shows this record"),
            block(message.value, format),
          )
        : h(
            "div",
            { class: "views" },
            [...views].sort((a, b) => byProtocol(a.protocol, b.protocol)).map((view) => column(view, message, format)),
          ),
    ];
  },
};

/** @type {(view: View, message: Message, format: string) => unknown} */
function column({ protocol, withheld, fields, headers, payload }, message, format) {
  return h(
    "section",
    { class: `card view ${hueOf(protocol)}`, key: protocol, "aria-label": protocolName(protocol) },
    h("header", null, h("h2", null, protocolTag(protocol)), protocol === message.protocol && badge("wrote it")),
    withheld
      ? empty("Its clients do not get this record", sentence(withheld))
      : [
          h("div", null, pairs(fields)),
          h("div", null, h("h3", null, "Headers"), headers.length > 0 ? pairs(headers) : muted("None")),
          h("div", null, h("h3", null, "Value", payload && muted(size(payload.size))), block(payload, format)),
        ],
  );
}

/** @param {Header[]} all */
const pairs = (all) => [
  h(
    "dl",
    null,
    all
      .slice(0, SHOWN_HEADERS)
      .map(({ name, value, type }) =>
        h(
          "div",
          null,
          h("dt", null, name.text ?? inline(name)),
          h("dd", null, inline(value), type && muted(` ${type}`)),
        ),
      ),
  ),
  all.length > SHOWN_HEADERS && h("small", null, `The first ${SHOWN_HEADERS} of ${all.length}.`),
];

/** @param {Params} params */
async function download(params) {
  const { partition, offset, value } = (await fetchRecord(params, DOWNLOADED_BYTES)).message;
  if (!value || value.truncated) throw new ApiError(412, "The value is too large to download here.");
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob([rawBytes(value)], { type: "application/octet-stream" }));
  anchor.download = `message-${partition}-${offset}.bin`;
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}
