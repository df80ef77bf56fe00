// Formats numbers, dates and names for display. A date is `YYYY-MM-DD`; a time is an instant.

/** @import { NewsEvent } from "./types.js" */

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** @satisfies {Record<string, Intl.DateTimeFormatOptions>} */
const DATE_TIME_STYLES = {
  full: { weekday: "long", day: "numeric", month: "long", year: "numeric" },
  date: { day: "numeric", month: "short", year: "numeric" },
  day: { day: "numeric", month: "short" },
  month: { month: "short" },
  time: { hour: "2-digit", minute: "2-digit" },
  dateTime: { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit" },
  numericDate: { year: "numeric", month: "2-digit", day: "2-digit" },
};

/** @type {Map<string, Intl.DateTimeFormat>} */
const dateTimeFormatCache = new Map();
const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/**
 * Formats the instant `time` in `timeZone`. To format a `YYYY-MM-DD` date, omit `timeZone`.
 * @param {string | number} time
 * @param {keyof typeof DATE_TIME_STYLES} style
 */
export function formatDateTime(time, style, timeZone = "UTC") {
  const cacheKey = `${style} ${timeZone}`;
  const format =
    dateTimeFormatCache.get(cacheKey) ?? new Intl.DateTimeFormat("en-GB", { ...DATE_TIME_STYLES[style], timeZone });
  dateTimeFormatCache.set(cacheKey, format);
  return format.format(new Date(time));
}

/** @param {string | number} time @param {string} timeZone */
export function toLocalDate(time, timeZone) {
  return formatDateTime(time, "numericDate", timeZone).split("/").reverse().join("-");
}

/** @param {string | number} date @param {number} dayCount */
export function addDays(date, dayCount) {
  return new Date(new Date(date).getTime() + dayCount * DAY_MS).toISOString().slice(0, "YYYY-MM-DD".length);
}

/** @param {number} value */
export function formatNumber(value) {
  return numberFormat.format(value);
}

/** @param {number} count @param {string} noun */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${pluralize(count, noun)}`;
}

/** @param {number} count @param {string} noun */
export function pluralize(count, noun) {
  return count === 1 ? noun : `${noun}s`;
}

/** @param {number} fraction from 0 to 1 */
export function formatPercent(fraction) {
  return `${Math.floor(fraction * 100)}%`;
}

/**
 * Converts a snake_case API identifier to sentence case: `not_english` becomes "Not english".
 * @param {string} name
 */
export function toSentenceCase(name) {
  return capitalize(name.replaceAll("_", " "));
}

/** @param {string} text */
export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Returns the headline of `event`, or else its first frame, or else its elements. The FrED and Twevent methods
 * produce no headline, and some of them produce no frames.
 * @param {NewsEvent} event
 */
export function getEventTitle({ headline, frames: [frame], elements }) {
  if (headline) return headline;
  const frameText = frame && [frame.subject, frame.verb, frame.object].filter(Boolean).join(" ");
  return capitalize(frameText ?? elements.map((element) => element.text).join(", "));
}

/**
 * Returns the start of the timeline of `event` in Unix milliseconds: midnight, or the start of a window of hours.
 * @param {NewsEvent} event
 */
export function computeTimelineStart({ timeline, first_seen, peak_time }) {
  const hoursToPeak = Math.ceil((Date.parse(peak_time) - Date.parse(first_seen)) / HOUR_MS);
  return Date.parse(peak_time) - (timeline.findIndex(Boolean) + hoursToPeak) * HOUR_MS;
}
