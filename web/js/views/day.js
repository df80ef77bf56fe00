// The day view: lists the events of one day in rank order.

import { fetchList, sendRequest, getStoredKey } from "../api.js";
import { createElement } from "../dom.js";
import { formatCount, toLocalDate, toSentenceCase, computeTimelineStart, formatDateTime } from "../format.js";
import {
  renderCalendarStrip,
  renderDatePicker,
  buildDayUrl,
  computeStripRange,
  getTweetVolume,
} from "../components/calendar.js";
import { renderHourChart } from "../components/charts.js";
import {
  renderField,
  renderShowMoreButton,
  renderSection,
  renderSelect,
  getVisibleItemCount,
} from "../components/controls.js";
import { CATEGORIES, renderEventList, renderTermList } from "../components/events.js";
import {
  renderApiMessage,
  renderEmptyState,
  renderError,
  renderNotice,
  renderIdleNotice,
} from "../components/notices.js";
import { buildQueryString, buildUrlWithParams } from "../router.js";

/** @import { ViewContext, Day, EventList, NewsEvent, Page, QueryParams } from "../types.js" */

const EVENT_PAGE_SIZE = 20;
const MAX_TERMS = 10;
const METHOD_OPTIONS = [
  ["", "Tidings"],
  ["fred", "FrED"],
  ["fred-evt", "FrED, event phrases"],
  ["fred-filt", "FrED, filtered"],
  ["twevent", "Twevent"],
  ["twevent-z", "Twevent, z-score"],
  ["twevent-zu", "Twevent, z-score and users"],
];

/** @type {{ url: string, error: unknown } | null} */
let failedDownload = null;

/** @param {ViewContext} context @returns {Promise<Page>} */
export async function renderDayView(context) {
  const { stream, subject, params } = context;
  if (!stream.last_date) return (await import("./send.js")).renderSendView(context);
  const query = { stream: stream.name, date: subject, method: params.method, all: params.all };
  /** @type {[EventList, { days: Day[] }]} */
  const [eventList, { days }] = await Promise.all([
    fetchList("events", "events", query),
    fetchList("days", "days", { stream: stream.name, ...computeStripRange(subject, stream) }),
  ]);

  const date = eventList.to;
  const day = days.find((day) => day.date === date);
  const events = eventList.events.filter(({ category }) => !params.category || category === params.category);
  const visibleEvents = events.slice(0, getVisibleItemCount(context, EVENT_PAGE_SIZE));
  const isToday = date === toLocalDate(Date.now(), stream.timezone);
  const summary = [
    isToday && "Today",
    `${formatCount(eventList.events.length, params.all ? "candidate" : "event")} from ${formatCount(getTweetVolume(day), "tweet")}`,
    `times in ${stream.timezone}`,
    eventList.status === "pending" && "updating…",
  ];
  const body = [
    createElement(
      "header.day-head",
      createElement(
        "div",
        createElement("h1", formatDateTime(date, "full")),
        createElement("p.summary", summary.filter(Boolean).join(" · ")),
      ),
      renderDatePicker(context, date),
    ),
    renderCalendarStrip(context, date, days),
    renderIdleNotice(stream),
    eventList.status === "failed" &&
      renderNotice("error", `This list may be out of date: ${day?.error ?? "the worker failed"}.`),
    createElement(
      "div.columns",
      createElement(
        "div",
        eventList.events.length > 0 && createElement("div.list-head", renderCategoryFilter(context, eventList.events)),
        visibleEvents.length
          ? renderEventList(visibleEvents, stream.timezone)
          : renderEmptyEventList(context, eventList),
        visibleEvents.length < events.length && renderShowMoreButton(context, EVENT_PAGE_SIZE),
      ),
      createElement(
        "aside",
        renderOverview(context, events),
        renderListOptions(context, { ...query, date, category: params.category }),
      ),
    ),
  ];
  return {
    title: formatDateTime(date, "full"),
    body,
    isPending: eventList.status === "pending",
    isExpensive: Boolean(params.method),
  };
}

