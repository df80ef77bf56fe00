// The search view: finds events across all days by keyword, entity, category and date.

import { fetchList } from "../api.js";
import { createElement } from "../dom.js";
import { formatCount, toSentenceCase } from "../format.js";
import {
  renderField,
  renderShowMoreButton,
  renderPageHeader,
  renderSelect,
  getVisibleItemCount,
} from "../components/controls.js";
import { CATEGORIES, renderEventList } from "../components/events.js";
import { renderEmptyState, renderValidationError } from "../components/notices.js";
import { createSubmitHandler } from "../router.js";

/** @import { ViewContext, EventList, Page } from "../types.js" */

const EVENT_PAGE_SIZE = 30;
const SORT_OPTIONS = [
  ["", "Best first"],
  ["newest", "Newest first"],
  ["oldest", "Oldest first"],
  ["authors", "Most authors first"],
];

/** @param {ViewContext} context @returns {Promise<Page>} */
export async function renderSearchView(context) {
  const { q, entity, category, from, to, sort } = context.params;
  const categories = ["", ...CATEGORIES].map((name) => [name, toSentenceCase(name || "any")]);
  const form = createElement(
    "form.query",
    { role: "search", onsubmit: createSubmitHandler("search", context.stream.name) },
    renderField("Words", createElement("input", { type: "search", name: "q", value: q })),
    renderField("Name", createElement("input", { name: "entity", value: entity, size: 14 })),
    renderField("Category", renderSelect(categories, category, { name: "category" })),
    renderField("From", createElement("input", { type: "date", name: "from", value: from })),
    renderField("To", createElement("input", { type: "date", name: "to", value: to })),
    renderField("Order", renderSelect(SORT_OPTIONS, sort, { name: "sort" })),
    createElement("button.primary", "Search"),
  );
  const header = renderPageHeader("Search", "Find events on any day, by their words or the beginnings of them.");
  const searchText = q ?? entity;
  return {
    title: searchText ? `Search: ${searchText}` : "Search",
    body: [header, form, await renderSearchResults(context).catch(renderValidationError)],
  };
}

/** @param {ViewContext} context */
async function renderSearchResults(context) {
  const { stream, params } = context;
  const { q, entity, category, from, to, sort = "score" } = params;
  // Default `to` to the stream's last date: without `q` or a date range, the API lists only the latest day.
  const query = { stream: stream.name, q, entity, category, from, to: to ?? (from ? null : stream.last_date), sort };
  /** @type {EventList} */
  const { events, next_cursor } = await fetchList(
    "events",
    "events",
    query,
    getVisibleItemCount(context, EVENT_PAGE_SIZE),
  );
  if (!events.length)
    return renderEmptyState("No events match", createElement("p", "Try fewer words, another category or other dates."));
  return [
    createElement(
      "div.list-head",
      createElement(
        "p.summary",
        { role: "status" },
        `${next_cursor ? "The first " : ""}${formatCount(events.length, "event")}`,
      ),
    ),
    renderEventList(events, stream.timezone, { showDates: true }),
    next_cursor && renderShowMoreButton(context, EVENT_PAGE_SIZE),
  ];
}
