// The policies of a namespace or a topic: their table, and the form that changes them.
import { h } from "../lib/dom.mjs";
import { COUNT, DURATION, SIZE, read } from "../lib/format.mjs";
import { administers } from "../lib/live.mjs";
import { group, input, named, openDialog, select, text } from "../parts/dialog.mjs";
import { badge, button, card, muted } from "../parts/widgets.mjs";

/** @import {Quantity} from "../lib/format.mjs" */
/** @import {Policies, PolicyView} from "../lib/types.mjs" */
/** @import {Values} from "../parts/dialog.mjs" */
/**
 * @typedef {"namespace" | "topic"} Level
 * @typedef {object} Policy
 * @property {string} key
 * @property {string} label
 * @property {Quantity} [quantity]
 * @property {number | null} [endless] The number that means no limit, if that is not -1.
 * @property {[value: string | boolean, label: string][]} [choices]
 * @property {boolean} [positive] Whether 0 is refused.
 * @property {Level} [only]
 * @property {(amount: string) => string} [brief] For a list of namespaces.
 */

const UNLIMITED = "unlimited";
/** @type {Policy["choices"]} */
const SWITCH = [
  [true, "On"],
  [false, "Off"],
];
/** @type {Policy["choices"]} */
const ACTIONS = [
  ["hold", "Hold publishers"],
  ["refuse", "Refuse publishes"],
  ["evict", "Drop the oldest"],
];

/** @type {{title: string, quotas: boolean, policies: Policy[]}[]} */
const GROUPS = [
  {
    title: "Messages",
    quotas: false,
    policies: [
      { key: "retention_ms", label: "Retention time", quantity: DURATION, brief: (it) => `${it} kept` },
      { key: "retention_bytes", label: "Retention size per partition", quantity: SIZE, brief: (it) => `${it} kept` },
      { key: "message_ttl_ms", label: "Time to live", quantity: DURATION, endless: 0, brief: (it) => `${it} to live` },
      { key: "deduplication", label: "Deduplication", choices: SWITCH },
      { key: "auto_create_topics", label: "Create topics on first use", choices: SWITCH, only: "namespace" },
      { key: "max_message_bytes", label: "Largest message", quantity: SIZE, endless: null, only: "topic" },
    ],
  },
  {
    title: "Rate quotas",
    quotas: true,
    policies: [
      {
        key: "publish_messages_per_second",
        positive: true,
        label: "Messages published per second",
        quantity: COUNT,
        brief: (it) => `${it} messages/s in`,
      },
      {
        key: "publish_bytes_per_second",
        positive: true,
        label: "Bytes published per second",
        quantity: SIZE,
        brief: (it) => `${it}/s in`,
      },
      {
        key: "dispatch_messages_per_second",
        positive: true,
        label: "Messages delivered per second",
        quantity: COUNT,
        brief: (it) => `${it} messages/s out`,
      },
      {
        key: "dispatch_bytes_per_second",
        positive: true,
        label: "Bytes delivered per second",
        quantity: SIZE,
        brief: (it) => `${it}/s out`,
      },
    ],
  },
  {
    title: "Other quotas",
    quotas: true,
    policies: [
      { key: "backlog_bytes", label: "Backlog size", quantity: SIZE, positive: true, brief: (it) => `${it} backlog` },
      { key: "backlog_bytes_action", label: "At that size", choices: ACTIONS },
      { key: "backlog_ms", label: "Backlog age", quantity: DURATION, positive: true, brief: (it) => `${it} backlog` },
      { key: "backlog_ms_action", label: "At that age", choices: ACTIONS },
      {
        key: "max_connections",
        label: "Connections",
        quantity: COUNT,
        only: "namespace",
        brief: (it) => `${it} connections`,
      },
      { key: "max_topics", label: "Topics", quantity: COUNT, only: "namespace", brief: (it) => `${it} topics` },
    ],
  },
];

/** @param {Level} level */
const groupsOf = (level) =>
  GROUPS.map((each) => ({ ...each, policies: each.policies.filter(({ only = level }) => only === level) }));

