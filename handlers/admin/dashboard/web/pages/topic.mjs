import { policiesCard } from "../forms/policies.mjs";
import { createSubscription } from "../forms/readers.mjs";
import { deleteTopic, growTopic, publish, purgeTopic } from "../forms/topics.mjs";
import { nameOf, readersOf, refIn, refOf, topicRequest } from "../lib/api.mjs";
import { count, moment, plural, rough, sentence, size } from "../lib/format.mjs";
import { trendOf } from "../lib/live.mjs";
import { link } from "../lib/route.mjs";
import { PAGE_SIZE, amount, pageOf, pager, table } from "../parts/table.mjs";
import { badge, button, card, empty, figures, heading, name, nameLink, notice, tabs } from "../parts/widgets.mjs";
import { browse, browser } from "./messages.mjs";
import { lagChart, lagsOf, readersTable } from "./readers.mjs";
import { usedBy } from "./topics.mjs";

/** @import {TopicRef} from "../lib/api.mjs" */
/** @import {Sample} from "../lib/history.mjs" */
/** @import {Params} from "../lib/route.mjs" */
/** @import {Paged, Reader, TopicDetail} from "../lib/types.mjs" */

const TABS = [
  ["readers", "Readers"],
  ["messages", "Messages"],
  ["partitions", "Partitions"],
  ["policies", "Policies"],
];

/** @param {Params} params */
const tabIn = ({ tab }) => TABS.find(([id]) => id === tab)?.[0] ?? "readers";

/** @type {(topic: TopicRef) => [string, string][]} */
export const trailTo = ({ namespace }) => [
  [link("topics"), "Topics"],
  [link("topics", { namespace }), namespace],
];

/** @type {import("../lib/live.mjs").Page} */
export const topic = {
  section: "topics",
  title: (params) => nameOf(refIn(params)),

  load(params, { signal, fresh }) {
    const ref = refIn(params);
    const tab = tabIn(params);
    return Promise.all([
      topicRequest("GET", ref, "", { signal }),
      tab === "readers"
        ? readersOf(ref, { after: params.after, limit: PAGE_SIZE, fresh }, signal).then((page) => ({
            ...page,
            samples: trendOf(ref, lagsOf(page.subscriptions)),
          }))
        : tab === "messages" && browse(params, signal),
    ]);
  },

  /** @param {[TopicDetail, any]} data */
  view([topic, part], params) {
    const ref = refOf(topic);
    const tab = tabIn(params);
    return [
      heading(
        [name(topic.name), topic.compacted && badge("compacted"), topic.terminated && badge("terminated", "warning")],
        {
          trail: trailTo(ref),
          about: usedBy(topic),
          actions: [
            button("Purge", () => purgeTopic(topic)),
            button("Delete", () => deleteTopic(topic)),
            button("Publish", () => publish(topic), { class: "primary" }),
          ],
        },
      ),
      topic.problem && notice("critical", sentence(topic.problem)),
      figures(
        ["Messages", count(topic.messages), `in ${plural(topic.partitions, "partition")}`],
        ["Size", size(topic.bytes), `since ${moment(topic.created_at).slice(0, -3)}`],
        ["Published", `${rough(topic.in.messages_per_second)}/s`, `${size(topic.in.bytes_per_second)}/s`],
        ["Largest lag", count(topic.lag), `among ${plural(topic.subscriptions, "reader")}`],
      ),
      tabs(
        tab,
        TABS.map(([id, label]) => [id, label, link("topic", { ...ref, tab: id })]),
      ),
      tab === "readers" && readerCards(topic, part, params),
      tab === "messages" && browser(topic, part, params),
      tab === "partitions" && partitionCards(topic, params),
      tab === "policies" &&
        policiesCard("topic", topic.name, topic.policies, (body) => topicRequest("PATCH", ref, "/policies", { body })),
    ];
  },
};

/** @type {(topic: TopicDetail, page: Paged & {subscriptions: Reader[], samples: Sample[]}, params: Params) => unknown} */
const readerCards = (topic, page, params) => [
  card(
    "Readers",
    button("New subscription", () => createSubscription(topic)),
    page.subscriptions.length === 0
      ? empty("No readers", "No group, queue, session or subscription keeps a place here.")
      : readersTable(page.subscriptions, false),
    pager(page, "reader", params),
  ),
  page.subscriptions.length > 0 && lagChart(page.subscriptions, page.samples),
];

/** @type {(topic: TopicDetail, params: Params) => unknown} */
function partitionCards(topic, params) {
  const page = pageOf(topic.partition_details, params.after);
  const producers = pageOf(topic.producers, params.producers_after);
  return [
    card(
      "Partitions",
      button("Add partitions", () => growTopic(topic)),
      table(page.rows, ({ partition }) => partition, [
        {
          label: "Partition",
          cell: ({ partition, stable, end }) => [
            partitionLink(topic, partition),
            stable < end && badge("open transaction", "warning"),
          ],
        },
        { label: "Oldest offset", class: "number", cell: ({ start }) => count(start) },
        { label: "Next offset", class: "number", cell: ({ end }) => count(end) },
        { label: "Messages", class: "number minor", cell: ({ start, end }) => amount(end - start) },
        { label: "Size", class: "number", cell: ({ bytes }) => amount(bytes, size) },
      ]),
      pager(page, "partition", params),
    ),
    producers.total > 0 &&
      card(
        "Pulsar producers",
        null,
        table(producers.rows, (producer) => [producer.name, producer.partition], [
          { label: "Name", cell: (producer) => name(producer.name) },
          { label: "Address", cell: ({ address }) => address },
          { label: "Partition", class: "number", cell: ({ partition }) => partition },
          { label: "Since", class: "number minor", cell: ({ since }) => moment(since) },
        ]),
        pager(producers, "producer", params, "producers_after"),
      ),
  ];
}

/** @type {(topic: TopicDetail, partition: number) => unknown} */
const partitionLink = (topic, partition) =>
  nameLink(link("topic", { ...refOf(topic), tab: "messages", partition }), String(partition));
