import { createTopic } from "../forms/topics.mjs";
import { get, refOf } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { count, rough, size } from "../lib/format.mjs";
import { link } from "../lib/route.mjs";
import { byProtocol, protocolName, protocolTag } from "../parts/protocols.mjs";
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
import { addButton, badge, heading, name, nameLink, twoLines } from "../parts/widgets.mjs";

/** @import {Paged, Topic} from "../lib/types.mjs" */

/** @param {Topic} topic */
export const usedBy = ({ used_by, private_to }) =>
  h(
    "span",
    { class: "tags" },
    private_to
      ? badge(`private to ${protocolName(private_to)}`)
      : used_by
          .filter((handler) => handler !== "admin")
          .sort(byProtocol)
          .map((handler) => protocolTag(handler)),
  );

/** @type {import("../lib/live.mjs").Page} */
export const topics = {
  section: "topics",
  title: () => "Topics",

  load: ({ namespace, search, sort, after, show }, { signal, fresh }) =>
    Promise.all([
      get("topics", { namespace, search, sort, after, private: show === "all", limit: PAGE_SIZE, fresh }, signal),
      namespaceNames(),
    ]),

  view: (/** @type {[Paged & {topics: Topic[]}, string[]]} */ [page, namespaces], params) => [
    heading("Topics", {
      about: "Each is stored once, and every protocol can read it.",
      actions: addButton("New topic", () => createTopic(namespaces, params.namespace)),
    }),
    listing(
      "Topics",
      [
        searchBox("Search topics", params),
        namespaceFilter(namespaces, params),
        filter("Private topics", "show", params, [
          ["", "Shared topics"],
          ["all", "Private ones too"],
        ]),
      ],
      page.topics.length === 0
        ? nothingListed(
            params.search || params.namespace || params.after,
            "No topics yet",
            "Create one here, or publish to one with any client.",
          )
        : table(
            page.topics,
            refOf,
            [
              {
                label: "Topic",
                sort: "name",
                cell: (topic) =>
                  twoLines(
                    [nameLink(link("topic", refOf(topic)), topic.name), topic.problem && badge("problem", "critical")],
                    name(topic.namespace),
                  ),
              },
              { label: "Used by", class: "minor", cell: usedBy },
              { label: "Partitions", class: "number minor", cell: ({ partitions }) => count(partitions) },
              { label: "Messages", sort: "messages", class: "number", cell: ({ messages }) => amount(messages) },
              { label: "Size", sort: "bytes", class: "number", cell: ({ bytes }) => amount(bytes, size) },
              {
                label: "In/s",
                sort: "rate",
                class: "number minor",
                cell: (topic) => amount(topic.in.messages_per_second, rough),
              },
              { label: "Readers", class: "number minor", cell: ({ subscriptions }) => amount(subscriptions) },
              { label: "Largest lag", sort: "lag", class: "number", cell: ({ lag }) => amount(lag) },
            ],
            params.sort ?? "name",
          ),
      pager(page, "topic", params),
    ),
  ],
};
