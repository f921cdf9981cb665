// Rates and levels as people read them, by the rules of cmd/findings/amount.c.
import { formatValue, isCount } from "../base/units.js";

/** @typedef {{profileTypeID: string, isLevel?: boolean}} Measured */

const CORE = 1e9; // nanoseconds in a second

/** Three digits, however small it is. @param {number} value */
function formatNumber(value) {
  return value && value < 99.95 ? value.toPrecision(3) : formatValue("", Math.round(value));
}

/**
 * "0.250 cores", "1.25 MiB/s", or for a level "12.5 MiB" and "340 goroutines".
 * @param {Measured} measured
 * @param {number} value
 * @param {typeof formatValue} format of a time or a size
 */
export function formatAmount({ profileTypeID, isLevel }, value = 0, format = formatValue) {
  const [, sampleType, unit] = profileTypeID.split(":");
  const size = Math.abs(value),
    per = isLevel ? "" : "/s";
  if (sampleType === "cpu" && unit === "nanoseconds") return `${formatNumber(size / CORE)} cores`;
  if (!isCount(unit)) return format(unit, size) + per;
  return `${formatNumber(size)} ${nounOf(sampleType, unit)}${per}`;
}

/** @param {string} sampleType @param {string} unit */
function nounOf(sampleType, unit) {
  if (unit && unit !== "count") return unit;
  if (sampleType.startsWith("goroutine")) return "goroutines";
  return sampleType.endsWith("objects") ? "objects" : sampleType;
}

/** "0.25%", "3.1%", "17%". @param {number} share */
export function formatShare(share = 0) {
  const percent = 100 * Math.abs(share);
  return `${percent && percent < 9.95 ? percent.toPrecision(2) : percent.toFixed(0)}%`;
}