/** @param {ViewContext} context @param {NewsEvent[]} events */
function renderCategoryFilter(context, events) {
  const selectedCategory = context.params.category ?? "";
  const links = ["", ...CATEGORIES].map((name) => {
    const count = events.filter(({ category }) => !name || category === name).length;
    const attributes = {
      "data-key": name,
      href: buildUrlWithParams(context, { category: name }),
      "aria-current": name === selectedCategory && "true",
    };
    return (
      (count > 0 || name === selectedCategory) &&
      createElement("a", attributes, toSentenceCase(name || "all"), " ", createElement("span", count))
    );
  });
  return createElement("nav.filter", { "aria-label": "Categories" }, links);
}

/** @param {ViewContext} context @param {EventList} listed */
function renderEmptyEventList(context, { events, reason = "", reason_code, nearest_dates = [] }) {
  const renderLinkButton = (/** @type {string} */ href, /** @type {string} */ label) =>
    createElement("a.button", { href }, label);
  if (events.length) return renderEmptyState("No events in this category");
  switch (reason_code) {
    case "no_tweets":
      return renderEmptyState(
        "No tweets on this day",
        createElement(
          "p.buttons",
          nearest_dates.map((date) =>
            renderLinkButton(buildDayUrl(context, date), `Go to ${formatDateTime(date, "date")}`),
          ),
        ),
      );
    case "pending":
      return renderEmptyState("Working on this day", createElement("p", "Its events will appear here in a moment."));
    case "below_cut":
      return renderEmptyState(
        "Nothing made the cut",
        createElement("p.buttons", renderLinkButton(buildUrlWithParams(context, { all: true }), "Show the candidates")),
      );
    default:
      return renderEmptyState("No events", createElement("p", renderApiMessage(reason)));
  }
}

/** @param {ViewContext} context @param {NewsEvent[]} events */
function renderOverview({ stream, params }, events) {
  if (!events.length) return null;
  const hourlyCounts = events[0].timeline.map((_, hour) =>
    events.reduce((sum, { timeline }) => sum + timeline[hour], 0),
  );
  const topTermsByText = new Map(
    events.flatMap(({ elements }) => elements.slice(0, 1)).map((term) => [term.text, term]),
  );
  const terms = [...topTermsByText.values()].slice(0, MAX_TERMS).sort((a, b) => b.count - a.count);
  return [
    renderSection(
      "Tweets about these events",
      renderHourChart(hourlyCounts, computeTimelineStart(events[0]), stream.timezone),
    ),
    renderSection("Rising terms", renderTermList(terms, stream.name, params.method)),
  ];
}

/** @param {ViewContext} context @param {QueryParams} query API query of the displayed list */
function renderListOptions(context, query) {
  const { stream, params } = context;
  const updateParams = (/** @type {QueryParams} */ overrides) =>
    (location.hash = buildUrlWithParams(context, overrides));
  const feedUrl = `events${buildQueryString({ stream: stream.name, category: params.category, format: "atom" })}`;
  const handleDownload = async () => {
    failedDownload = await downloadCsv(query).then(
      () => null,
      (error) => ({ url: location.hash, error }),
    );
    context.refresh();
  };
  return renderSection(
    "This list",
    renderField(
      "Method",
      renderSelect(METHOD_OPTIONS, params.method, {}, (method) => updateParams({ method, category: null })),
    ),
    createElement(
      "label.check",
      createElement("input", {
        type: "checkbox",
        checked: Boolean(params.all),
        onchange: () => updateParams({ all: !params.all }),
      }),
      "Show candidates below the cut",
    ),
    createElement(
      "p.buttons",
      createElement("button", { type: "button", onclick: handleDownload }, "Download CSV"),
      // A link cannot send the `Authorization` header, so omit the feed link when a key is stored.
      !getStoredKey() && createElement("a.button", { href: feedUrl }, "Atom feed"),
    ),
    failedDownload?.url === location.hash && renderError(failedDownload.error, handleDownload),
  );
}

/** @param {QueryParams} query */
async function downloadCsv(query) {
  const response = await sendRequest("events", { ...query, format: "csv", limit: 1000 });
  const href = URL.createObjectURL(await response.blob());
  /** @type {HTMLElement} */ (createElement("a", { href, download: `${query.stream}-${query.date}.csv` })).click();
  URL.revokeObjectURL(href);
}