/** @type {(policy: Policy, value: Policies[string]) => string} */
function describe({ quantity, choices, endless = -1 }, value) {
  if (!quantity) return choices?.find(([choice]) => choice === value)?.[1] ?? String(value);
  return value === endless ? UNLIMITED : quantity.format(Number(value));
}

/** What its field holds. @type {(policy: Policy, value: Policies[string] | undefined) => string} */
const typed = (policy, value) => (value === undefined ? "" : policy.quantity ? describe(policy, value) : String(value));

/** @type {(policy: Policy, entered: string) => Policies[string]} */
function parse({ label, quantity, choices, endless = -1, positive }, entered) {
  if (!entered) return null;
  if (!quantity) return choices?.find(([choice]) => String(choice) === entered)?.[0] ?? null;
  if (endless !== null && entered.toLowerCase() === UNLIMITED) return endless;
  const value = read(quantity, `"${label}"`, entered);
  if (positive && value === 0) throw new Error(`"${label}" cannot be 0. For no limit, write ${UNLIMITED}.`);
  return value;
}

/** @param {Policies} own */
export function policyBadges(own) {
  const badges = GROUPS.flatMap(({ policies }) => policies)
    .filter(({ key, brief }) => brief && key in own)
    .map((policy) => badge(policy.brief?.(describe(policy, own[policy.key])) ?? ""));
  return badges.length > 0 ? h("div", { class: "tags" }, badges) : muted("The broker's defaults");
}

/** @type {(level: Level, subject: string, view: PolicyView, save: (changes: Policies) => Promise<unknown>) => unknown} */
export function policiesCard(level, subject, view, save) {
  const line = (/** @type {Policy} */ policy) => {
    const value = view.in_force[policy.key];
    const source = view.sources[policy.key] ?? "broker";
    return h(
      "div",
      { class: source === level && "own" },
      h("dt", null, policy.label),
      h(
        "dd",
        null,
        value === undefined ? "by the settings" : describe(policy, value),
        source !== level && source !== "broker" && [" ", badge(source)],
      ),
    );
  };
  return card(
    "Policies and quotas",
    [muted("Bold ones are set here"), button("Edit policies", () => editPolicies(level, subject, view, save))],
    h(
      "div",
      { class: "policies" },
      groupsOf(level).map(({ title, policies }) =>
        h("div", null, h("h3", null, title), h("dl", null, policies.map(line))),
      ),
    ),
  );
}

/** @type {(...parameters: Parameters<typeof policiesCard>) => void} */
function editPolicies(level, subject, { own, in_force }, save) {
  const groups = groupsOf(level).filter(({ quotas }) => !quotas || administers());
  const field = (/** @type {Policy} */ policy) => {
    const { key, label, choices } = policy;
    const value = typed(policy, own[key]);
    const inherited = key in own || !(key in in_force) ? "inherited" : `inherited: ${describe(policy, in_force[key])}`;
    if (!choices) return input(label, key, { value, placeholder: inherited });
    return select(
      label,
      key,
      [["", inherited], ...choices.map(([choice, name]) => /** @type {[string, string]} */ ([String(choice), name]))],
      { value },
    );
  };
  openDialog({
    title: "Edit policies",
    width: "widest",
    body: () => [
      text(
        "For ",
        named(subject),
        `. Write amounts as 7 d, 10 MiB, 1000 or ${UNLIMITED}. An empty field inherits.`,
        !administers() && " Only a superuser can change quotas.",
      ),
      groups.map(({ title, policies }) => group(title, policies.map(field))),
    ],
    confirm: "Save",
    async submit(/** @type {Values} */ values) {
      // Only what was edited is sent, so that another operator's change to the rest stays.
      const edited = groups
        .flatMap(({ policies }) => policies)
        .filter((policy) => values[policy.key].trim() !== typed(policy, own[policy.key]));
      await save(Object.fromEntries(edited.map((policy) => [policy.key, parse(policy, values[policy.key].trim())])));
      return `Saved the policies of ${subject}.`;
    },
  });
}
