// Turns numbers into short text.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const moment = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} iso */
export const when = (iso) => moment.format(new Date(iso));

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 0.0009995) return `${short.format(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${short.format(seconds * 1e3)} ms`;
  if (seconds < 59.95) return `${short.format(seconds)} s`;
  const s = Math.round(seconds);
  if (s < 3600) return `${Math.floor(s / 60)} min ${s % 60} s`;
  return `${count(Math.floor(s / 3600))} h ${Math.floor(s / 60) % 60} min`;
}

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${short.format(n / 1024 ** power)} ${units[power]}`;
}

/** @param {number} x */
export function figure(x) {
  const size = Math.abs(x);
  return x !== 0 && (size < 1e-3 || size >= 1e15) ? x.toExponential(2).replace(/\.?0+e/, "e") : compact.format(x);
}

/** Prices have no currency: they are in that of --cost and the rates. @param {number} x */
export const price = (x) => (x === 0 ? "0" : x < 0.0001 ? "< 0.0001" : x < 1 ? x.toFixed(4).replace(/0{1,2}$/, "") : x.toFixed(2));

/** Rounds down, so that only all is 100%. @param {import("./api.js").Cache} r */
export function hitRate(r) {
  const reads = r.hits + r.disk_hits + r.misses;
  return reads ? `${Math.floor((1000 * (r.hits + r.disk_hits)) / reads) / 10}%` : "–";
}

/** @param {number} task */
export const taskName = (task) => (task < 0 ? "merge" : `task ${task}`);
