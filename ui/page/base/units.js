// Values as people read them, by the rules of pkg/format/units.c.

/** @typedef {[symbol: string, size: number][]} Scales */

/** @type {Scales} */
const TIMES = [
  ["ns", 1],
  ["µs", 1e3],
  ["ms", 1e6],
  ["s", 1e9],
  ["min", 60e9],
  ["h", 3600e9],
];
/** @type {Scales} */
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].map((name, i) => [name, 1024 ** i]);

/** @type {Map<string, [Scales, number]>} */
const UNITS = new Map([
  ["nanoseconds", [TIMES, 1]],
  ["ns", [TIMES, 1]],
  ["lock_nanoseconds", [TIMES, 1]],
  ["microseconds", [TIMES, 1e3]],
  ["us", [TIMES, 1e3]],
  ["milliseconds", [TIMES, 1e6]],
  ["ms", [TIMES, 1e6]],
  ["seconds", [TIMES, 1e9]],
  ["bytes", [SIZES, 1]],
  ["byte", [SIZES, 1]],
  ["kilobytes", [SIZES, 1024]],
]);

/** @type {[Scales, number]} */
const COUNTS = [["M", "G", "T", "P", "E"].map((name, i) => [name, 1000 ** (i + 2)]), 1];
const LONGEST_COUNT = 1e7;

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} size */
function threeDigits(size) {
  if (size < 0.1) return size.toPrecision(2);
  return size.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** "1.25 s", "12.5 MiB", "20,000", "196 G". @param {string} unit @param {number} value */
export function formatValue(unit, value) {
  const known = UNITS.get(unit) ?? (value >= LONGEST_COUNT ? COUNTS : undefined);
  if (!known || !value)
    return value < 100 && !Number.isInteger(value) ? threeDigits(value) : grouped.format(value);
  const [scales, factor] = known;
  const fitting = scales.find(([, size]) => (value * factor) / size < 999.5);
  const [symbol, size] = fitting ?? scales[scales.length - 1];
  const scaled = (value * factor) / size;
  return `${size === 1 && Number.isInteger(scaled) ? scaled : threeDigits(scaled)} ${symbol}`;
}

/**
 * For a column, in which "17.0 min" would look less than "990 s": long times stay in seconds.
 * @param {string} unit @param {number} value
 */
export function formatCell(unit, value) {
  const [scales, factor = 0] = UNITS.get(unit) ?? [];
  const seconds = scales === TIMES ? (value * factor) / 1e9 : 0;
  return seconds < 999.5 ? formatValue(unit, value) : `${grouped.format(seconds)} s`;
}

/** Whether it is neither a time nor a size. @param {string} unit */
export function isCount(unit) {
  return !UNITS.has(unit);
}

/** "+1.25 s", "−3", "0". @param {string} unit @param {number} change */
export function formatChange(unit, change) {
  if (!change) return "0";
  return (change < 0 ? "−" : "+") + formatCell(unit, Math.abs(change));
}

/** "12.5 s (40.0%)". @param {string} unit @param {number} part @param {number} whole */
export function formatPart(unit, part, whole) {
  return `${formatValue(unit, part)} (${formatPercent(part, whole)})`;
}

/**
 * "0%" only for nothing, and "100%" only for the whole.
 * @param {number} part
 * @param {number} whole
 */
export function formatPercent(part, whole) {
  if (!part || !whole) return "0%";
  if (part === whole) return "100%";
  const percent = (100 * part) / whole;
  if (percent < 0.05) return "<0.1%";
  return percent >= 99.95 && part < whole ? ">99.9%" : `${percent.toFixed(1)}%`;
}

/**
 * How `value` stands to `before`: "+12%", "×3.5", "new".
 * @param {number} value
 * @param {number} before
 */
export function formatGrowth(value, before) {
  if (!before || !value) return value ? "new" : before ? "gone" : "";
  if (value >= 3 * before) return `×${(value / before).toFixed(1)}`;
  const percent = Math.abs((100 * value) / before - 100);
  if (percent < 0.05) return "0%";
  return `${value < before ? "−" : "+"}${percent.toFixed(percent < 9.95 ? 1 : 0)}%`;
}

/** "1 service", "1,200 profiles". @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatValue("", count)} ${noun}${count === 1 ? "" : "s"}`;
}
