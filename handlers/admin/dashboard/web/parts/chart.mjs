// Values over time, a line for each series. Pointing at a chart, or the arrow keys, read off earlier values.
import { h } from "../lib/dom.mjs";
import { clock, rough, size } from "../lib/format.mjs";
import { redraw, state } from "../lib/live.mjs";
import { card, muted } from "./widgets.mjs";

/** @import {Sample} from "../lib/history.mjs" */
/**
 * @typedef {{id: string, hue: string, label: unknown}} Series `id` names its values, and the class `hue` colours it.
 * @typedef {object} Plot
 * @property {Sample[]} samples
 * @property {Series[]} series
 * @property {string} unit Follows the sum of the series. Without one, no sum is shown.
 * @property {boolean} [inBytes]
 * @property {number} [minutes] Otherwise as many as it takes to show every sample.
 */

const WIDTH = 1000;
const HEIGHT = 100;
export const MINUTES = [1, 5, 15];
const GRID = [1, 0.75, 0.5, 0.25, 0];

/** The time that is read off, in all charts alike. @type {number | undefined} */
let pointedAt;

/** @param {number | undefined} time */
function pointAt(time) {
  if (time === pointedAt) return;
  pointedAt = time;
  redraw();
}

/** The least top of the scale whose quarters are round. @type {(peak: number, inBytes: boolean) => number} */
function ceiling(peak, inBytes) {
  const step = Math.max(1, peak / 4);
  if (inBytes) return 4 * 2 ** Math.ceil(Math.log2(step));
  const magnitude = 10 ** Math.floor(Math.log10(step));
  return 4 * magnitude * ([1, 1.5, 2, 2.5, 3, 4, 5, 7.5].find((factor) => factor * magnitude >= step) ?? 10);
}

/** Its first point comes twice, so that a lone one shows as a dot. @type {(run: number[][]) => string} */
const stroke = (run) => `M${run[0]}L${run.join(" ")}`;

/** @type {(title: string, plot: Plot) => unknown} */
export function chart(title, { samples: all, series, unit, inBytes = false, minutes }) {
  const now = state.overview?.now ?? 0;
  const span = 60_000 * (minutes ?? MINUTES.find((each) => each * 60_000 >= now - all[0].time) ?? Math.max(...MINUTES));
  const end = all.length && now - all[all.length - 1].time < 1000 ? all[all.length - 1].time : now;
  const start = end - span;
  // One sample from before the start carries the lines to the edge.
  const samples = all.filter((sample, index) => (all[index + 1]?.joined ? all[index + 1] : sample).time > start);
  const format = inBytes ? size : rough;
  const value = (/** @type {Sample} */ sample, /** @type {string} */ id) => sample.values.get(id) ?? 0;
  const top = ceiling(Math.max(0, ...samples.flatMap((sample) => series.map(({ id }) => value(sample, id)))), inBytes);

  const lines = series.map(({ id, hue }) => {
    /** @type {number[][][]} */
    const runs = [];
    for (const sample of samples.filter(({ values }) => values.has(id))) {
      if (!sample.joined || runs.length === 0) runs.push([]);
      runs[runs.length - 1].push([((sample.time - start) / span) * WIDTH, (1 - value(sample, id) / top) * HEIGHT]);
    }
    const area = runs.map((run) => `${stroke(run)}V${HEIGHT}H${run[0][0]}z`).join("");
    return [
      h("path", { class: `area ${hue}`, d: area }),
      h("path", { class: `line ${hue}`, d: runs.map(stroke).join("") }),
    ];
  });

  const pointed = samples.find(({ time }) => time === pointedAt && time >= start);
  const read = pointed ?? samples.at(-1);
  const total = read && series.reduce((sum, { id }) => sum + value(read, id), 0);
  const events = {
    onpointermove(/** @type {PointerEvent & {currentTarget: Element}} */ { clientX, currentTarget }) {
      const { left, width } = currentTarget.getBoundingClientRect();
      const distance = (/** @type {Sample} */ { time }) => Math.abs(time - start - ((clientX - left) / width) * span);
      pointAt([...samples].sort((a, b) => distance(a) - distance(b))[0]?.time);
    },
    onkeydown(/** @type {KeyboardEvent} */ { key }) {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step && read) pointAt(samples[Math.max(0, samples.indexOf(read) + step)]?.time);
    },
    onpointerleave: () => pointAt(undefined),
    onblur: () => queueMicrotask(() => pointAt(undefined)),
  };

  return card(
    title,
    total === undefined
      ? muted("Measuring…")
      : h(
          "span",
          { class: "chart-total" },
          pointed && muted(`${clock(pointed.time)} `),
          unit && [h("strong", null, format(total)), muted(unit)],
        ),
    h(
      "div",
      { class: "chart" },
      h(
        "div",
        { class: "scale", "aria-hidden": "true" },
        GRID.map((share) => h("span", null, format(top * share))),
      ),
      h(
        "div",
        {
          class: "plot",
          role: "img",
          tabindex: 0,
          "aria-label": `${title} over time. The arrow keys read earlier values.`,
          ...events,
        },
        h(
          "svg",
          { viewBox: `0 -1 ${WIDTH} ${HEIGHT + 2}`, preserveAspectRatio: "none" },
          h("path", { class: "grid", d: GRID.map((share) => `M0,${share * HEIGHT}H${WIDTH}`).join("") }),
          lines,
          pointed && h("path", { class: "cursor", d: `M${((pointed.time - start) / span) * WIDTH},0V${HEIGHT}` }),
        ),
      ),
      h(
        "div",
        { class: "times", "aria-hidden": "true" },
        [start, start + span / 2, end].map((time) => h("span", null, clock(time))),
      ),
    ),
    h(
      "ul",
      { class: "legend" },
      series.map(({ id, hue, label }) =>
        h(
          "li",
          { key: id },
          h("span", { class: `protocol ${hue}` }, label),
          " ",
          h("b", null, read ? format(value(read, id)) : "–"),
        ),
      ),
    ),
  );
}
