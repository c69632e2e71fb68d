import { rewind, skip } from "../forms/readers.mjs";
import { get, refOf } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { count, size } from "../lib/format.mjs";
import { link } from "../lib/route.mjs";
import { chart } from "../parts/chart.mjs";
import { READER_KINDS, hueOf, kindTag, protocolOf } from "../parts/protocols.mjs";
import {
  PAGE_SIZE,
  amount,
  filter,
  listing,
  namespaceFilter,
  namespaceNames,
  nothingListed,
  pager,
  searchBox,
  table,
} from "../parts/table.mjs";
import { badge, heading, meter, muted, name, nameLink, rowButton, twoLines } from "../parts/widgets.mjs";

/** @import {Sample} from "../lib/history.mjs" */
/** @import {Paged, Reader} from "../lib/types.mjs" */

const CHARTED_READERS = 5;

/** @type {[string, string][]} */
const KINDS = [["", "All kinds"]];
for (const [kind, { label }] of READER_KINDS) KINDS.push([kind, `${label}s`]);

/** Of a Kafka group, the broker knows only the committed offsets. @param {Reader} reader */
export const tracksDeliveries = ({ kind }) => kind !== "kafka_group";

/** @param {Reader} reader */
export const readerLink = (reader) =>
  nameLink(link("reader", { ...refOf(reader), name: reader.name }), reader.short_name);

/** @type {(lag: number, worst: number) => unknown} */
export const lagCell = (lag, worst) =>
  h("span", { class: "lag" }, lag > 0 ? h("b", null, count(lag)) : muted("0"), meter(lag / worst));

/** @type {(readers: Reader[]) => [string, number][]} */
export const lagsOf = (readers) => readers.map(({ name, lag }) => [name, lag]);

/** @type {(readers: Reader[], samples: Sample[]) => unknown} */
export function lagChart(readers, samples) {
  // In the order of their names, so that they keep their colours when one overtakes another.
  const charted = readers.slice(0, CHARTED_READERS).sort((a, b) => a.name.localeCompare(b.name));
  const hues = charted.map(({ kind }) => hueOf(protocolOf(kind)));
  const distinct = new Set(hues).size === hues.length;
  const series = charted.map((reader, index) => ({
    id: reader.name,
    hue: distinct ? hues[index] : `hue-${index}`,
    label: name(reader.short_name),
  }));
  return chart("Lag", { samples, series, unit: "" });
}

/** @type {(readers: Reader[], withTopics: boolean) => unknown} */
export const readersTable = (readers, withTopics) =>
  table(readers, (reader) => [refOf(reader), reader.name], [
    {
      label: "Reader",
      cell: (reader) =>
        twoLines([readerLink(reader), reader.problem && badge("problem", "critical")], kindTag(reader.kind)),
    },
    withTopics && {
      label: "Topic",
      cell: (reader) => twoLines(nameLink(link("topic", refOf(reader)), reader.topic), name(reader.namespace)),
    },
    { label: "Lag", class: "number", cell: ({ lag }) => lagCell(lag, readers[0].lag) },
    { label: "Size", class: "number minor", cell: ({ lag_bytes }) => amount(lag_bytes, size) },
    {
      label: "In flight",
      class: "number minor",
      cell: (reader) => (tracksDeliveries(reader) ? amount(reader.unacknowledged) : muted("–")),
    },
    {
      label: "Consumers",
      class: "number minor",
      cell: ({ consumers, lag }) => (consumers === 0 && lag > 0 ? badge("none", "warning") : amount(consumers)),
    },
    {
      label: "Controls",
      class: "controls",
      cell: (reader) => [
        rowButton("Rewind", reader.short_name, () => rewind(reader)),
        rowButton("Skip", reader.short_name, () => skip(reader)),
      ],
    },
  ]);

/** @type {import("../lib/live.mjs").Page} */
export const readers = {
  section: "readers",
  title: () => "Readers",

  load: ({ namespace, search, kind, after }, { signal, fresh }) =>
    Promise.all([
      get("subscriptions", { namespace, search, kind, after, limit: PAGE_SIZE, fresh }, signal),
      namespaceNames(),
    ]),

  view: (/** @type {[Paged & {subscriptions: Reader[]}, string[]]} */ [page, namespaces], params) => [
    heading("Readers", { about: "Groups, queues, sessions and subscriptions, furthest behind first." }),
    listing(
      "Readers",
      [searchBox("Search readers", params), namespaceFilter(namespaces, params), filter("Kind", "kind", params, KINDS)],
      page.subscriptions.length === 0
        ? nothingListed(
            params.search || params.namespace || params.kind || params.after,
            "No readers yet",
            "One appears when a client joins a group, declares a queue or subscribes.",
          )
        : readersTable(page.subscriptions, true),
      pager(page, "reader", params),
    ),
  ],
};
