import { get, refOf } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { age, count, plural, sentence, size } from "../lib/format.mjs";
import { slowPart, state } from "../lib/live.mjs";
import { link } from "../lib/route.mjs";
import { MINUTES, chart } from "../parts/chart.mjs";
import { icon } from "../parts/icons.mjs";
import { PROTOCOLS, byProtocol, hueOf, kindTag, protocolName, protocolTag } from "../parts/protocols.mjs";
import { amount, table } from "../parts/table.mjs";
import { badge, card, empty, figures, heading, muted, nameLink, switcher } from "../parts/widgets.mjs";
import { lagCell, readerLink } from "./readers.mjs";

/** @import {Sample} from "../lib/history.mjs" */
/** @import {Diagnosis, Finding, Overview, Reader} from "../lib/types.mjs" */
/** @template T @typedef {{value?: T, error?: Error}} Part */

const WORST_READERS = 5;
const READERS_PERIOD_MS = 1500;
/** @type {[string, string][]} */
const SPANS = MINUTES.map((minutes) => [String(minutes), `${minutes} min`]);

/** @type {import("../lib/live.mjs").Page} */
export const overview = {
  section: "overview",
  title: () => "Overview",

  async load(_, { fresh }) {
    const [doctor, readers] = await Promise.all([
      slowPart("doctor", () => get("doctor", { fresh })),
      slowPart("worst readers", () => get("subscriptions", { limit: WORST_READERS, fresh }), READERS_PERIOD_MS),
    ]);
    return { broker: state.overview, samples: state.traffic.samples, doctor, readers };
  },

  /** @param {{broker: Overview, samples: Sample[], doctor: Part<Diagnosis>, readers: Part<{subscriptions: Reader[]}>}} data */
  view({ broker, samples, doctor, readers }, params) {
    const { counts, disk, uptime_ms } = broker;
    const unit = params.unit === "bytes" ? "bytes" : "messages";
    const minutes = SPANS.find(([value]) => value === params.minutes)?.[0] ?? "1";
    const active = broker.protocols
      .filter(({ protocol, messages_in, messages_out }) => PROTOCOLS.has(protocol) || messages_in + messages_out > 0)
      .sort((a, b) => byProtocol(a.protocol, b.protocol));
    const rates = (/** @type {string} */ direction) => ({
      samples,
      series: active.map(({ protocol }) => ({
        id: `${unit}_${direction} ${protocol}`,
        hue: hueOf(protocol),
        label: protocolName(protocol),
      })),
      unit: unit === "bytes" ? "/s" : " messages/s",
      inBytes: unit === "bytes",
      minutes: Number(minutes),
    });

    return [
      heading("Overview", {
        about: broker.monitors
          ? uptime_ms !== undefined && `Up for ${age(uptime_ms)}.`
          : "Your part of the broker. Rates are those of the connections that you may see.",
        actions: [
          switcher("Unit", "unit", unit, [
            ["messages", "Messages"],
            ["bytes", "Bytes"],
          ]),
          switcher("Time shown", "minutes", minutes, SPANS),
        ],
      }),
      figures(
        ["Topics", count(counts.topics), plural(counts.partitions, "partition")],
        [
          "Connections",
          count(counts.connections),
          `by ${plural(active.filter(({ connections }) => connections > 0).length, "protocol")}`,
        ],
        ["Tenants", count(counts.tenants), plural(counts.namespaces, "namespace")],
        disk && [
          "Stored",
          [size(disk.data_bytes), disk.full && badge("disk full", "critical")],
          `${size(disk.free_bytes)} free of ${size(disk.total_bytes)}`,
        ],
      ),
      h("div", { class: "pair" }, chart("Published", rates("in")), chart("Delivered", rates("out"))),
      h(
        "div",
        { class: "pair" },
        card(
          "Furthest behind",
          h("a", { href: link("readers") }, "All readers"),
          whenReady(readers, ({ subscriptions }) => worstReaders(subscriptions)),
        ),
        card(
          "Doctor",
          doctor.value && muted(`${plural(doctor.value.checked.topics, "topic")} checked`),
          whenReady(doctor, findings),
        ),
      ),
      active.length > 0 && card("Protocols", null, protocolsTable(active, broker)),
    ];
  },
};

/** @type {<T>(part: Part<T>, view: (value: T) => unknown) => unknown} */
function whenReady({ value, error }, view) {
  if (error) return empty("This could not be loaded", sentence(error.message));
  return value ? view(value) : empty("Looking…");
}

/** @param {Reader[]} readers */
function worstReaders(readers) {
  if (readers.length === 0) return empty("No readers yet", "Groups, queues, sessions and subscriptions appear here.");
  return table(readers, (reader) => [refOf(reader), reader.name], [
    { label: "Reader", cell: readerLink },
    { label: "Kind", cell: ({ kind }) => kindTag(kind) },
    { label: "Lag", class: "number", cell: (reader) => lagCell(reader.lag, readers[0].lag) },
  ]);
}

/** @param {Diagnosis} diagnosis */
function findings({ findings, omitted }) {
  if (findings.length === 0)
    return h("div", { class: "empty good" }, icon("good"), h("strong", null, "Nothing is wrong"));
  return h(
    "ul",
    { class: "findings", tabindex: 0 },
    findings.map(finding),
    omitted > 0 && h("li", null, muted(`And ${count(omitted)} more.`)),
  );
}

/** @param {Finding} finding */
function finding({ severity, code, message, advice, command, namespace, topic, private_to, subscription }) {
  const tone = severity === "critical" || severity === "warning" ? severity : "info";
  const href =
    topic &&
    link(subscription ? "reader" : "topic", {
      namespace,
      topic: encodeURIComponent(topic),
      private_to,
      name: subscription,
    });
  return h(
    "li",
    { class: tone, key: JSON.stringify([code, namespace, topic, subscription]) },
    h("span", { role: "img", "aria-label": tone }, icon(tone)),
    h(
      "div",
      null,
      h("p", null, sentence(message)),
      h(
        "p",
        { class: "muted" },
        sentence(advice),
        href && [" ", nameLink(href, subscription ? "Open the reader" : "Open the topic")],
      ),
      command && !href && h("code", null, command),
    ),
  );
}

/** @type {(protocols: Overview["protocols"], broker: Overview) => unknown} */
function protocolsTable(protocols, { listeners }) {
  const addresses = (/** @type {string} */ name) =>
    listeners
      ?.filter(({ protocol }) => protocol === name)
      .map(({ address, tls }) => h("span", null, h("code", null, address), tls && [" ", badge("TLS")]));
  return table(protocols, ({ protocol }) => protocol, [
    { label: "Protocol", cell: ({ protocol }) => protocolTag(protocol) },
    listeners !== undefined && {
      label: "Listens on",
      cell: ({ protocol }) => h("div", { class: "tags" }, addresses(protocol)),
    },
    {
      label: "Connections",
      class: "number",
      cell: ({ protocol, connections }) => h("a", { href: link("connections", { protocol }) }, count(connections)),
    },
    { label: "Messages in", class: "number", cell: ({ messages_in }) => amount(messages_in) },
    { label: "Messages out", class: "number", cell: ({ messages_out }) => amount(messages_out) },
    { label: "Bytes in", class: "number minor", cell: ({ bytes_in }) => amount(bytes_in, size) },
    { label: "Bytes out", class: "number minor", cell: ({ bytes_out }) => amount(bytes_out, size) },
  ]);
}
