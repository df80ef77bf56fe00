// The event view: shows one event's frames, tweets, score parts and story timeline.

import { fetchJson, fetchList } from "../api.js";
import { createElement } from "../dom.js";
import {
  formatCount,
  formatNumber,
  formatPercent,
  toSentenceCase,
  computeTimelineStart,
  getEventTitle,
  formatDateTime,
} from "../format.js";
import { renderHourChart, renderMeter } from "../components/charts.js";
import {
  renderStats,
  renderShowMoreButton,
  renderExternalLink,
  renderSection,
  getVisibleItemCount,
} from "../components/controls.js";
import { renderArticleList, renderTupleCard } from "../components/articles.js";
import { renderEventBadges, renderTermList } from "../components/events.js";
import { renderFrameLegend, getRecasedFrames, renderFrameTable, renderHighlightedText } from "../components/frames.js";
import { renderApiMessage, renderNotice } from "../components/notices.js";
import { renderLabelSection } from "../components/label_buttons.js";
import { buildEventUrl, buildViewUrl } from "../router.js";

/** @import { ViewContext, EventDetail, Frame, ListPage, NewsEvent, Page, Tweet } from "../types.js" */

const TWEET_PAGE_SIZE = 20;
/** Descriptions of the default method's score parts. Other parts are displayed by name only. */
const SCORE_PART_DESCRIPTIONS = new Map(
  Object.entries({
    authors: "How many report it, in their own words",
    burst: "How unusual its words are today",
    chatter: "Greetings, promotions and personal talk",
    cohesion: "How well its tweets agree",
    language: "How much it reads like news",
    prior: "The same for every event",
  }),
);

/** @param {ViewContext} context @returns {Promise<Page>} */
export async function renderEventView(context) {
  /** @type {EventDetail} */
  const event = await fetchJson("GET", `events/${encodeURIComponent(context.subject)}`);
  const { stream, timezone: timeZone } = event;
  const path = `events/${encodeURIComponent(event.id)}`;
  const [tweets, { labels }, story] = await Promise.all([
    fetchList(`${path}/tweets`, "tweets", {}, getVisibleItemCount(context, TWEET_PAGE_SIZE)),
    fetchJson("GET", `${path}/labels`),
    event.story_id && fetchList(`stories/${encodeURIComponent(event.story_id)}`, "events"),
  ]);
  const dayUrl = buildViewUrl(`days/${event.date}`, stream, { method: event.method !== "tidings" && event.method });
  const formatTime = (/** @type {string} */ time) => formatDateTime(time, "time", timeZone);
  const body = createElement(
    "article",
    { "data-category": event.category },
    createElement(
      "header.event-head",
      createElement(
        "p.marks",
        createElement("a", { href: dayUrl }, formatDateTime(event.date, "full")),
        renderEventBadges(event),
      ),
      createElement("h1", { dir: "auto" }, getEventTitle(event)),
      renderStats([
        ["Rank", event.rank],
        ["Authors", formatNumber(event.author_count)],
        ["Tweets", formatNumber(event.tweet_count)],
        ["First seen", formatTime(event.first_seen)],
        ["Busiest hour", formatTime(event.peak_time)],
        ["Last seen", formatTime(event.last_seen)],
      ]),
    ),
    event.merged_from && renderNotice("note", "The event that you asked for has been merged into this one."),
    createElement(
      "div.columns",
      createElement(
        "div",
        event.frames.length > 0 && renderSection("What happened", renderFrameTable(getRecasedFrames(event))),
        renderSection(
          `Tweets by hour (${timeZone})`,
          renderHourChart(event.timeline, computeTimelineStart(event), timeZone),
        ),
        story?.events.length > 1 && renderSection("Its story over days", renderStoryTimeline(story.events, event)),
        event.articles.length > 0 &&
          renderSection(
            "In the news",
            renderArticleList(event.articles, timeZone),
            event.tuple && renderTupleCard(event.tuple),
          ),
        renderTweetSection(context, event, tweets),
      ),
      createElement(
        "aside",
        renderLabelSection(context, `${path}/labels`, labels),
        renderScoreSection(event),
        event.elements.length > 0 &&
          renderSection("Terms that burst", renderTermList(event.elements, stream, event.method)),
        event.entities.length > 0 &&
          renderSection(
            "Names",
            createElement(
              "p.buttons",
              event.entities.map((entity) =>
                createElement("a.chip", { href: buildViewUrl("search", stream, { entity }) }, entity),
              ),
            ),
          ),
        event.links.length > 0 &&
          renderSection(
            "Most shared links",
            createElement(
              "ul.links",
              event.links.map((link) => createElement("li", renderExternalLink(link, link))),
            ),
          ),
      ),
    ),
  );
  return { title: getEventTitle(event), body, stream, isPending: event.status === "pending" };
}

