// Times, in Unix milliseconds. They are shown, and typed, in the browser's time zone.
import { Notice } from "./pane.js";
import { refresh } from "./state.js";

/** @typedef {{start: number, end: number}} Range both ends are included */

export const SECOND = 1000,
  MINUTE = 60 * SECOND,
  HOUR = 60 * MINUTE,
  DAY = 24 * HOUR;

/** @type {Record<string, number>} */
const LENGTHS = { s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };

const ROUND_STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 90, 365].map((count) => count * DAY),
];

/** Date.parse takes 31 February for 3 March. @param {string} day such as "2025-01-31" */
function isDay(day) {
  return new Date(day).toJSON()?.startsWith(day);
}

/**
 * "now", "now-1h", "now+5m", milliseconds, or a date and time. NaN for anything else.
 * @param {string} text @param {number} now
 */
export function parseTime(text, now) {
  const relative = /^now(?:([-+]\d{1,7})([smhdw]))?$/.exec(text);
  if (relative) return Math.max(now + Number(relative[1] ?? 0) * LENGTHS[relative[2] ?? "s"], 0);
  if (/^\d{1,15}$/.test(text)) return Number(text);
  const [, day, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:(?: +|T)(.+))?$/.exec(text) ?? [];
  return isDay(day) ? Date.parse(`${day}T${time.replace(/^\d:/, "0$&")}`) : NaN;
}

function showLastHour() {
  refresh({ from: "now-1h", until: "", range: "", baselineFrom: "", baselineUntil: "" });
}

/** @param {string} from @param {string} until @param {number} now @returns {Range} */
export function parseRange(from, until, now) {
  const start = parseTime(from, now),
    end = parseTime(until, now);
  if (start < end) return { start, end };
  const bad = Number.isNaN(start) ? from : Number.isNaN(end) ? until : undefined;
  const hint =
    bad === undefined
      ? "The start must be before the end."
      : `There is no such time as “${bad}”. Write, for example, now-1h or 2025-01-31 14:30.`;
  throw new Notice(`“${from}” to “${until}” is not a range of time`, hint, {
    "Show the last hour": showLastHour,
  });
}

/**
 * The shortest round step of which `range` has at most `count`.
 * @param {Range} range
 * @param {number} count
 */
export function roundStep({ start, end }, count) {
  const wanted = (end - start) / count;
  return ROUND_STEPS.find((step) => step >= wanted) ?? Math.ceil(wanted / DAY) * DAY;
}

/** What to add to a time for it to read as local. @param {number} time */
export function zoneOffset(time) {
  return -new Date(time).getTimezoneOffset() * MINUTE;
}

/** "2025-01-31 14:30:05.250", which the others cut from. @param {number} time */
export function formatTime(time) {
  return new Date(time + zoneOffset(time)).toISOString().slice(0, 23).replace("T", " ");
}

/** As precise as `step` calls for. @param {number} time @param {number} step */
export function formatTick(time, step) {
  const text = formatTime(time);
  if (step >= DAY || text.endsWith("00:00:00.000")) return text.slice(5, 10);
  return text.slice(11, step < SECOND ? 23 : step < MINUTE ? 19 : 16);
}

/** Without the date, if it is all today. @param {Range} range */
export function formatRange({ start, end }) {
  const length = end - start < 5 * SECOND ? 23 : 19;
  const [from, until, today] = [start, end, Date.now()].map(formatTime);
  const oneDay = from.slice(0, 10) === until.slice(0, 10);
  const first = from.slice(oneDay && from.slice(0, 10) === today.slice(0, 10) ? 11 : 0, length);
  if (start === end) return first;
  return `${first} – ${until.slice(oneDay ? 11 : 0, length)}`;
}
