// Renders event lists and term lists.

import { createElement } from "../dom.js";
import { formatCount, formatNumber, pluralize, toSentenceCase, getEventTitle, formatDateTime } from "../format.js";
import { buildEventUrl, buildViewUrl } from "../router.js";
import { renderMeter, renderSparkline } from "./charts.js";
import { renderFrameLine, getRecasedFrames } from "./frames.js";

/** @import { NewsEvent, Term } from "../types.js" */

export const CATEGORIES = [
  "conflict",
  "disaster",
  "politics",
  "law",
  "business",
  "science",
  "health",
  "culture",
  "sport",
];

/**
 * @param {NewsEvent[]} events
 * @param {string} timeZone
 * @param {{ showDates?: boolean }} [options] `showDates` replaces ranks with dates, for lists that span several days
 */
export function renderEventList(events, timeZone, { showDates } = {}) {
  return createElement(
    showDates ? "ol.events.dated" : "ol.events",
    events.map((event) => renderEventRow(event, timeZone, showDates)),
  );
}

/** @param {NewsEvent} event @param {string} timeZone @param {boolean} [showDates] */
function renderEventRow(event, timeZone, showDates) {
  const peakTime = formatDateTime(event.peak_time, "time", timeZone);
  return createElement(
    "li.event",
    { "data-key": event.id, "data-category": event.category, "data-rank": event.rank },
    createElement("span.rank", showDates ? formatDateTime(event.date, "date") : event.rank),
    createElement(
      "div.story",
      createElement("h2", createElement("a", { href: buildEventUrl(event), dir: "auto" }, getEventTitle(event))),
      createElement(
        "p.marks",
        renderEventBadges(event),
        createElement("span.since", `from ${formatDateTime(event.first_seen, "time", timeZone)}`),
      ),
      getRecasedFrames(event).slice(0, 1).map(renderFrameLine),
    ),
    createElement(
      "div.reach",
      renderSparkline(event.timeline, `Tweets by hour, most at ${peakTime}`),
      createElement(
        "p",
        createElement("strong", formatNumber(event.author_count)),
        ` ${pluralize(event.author_count, "author")} · ${formatCount(event.tweet_count, "tweet")}`,
      ),
    ),
  );
}

/**
 * Renders badges for the category and story status of `event`, and a badge if it is not newsworthy.
 * @param {NewsEvent} event
 */
export function renderEventBadges({ category, story_status, newsworthy }) {
  return [
    category && createElement("span.category", toSentenceCase(category)),
    story_status && createElement(`span.status.${story_status}`, toSentenceCase(story_status)),
    !newsworthy && createElement("span.status", "Below the cut"),
  ];
}

/**
 * Renders bursty `terms`, each with a link to its time series.
 * @param {Term[]} terms
 * @param {string} stream
 * @param {string} [method] detection method that found `terms`
 */
export function renderTermList(terms, stream, method = "tidings") {
  const maxCount = Math.max(1, ...terms.map(({ count }) => count));
  // The Twevent methods' segments have no stored series, so they are charted as phrases.
  const countMethod = method === "tidings" ? "term" : method.startsWith("fred") && "fred";
  const items = terms.map(({ text, count, z }) => {
    const href = buildViewUrl("trends", stream, { text, method: countMethod });
    const title = `${formatNumber(z)} standard deviations above the expected count`;
    return createElement(
      "li",
      { title },
      createElement("a", { href, dir: "auto" }, text),
      renderMeter(count / maxCount),
      createElement("span", formatNumber(count)),
    );
  });
  return createElement("ul.terms", items);
}
