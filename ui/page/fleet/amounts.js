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

/** @param {number} size */
function twoDigits(size) {
  return size && size < 9.95 ? size.toPrecision(2) : size.toFixed(0);
}

/** "0.25%", "3.1%", "17%". @param {number} share */
export function formatShare(share = 0) {
  return `${twoDigits(100 * Math.abs(share))}%`;
}

/**
 * A share is of the service's mean over the range, which an hour of a fast leak can exceed.
 * @param {number | undefined} share @param {string} noun what the mean is of
 */
export function formatPartOfService(share = 0, noun) {
  if (Math.abs(share) <= 1) return `${formatShare(share)} of the service`;
  return `${twoDigits(Math.abs(share))} times the service’s mean ${noun}`;
}
