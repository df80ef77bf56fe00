// Renders the calendar strip and the date picker.

import { createElement } from "../dom.js";
import { addDays, formatCount, DAY_MS, formatDateTime } from "../format.js";
import { buildUrlWithParams } from "../router.js";
import { renderIcon } from "./controls.js";

/** @import { ViewContext, Day, Stream } from "../types.js" */

const MIN_STRIP_DAYS = 21;
const MAX_STRIP_DAYS = 31;
/** Number of days shown on each side of the centre day on a narrow screen. */
const NARROW_SCREEN_RADIUS_DAYS = 5;

/**
 * Returns the dates of the strip: a range around `date`, within `first_date` and `last_date` of `stream` if possible.
 * @param {string} date
 * @param {Stream} stream
 */
function listStripDates(date, { first_date, last_date }) {
  const countDaysTo = (/** @type {string | null} */ otherDate) =>
    (Date.parse(otherDate ?? date) - Date.parse(date)) / DAY_MS;
  const [daysBefore, daysAfter] = [Math.max(0, -countDaysTo(first_date)), Math.max(0, countDaysTo(last_date))];
  const length = Math.min(MAX_STRIP_DAYS, Math.max(MIN_STRIP_DAYS, daysBefore + 1 + daysAfter));
  const visibleDaysAfter = Math.min(daysAfter, Math.max(Math.floor(MAX_STRIP_DAYS / 2), length - 1 - daysBefore));
  return Array.from({ length }, (_, index) => addDays(date, visibleDaysAfter + 1 - length + index));
}

/**
 * Returns a date range that contains the strip, before the server has resolved `day` to a date.
 * @param {string} day a date, `today`, `yesterday`, or empty for the latest day
 * @param {Stream} stream
 */
export function computeStripRange(day, { latest_tweet_at }) {
  const centerTime = (day ? Date.parse(day) : Date.parse(latest_tweet_at ?? "")) || Date.now();
  return { from: addDays(centerTime, -MAX_STRIP_DAYS - 2), to: addDays(centerTime, MAX_STRIP_DAYS + 2) };
}

/** @param {Day | undefined} day */
export function getTweetVolume(day) {
  return day ? day.tweet_count + day.dropped_tweet_count : 0;
}

/** @param {ViewContext} context @param {string} date */
export function buildDayUrl(context, date) {
  return buildUrlWithParams({ ...context, subject: date }, {});
}

/**
 * @param {ViewContext} context
 * @param {string} selectedDate
 * @param {Day[]} days the days that have tweets
 */
export function renderCalendarStrip(context, selectedDate, days) {
  const dates = listStripDates(selectedDate, context.stream);
  const maxVolume = Math.max(1, ...days.filter(({ date }) => dates.includes(date)).map(getTweetVolume));
  const centerIndex = Math.min(
    Math.max(dates.indexOf(selectedDate), NARROW_SCREEN_RADIUS_DAYS),
    dates.length - 1 - NARROW_SCREEN_RADIUS_DAYS,
  );
  const links = dates.map((date, index) => {
    const day = days.find((day) => day.date === date);
    const label = `${formatDateTime(date, "date")}: ${formatCount(getTweetVolume(day), "tweet")}, ${formatCount(day?.event_count ?? 0, "event")}`;
    const dayOfMonth = new Date(date).getUTCDate();
    const showsMonthLabel = dayOfMonth === 1 || index === 0;
    return createElement(
      "a",
      {
        "data-key": date,
        href: buildDayUrl(context, date),
        title: label,
        "aria-label": label,
        "aria-current": date === selectedDate && "date",
        // Only the selected day is a tab stop: the date picker reaches the other days with fewer tab stops.
        tabindex: date === selectedDate ? 0 : -1,
        "data-far": Math.abs(index - centerIndex) > NARROW_SCREEN_RADIUS_DAYS,
      },
      createElement(
        "span.volume",
        createElement("span", { style: `height: ${(getTweetVolume(day) / maxVolume) * 100}%` }),
      ),
      createElement(
        "span",
        dayOfMonth,
        showsMonthLabel && createElement("span.month", ` ${formatDateTime(date, "month")}`),
      ),
    );
  });
  return createElement("nav.calendar", { "aria-label": "Tweets by day" }, links);
}

/** @param {ViewContext} context @param {string} date */
export function renderDatePicker(context, date) {
  const renderStepLink = (
    /** @type {"prev" | "next"} */ rel,
    /** @type {string} */ label,
    /** @type {number} */ dayDelta,
  ) =>
    createElement(
      "a.button.square",
      { "data-key": rel, rel, href: buildDayUrl(context, addDays(date, dayDelta)), "aria-label": label },
      renderIcon(rel),
    );
  const onchange = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget: input }) => {
    // Ignore a partially typed year, which is outside the `min` to `max` range.
    if (input.validity.valid) location.hash = buildDayUrl(context, input.value);
  };
  return createElement(
    "div.date-picker",
    renderStepLink("prev", "Earlier day", -1),
    createElement("input", {
      type: "date",
      value: date,
      min: "1970-01-01",
      max: "9999-12-30",
      required: true,
      "aria-label": "Date",
      onchange,
    }),
    renderStepLink("next", "Later day", 1),
    createElement("a.button", { href: buildDayUrl(context, ""), "aria-current": !context.subject && "page" }, "Latest"),
  );
}
