// Numbers, sizes, durations and times for people, and back.

/** @typedef {[name: string, size: number][]} Units Largest first. */

/** @type {Units} */
const SIZES = [
  ["TiB", 2 ** 40],
  ["GiB", 2 ** 30],
  ["MiB", 2 ** 20],
  ["KiB", 2 ** 10],
  ["B", 1],
];
/** @type {Units} */
const DECIMAL_SIZES = [
  ["TB", 1e12],
  ["GB", 1e9],
  ["MB", 1e6],
  ["kB", 1e3],
];
/** @type {Units} */
const DURATIONS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
  ["ms", 1],
];

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(value: number) => string} */
export const count = (value) => whole.format(value);

/** @type {(value: number) => string} */
export const rough = (value) => (value < 10 ? tenths : value < 10_000 ? whole : short).format(value);

/** @type {(value: number, noun: string) => string} */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @type {(bytes: number) => string} */
export function size(bytes) {
  const [name, unit] = SIZES.find(([, unit]) => bytes >= unit) ?? ["B", 1];
  return `${(bytes / unit < 100 && unit > 1 ? tenths : whole).format(bytes / unit)} ${name}`;
}

/** In its largest unit, rounded down. @type {(ms: number) => string} */
export function age(ms) {
  const [name, unit] = DURATIONS.slice(0, 3).find(([, unit]) => ms >= 2 * unit) ?? ["s", 1000];
  return `${count(Math.max(0, Math.floor(ms / unit)))} ${name}`;
}

/** As 2030-01-31T23:59:59.999 in the browser's time zone, or "" beyond what a Date holds. @type {(ms: number) => string} */
export const localTime = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toJSON()?.slice(0, -1) ?? "";

/** @type {(ms: number) => string} */
export const moment = (ms) => localTime(ms).slice(0, -4).replace("T", " ") || String(ms);

/** @type {(ms: number) => string} */
export const clock = (ms) => moment(ms).slice(-8);

/** The API's reasons are clauses. @type {(text: string) => string} */
export const sentence = (text) =>
  text.replace(/^[a-z]+\b(?![_.])/, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.?!]$/, "$&.");

/** @type {(value: number, units: Units) => string} */
function exactly(value, units) {
  const [name, unit] = units.find(([, unit]) => value >= unit && value % unit === 0) ?? units[units.length - 1];
  return `${count(value / unit)} ${name}`;
}

/** @type {(text: string, units: Units) => number | undefined} */
function amount(text, units) {
  const [, digits, name] = /^((?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?)\s*([a-z]*)$/i.exec(text.trim()) ?? [];
  const unit = units.find(([known]) => known.toLowerCase() === name?.toLowerCase())?.[1];
  // "1.000" is a thousand to some and one to others.
  if (!unit || (unit === 1 && digits.includes(".")) || /^[1-9]\d{0,2}\.\d{3}$/.test(digits)) return undefined;
  const value = Math.round(Number(digits.replaceAll(",", "")) * unit);
  return Number.isSafeInteger(value) ? value : undefined;
}

/**
 * A kind of value that is typed into a form. parse() reads what format() writes, without loss.
 * @typedef {{format: (value: number) => string, parse: (text: string) => number | undefined, expected: string}} Quantity
 */

/** @type {Quantity} */
export const COUNT = {
  format: count,
  parse: (text) => amount(text, [["", 1]]),
  expected: "a whole number, such as 1000",
};

/** @type {Quantity} */
export const SIZE = {
  format: (bytes) => exactly(bytes, SIZES),
  parse: (text) => amount(text, [...SIZES, ...DECIMAL_SIZES, ["", 1]]),
  expected: "a size, such as 512 KiB or 1.5 GiB",
};

/** @type {Quantity} */
export const DURATION = {
  format: (ms) => exactly(ms, DURATIONS),
  parse: (text) => (text.trim() === "0" ? 0 : amount(text, [...DURATIONS, ["m", 60_000]])),
  expected: "a duration, such as 30 s, 15 min, 12 h or 7 d",
};

/** Throws a message that names the field. @type {(quantity: Quantity, label: string, text: string) => number} */
export function read(quantity, label, text) {
  const value = quantity.parse(text);
  if (value === undefined) throw new Error(`${label} needs ${quantity.expected}, not "${text}".`);
  return value;
}
