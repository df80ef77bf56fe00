// The trends view: charts an element's daily counts against its expected counts.

import { fetchJson, fetchList } from "../api.js";
import { createElement } from "../dom.js";
import { addDays, formatNumber, formatDateTime } from "../format.js";
import { renderColumnChart } from "../components/charts.js";
import {
  renderField,
  renderStats,
  renderPageHeader,
  renderSection,
  renderSelect,
  renderTable,
} from "../components/controls.js";
import { renderTermList } from "../components/events.js";
import { renderApiMessage, renderEmptyState, renderValidationError } from "../components/notices.js";
import { createSubmitHandler, buildViewUrl } from "../router.js";

/** @import { ViewContext, ListPage, Page, SeriesDay } from "../types.js" */

const CHART_DAY_COUNT = 90;
const MAX_SUGGESTED_TERMS = 15;
const MAX_TICKS = 5;
/** Minimum z-score (standard deviations above the expected count) at which a day is highlighted as a burst. */
const MIN_BURST_Z_SCORE = 3;
const COUNT_METHOD_OPTIONS = [
  ["", "Authors who use these exact words"],
  ["term", "Authors who report it in any form"],
  ["fred", "Tweets with it in a frame"],
];

/** @param {ViewContext} context @returns {Promise<Page>} */
export async function renderTrendsView(context) {
  const { stream, params } = context;
  const method = params.method === "term" ? "tidings" : (params.method ?? "tidings");
  const form = createElement(
    "form.query",
    { onsubmit: createSubmitHandler("trends", stream.name) },
    renderField("Term", createElement("input", { type: "search", name: "text", value: params.text })),
    renderField("Count", renderSelect(COUNT_METHOD_OPTIONS, params.method, { name: "method" })),
    renderField("Up to", createElement("input", { type: "date", name: "to", value: params.to })),
    createElement("button.primary", "Chart"),
  );
  const [chart, { bursts }] = await Promise.all([
    params.text
      ? renderSeries(context, method).catch(renderValidationError)
      : renderEmptyState(
          "Choose a term",
          createElement("p", "Type a word or a name, or pick one of those that are rising."),
        ),
    fetchJson("GET", "bursts", { stream: stream.name, method, limit: MAX_SUGGESTED_TERMS }),
  ]);
  const body = [
    renderPageHeader("Trends", "How often a term is used each day, against how often the days before predict."),
    form,
    createElement(
      "div.columns",
      createElement("div", chart),
      createElement(
        "aside",
        bursts.length > 0 && renderSection("Rising on the latest day", renderTermList(bursts, stream.name, method)),
      ),
    ),
  ];
  return { title: params.text ? `Trends: ${params.text}` : "Trends", body, isExpensive: true };
}

/** @param {ViewContext} context @param {string} method */
async function renderSeries({ stream, params }, method) {
  const to = params.to ?? stream.last_date ?? "";
  const from = Date.parse(to) > 0 && addDays(to, 1 - CHART_DAY_COUNT);
  const query = { stream: stream.name, text: params.text, method, match: params.method === "term" && "term", from, to };
  /** @type {ListPage & { text: string, series: SeriesDay[] }} */
  const { text, series: days, reason } = await fetchList("elements", "series", query);
  if (!days.some(({ count }) => count))
    return renderEmptyState("Nothing to chart", createElement("p", renderApiMessage(reason ?? "")));

  const formatValue = (/** @type {number | null} */ value) => (value === null ? "unknown" : formatNumber(value));
  const peak = days.reduce((peakDay, day) => ((day.count ?? 0) > (peakDay.count ?? 0) ? day : peakDay));
  const tickInterval = Math.ceil(days.length / MAX_TICKS);
  const columns = days.map(({ date, count, expected, z }, index) => ({
    value: count ?? 0,
    expected: expected ?? undefined,
    isHighlighted: (z ?? 0) >= MIN_BURST_Z_SCORE,
    title: `${formatDateTime(date, "date")}: ${formatValue(count)}${expected === null ? "" : `, against ${formatNumber(expected)} expected`}`,
    tick: index % tickInterval === 0 && index + tickInterval / 2 <= days.length && formatDateTime(date, "day"),
  }));
  const renderDayLink = (/** @type {string} */ date) =>
    createElement("a", { href: buildViewUrl(`days/${date}`, stream.name) }, formatDateTime(date, "date"));
  const rows = days
    .toReversed()
    .map(({ date, count, expected, z }) => [renderDayLink(date), ...[count, expected, z].map(formatValue)]);
  return createElement(
    "section.trend",
    createElement("h2", { dir: "auto" }, text),
    renderStats([
      ["Peak", formatValue(peak.count)],
      ["Expected then", formatValue(peak.expected)],
      ["On", renderDayLink(peak.date)],
    ]),
    renderColumnChart(columns, "Daily counts against expected counts. The table below has the numbers."),
    createElement(
      "p.chart-key",
      createElement("span.count", "Count"),
      createElement("span.high", `Burst (z of ${MIN_BURST_Z_SCORE} or more)`),
      createElement("span.expected", "Expected"),
    ),
    reason && createElement("p", renderApiMessage(reason)),
    createElement(
      "p.buttons",
      createElement("a.button", { href: buildViewUrl("search", stream.name, { q: text }) }, "Find its events"),
    ),
    createElement(
      "details",
      createElement("summary", "The numbers"),
      renderTable(["Day", "Count", "Expected", "z"], rows),
    ),
  );
}
