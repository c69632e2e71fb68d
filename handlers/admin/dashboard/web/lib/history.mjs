// What the charts show. The broker keeps no history, so it begins when the dashboard does.

/** @import {Overview, Totals} from "./types.mjs" */
/** @typedef {{time: number, joined: boolean, values: Map<string, number>}} Sample `joined` if no gap comes before it. */

const KEPT_MS = 16 * 60_000;
const SHORTEST_MS = 900;
const LONGEST_MS = 15_000;
/** @type {(keyof Totals)[]} */
const TOTALS = ["messages_in", "bytes_in", "messages_out", "bytes_out"];

/** @type {(samples: Sample[], sample: Sample) => Sample[]} */
const extended = (samples, sample) => [
  ...samples.filter(({ time }) => time < sample.time && time > sample.time - KEPT_MS),
  sample,
];

/** Rates, from the differences between the running totals of successive overviews. They are named "TOTAL PROTOCOL". */
export class Traffic {
  /** Replaced, never changed, so a view may keep it. @type {Sample[]} */
  samples = [];
  /** @type {Overview | undefined} */
  #last;
  #joined = false;

  /** @param {Overview} overview */
  add(overview) {
    const last = this.#last;
    const elapsed = overview.now - (last?.now ?? 0);
    if (elapsed >= 0 && elapsed < SHORTEST_MS) return;
    this.#last = overview;
    const restarted = (overview.uptime_ms ?? Infinity) < elapsed;
    if (!last || elapsed < 0 || elapsed > LONGEST_MS || restarted || last.monitors !== overview.monitors) {
      this.#joined = false;
      return;
    }

    const values = new Map();
    for (const totals of overview.protocols) {
      const before = last.protocols.find(({ protocol }) => protocol === totals.protocol);
      for (const name of TOTALS) {
        // The totals of a tenant's user fall when a connection closes.
        values.set(`${name} ${totals.protocol}`, (Math.max(0, totals[name] - (before?.[name] ?? 0)) * 1000) / elapsed);
      }
    }
    this.samples = extended(this.samples, { time: overview.now, joined: this.#joined, values });
    this.#joined = true;
  }
}

/** The readings of the one topic or reader that was looked at last. */
export class Trend {
  #subject = "";
  /** @type {Sample[]} */
  #samples = [];

  /** Gives all that it has of `subject`. @param {string} subject @param {number} time @param {[string, number][]} values */
  add(subject, time, values) {
    const before = subject === this.#subject ? this.#samples : [];
    const joined = time - (before.at(-1)?.time ?? 0) <= LONGEST_MS;
    this.#subject = subject;
    this.#samples = extended(before, { time, joined, values: new Map(values) });
    return this.#samples;
  }
}
