// Moving a reader of any protocol, and making or deleting a subscription.
import { refOf, topicRequest } from "../lib/api.mjs";
import { count, localTime, plural } from "../lib/format.mjs";
import { state } from "../lib/live.mjs";
import { go } from "../lib/route.mjs";
import { checkbox, input, named, openDialog, row, select, text } from "../parts/dialog.mjs";
import { kindName } from "../parts/protocols.mjs";

/** @import {Reader, Topic} from "../lib/types.mjs" */
/** @import {Values} from "../parts/dialog.mjs" */

const HOUR_MS = 3_600_000;

/** @type {(reader: Reader, verb: string, body: object) => Promise<any>} */
const act = (reader, verb, body) =>
  topicRequest("POST", refOf(reader), `/subscriptions/${verb}`, {
    body: { name: reader.name, kind: reader.kind, ...body },
  });

/** @param {Reader} reader */
const introduce = (reader) => [
  `${kindName(reader.kind)} `,
  named(reader.short_name),
  " on ",
  named(`${reader.namespace}/${reader.topic}`),
];

/** @param {Reader} reader */
const forceField = ({ kind }) =>
  kind === "kafka_group" && checkbox("Force: if the group has members, make them join again", "force");

const partitionField = () => input("Partition", "partition", { type: "number", min: 0, placeholder: "all" });

/** @type {(entered: string | undefined) => number | undefined} */
const optionalNumber = (entered) => (entered ? Number(entered) : undefined);

/** @param {Values} values */
function target({ to, time, offset, partition, force }) {
  if (to === "time" && !time) throw new Error("Give a time.");
  if (to === "offset" && !offset) throw new Error("Give an offset.");
  return {
    to,
    time: time && new Date(time).getTime(),
    offset: optionalNumber(offset),
    partition: optionalNumber(partition),
    force: Boolean(force),
  };
}

/** @param {Reader} reader */
export function rewind(reader) {
  const anHourAgo = localTime((state.overview?.now ?? Date.now()) - HOUR_MS).slice(0, -4);
  openDialog({
    title: "Rewind",
    body: ({ to }) => [
      text(
        introduce(reader),
        " reads on from the place that you choose. It gets later messages again, and passes over earlier ones.",
      ),
      select("Rewind to", "to", [
        ["earliest", "The oldest message kept"],
        ["time", "A time"],
        ["offset", "An offset"],
      ]),
      row(
        to === "time" &&
          input("Time", "time", {
            type: "datetime-local",
            step: 1,
            required: true,
            value: anHourAgo,
            hint: "In your time zone.",
          }),
        to === "offset" && input("Offset", "offset", { type: "number", min: 0, required: true }),
        partitionField(),
      ),
      forceField(reader),
    ],
    async preview(values) {
      const { lag_before, lag } = await act(reader, "seek", { ...target(values), dry_run: true });
      // Its filters choose among the records.
      const bound = reader.kind === "mqtt_session" ? "at most " : "";
      return `Its lag would go from ${count(lag_before)} to ${bound}${plural(lag, "message")}.`;
    },
    confirm: "Rewind",
    async submit(values) {
      const { lag } = await act(reader, "seek", target(values));
      return `Moved ${reader.short_name}. Its lag is now ${plural(lag, "message")}.`;
    },
  });
}

/** @param {Reader} reader */
export function skip(reader) {
  openDialog({
    title: "Skip messages?",
    destroys: true,
    body: ({ extent }) => [
      text(
        introduce(reader),
        ` is ${plural(reader.lag, "message")} behind. It will not get those that you skip. Other readers still do.`,
      ),
      select("Skip", "extent", [
        ["some", "The oldest messages"],
        ["all", "All that waits"],
      ]),
      row(
        extent !== "all" && input("How many", "most", { type: "number", min: 1, value: 1, required: true }),
        partitionField(),
      ),
      forceField(reader),
    ],
    confirm: "Skip",
    async submit({ extent, most, partition, force }) {
      const amount = extent === "all" ? { all: true } : { count: Number(most) };
      const { skipped } = await act(reader, "skip", {
        ...amount,
        partition: optionalNumber(partition),
        force: Boolean(force),
      });
      return `Skipped ${plural(skipped, "message")} for ${reader.short_name}.`;
    },
  });
}

/** @param {Topic} topic */
export function createSubscription(topic) {
  openDialog({
    title: "New subscription",
    body: () => [
      text(
        "A Pulsar subscription keeps every message of ",
        named(topic.name),
        " until it is acknowledged, also before a consumer comes.",
      ),
      input("Name", "name", { required: true }),
      select("Starts at", "from", [
        ["latest", "The next message"],
        ["earliest", "The oldest message kept"],
      ]),
    ],
    confirm: "Create",
    async submit({ name, from }) {
      await topicRequest("POST", refOf(topic), "/subscriptions/create", { body: { name, from } });
      return `Created ${name}.`;
    },
  });
}

/** @param {Reader} reader */
export function deleteSubscription(reader) {
  openDialog({
    title: "Delete this subscription?",
    destroys: true,
    body: () => [
      text(
        introduce(reader),
        ` is deleted, and no longer keeps the ${plural(reader.lag, "message")} that it has not read.`,
      ),
      checkbox("Even if it has consumers", "force"),
    ],
    confirm: "Delete",
    async submit({ force }) {
      await act(reader, "delete", { force: Boolean(force) });
      go("topic", refOf(reader));
      return `Deleted ${reader.short_name}.`;
    },
  });
}
