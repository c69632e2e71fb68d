import { deleteSubscription, rewind, skip } from "../forms/readers.mjs";
import { ApiError, readersOf, refIn, refOf } from "../lib/api.mjs";
import { count, moment, rough, sentence, size } from "../lib/format.mjs";
import { trendOf } from "../lib/live.mjs";
import { link } from "../lib/route.mjs";
import { kindTag, protocolTag } from "../parts/protocols.mjs";
import { pageOf, pager, table } from "../parts/table.mjs";
import { button, card, empty, figures, heading, linkButton, muted, name, nameLink, notice } from "../parts/widgets.mjs";
import { lagCell, lagChart, lagsOf, tracksDeliveries } from "./readers.mjs";

/** @import {Sample} from "../lib/history.mjs" */
/** @import {Reader} from "../lib/types.mjs" */

/** @type {import("../lib/live.mjs").Page} */
export const reader = {
  section: "readers",
  title: (params) => params.name ?? "Reader",

  async load(params, { signal, fresh }) {
    /** @type {{subscriptions: Reader[]}} */
    const { subscriptions } = await readersOf(refIn(params), { name: params.name, details: true, fresh }, signal);
    const found =
      subscriptions.find(({ name }) => name === params.name) ??
      subscriptions.find(({ short_name }) => short_name === params.name);
    if (!found) throw new ApiError(404, "The topic has no such reader.");
    return { reader: found, samples: trendOf(refOf(found), lagsOf([found])) };
  },

  /** @param {{reader: Reader, samples: Sample[]}} data */
  view({ reader, samples }, params) {
    const ref = refOf(reader);
    const positions = pageOf(reader.positions ?? [], params.after);
    const members = pageOf(reader.members ?? [], params.members_after);
    const worst = Math.max(0, ...positions.rows.map(({ lag }) => lag));
    return [
      heading(name(reader.short_name), {
        trail: [
          [link("readers"), "Readers"],
          [link("readers", { namespace: reader.namespace }), reader.namespace],
        ],
        about: [kindTag(reader.kind), " on ", nameLink(link("topic", ref), reader.topic)],
        actions: [
          linkButton(
            "Waiting messages",
            link("topic", { ...ref, tab: "messages", waiting_for: reader.name, kind: reader.kind }),
          ),
          reader.kind === "pulsar_subscription" && button("Delete", () => deleteSubscription(reader)),
          button("Skip", () => skip(reader)),
          button("Rewind", () => rewind(reader), { class: "primary" }),
        ],
      }),
      reader.problem && notice("critical", sentence(reader.problem)),
      figures(
        ["Lag", count(reader.lag), `about ${size(reader.lag_bytes)}`],
        ["Consumers", count(reader.consumers), "connected now"],
        tracksDeliveries(reader) && ["In flight", count(reader.unacknowledged), "delivered, not acknowledged"],
        reader.delayed > 0 && ["Delayed", count(reader.delayed), "not yet due"],
        reader.out && [
          "Delivered",
          `${rough(reader.out.messages_per_second)}/s`,
          `${size(reader.out.bytes_per_second)}/s`,
        ],
      ),
      lagChart([reader], samples),
      card(
        "Positions",
        null,
        table(positions.rows, ({ partition }) => partition, [
          { label: "Partition", cell: ({ partition }) => partition },
          { label: "Oldest offset", class: "number minor", cell: ({ start }) => count(start) },
          {
            label: "Reads next",
            class: "number",
            cell: ({ position }) => (position === undefined ? muted("not committed") : count(position)),
          },
          { label: "End", class: "number", cell: ({ end }) => count(end) },
          { label: "Lag", class: "number", cell: ({ lag }) => lagCell(lag, worst) },
        ]),
        pager(positions, "partition", params),
      ),
      card(
        "Consumers",
        null,
        members.total === 0
          ? empty("None is connected", reader.lag > 0 && "Its lag will not fall until one is.")
          : table(members.rows, (member) => [member.name, member.address], [
              { label: "Name", cell: (member) => name(member.name) },
              { label: "Protocol", cell: ({ protocol }) => protocolTag(protocol) },
              { label: "Address", cell: ({ address }) => address },
              members.rows.some(({ since }) => since) && {
                label: "Since",
                class: "number minor",
                cell: ({ since }) => (since ? moment(since) : null),
              },
            ]),
        pager(members, "consumer", params, "members_after"),
      ),
    ];
  },
};