/** @param {EventDetail} event */
function renderScoreSection({ rank, score, confidence, score_parts }) {
  const parts = Object.entries(score_parts).sort(([, a], [, b]) => b - a);
  const maxMagnitude = Math.max(...parts.map(([, value]) => Math.abs(value))) || 1;
  const rows = parts.map(([name, value]) =>
    createElement(
      value < 0 ? "li.against" : "li.for",
      createElement("strong", toSentenceCase(name)),
      renderMeter(Math.abs(value) / maxMagnitude),
      createElement("span.value", `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`),
      SCORE_PART_DESCRIPTIONS.has(name) && createElement("span.aside", SCORE_PART_DESCRIPTIONS.get(name)),
    ),
  );
  const confidenceText = confidence === null ? "" : `, which makes it ${formatPercent(confidence)} likely to be news`;
  return renderSection(
    `Why it is number ${rank}`,
    createElement("p", `It scores ${score.toFixed(2)}${confidenceText}.`),
    createElement("ul.score", rows),
  );
}

/** @param {NewsEvent[]} events @param {NewsEvent} currentEvent */
function renderStoryTimeline(events, currentEvent) {
  const maxAuthorCount = Math.max(1, ...events.map((event) => event.author_count));
  const items = events.map((event) =>
    createElement(
      "li",
      { "aria-current": event.id === currentEvent.id && "true" },
      createElement("span.aside", formatDateTime(event.date, "day")),
      createElement("a", { href: buildEventUrl(event), dir: "auto" }, getEventTitle(event)),
      createElement(
        "span.aside",
        formatCount(event.author_count, "author"),
        renderMeter(event.author_count / maxAuthorCount),
      ),
    ),
  );
  return createElement("ol.story-line", items);
}

/** @param {ViewContext} context @param {EventDetail} event @param {ListPage & { tweets: Tweet[] }} page */
function renderTweetSection(context, event, { tweets, next_cursor, reason }) {
  const scoreVerbMatch = (/** @type {Frame} */ frame) => Number(event.frames.some(({ verb }) => verb === frame.verb));
  // If retention has deleted the day's tweets, fall back to `event.examples`.
  const items = (tweets.length ? tweets : event.examples).map(({ id, user, created_at, kind, text, frames = [] }) =>
    createElement(
      "li",
      { "data-key": id },
      createElement(
        "p.byline",
        createElement("bdi", user ? `@${user}` : "Unknown author"),
        createElement("time", { datetime: created_at }, formatDateTime(created_at, "time", event.timezone)),
        kind && kind !== "post" && createElement("span.status", toSentenceCase(kind)),
      ),
      renderHighlightedText(
        text,
        frames.toSorted((a, b) => scoreVerbMatch(b) - scoreVerbMatch(a)),
      ),
    ),
  );
  return renderSection(
    "Its tweets",
    reason ? renderNotice("note", renderApiMessage(reason)) : renderFrameLegend(),
    createElement("ol.tweets", items),
    next_cursor && renderShowMoreButton(context, TWEET_PAGE_SIZE),
  );
}
