// Renders the view for the current URL, and re-renders it when the stream changes.

import { fetchList, ApiError, getStoredKey } from "./api.js";
import { getElement, patchContent } from "./dom.js";
import { subscribeToChanges } from "./live.js";
import { renderHeader, restoreTheme } from "./components/header.js";
import { highlightNewEvents, updateWithScrollAnchor, switchHistoryEntry } from "./scroll_position.js";
import { parseCurrentRoute } from "./router.js";
import { handleShortcut } from "./shortcuts.js";
import { renderDayView } from "./views/day.js";
import { renderErrorPage, renderKeyPage, renderNotFoundView } from "./views/failure.js";

/** @import { ViewContext, Page, Route, Stream } from "./types.js" */

/**
 * View loaders by route name. Only the day view is imported statically, so it does not wait for the other modules.
 * @type {Map<string, () => Promise<(context: ViewContext) => Promise<Page> | Page>>}
 */
const VIEW_LOADERS = new Map(
  Object.entries({
    days: async () => renderDayView,
    wall: async () => (await import("./views/wall.js")).renderWallView,
    events: async () => (await import("./views/event.js")).renderEventView,
    search: async () => (await import("./views/search.js")).renderSearchView,
    trends: async () => (await import("./views/trends.js")).renderTrendsView,
    analyze: async () => (await import("./views/analyze.js")).renderAnalyzeView,
    send: async () => (await import("./views/send.js")).renderSendView,
    key: async () => () => renderKeyPage(() => location.replace("#/")),
  }),
);
/** Polling interval. Tweet counts and the age of the latest tweet change without a server-sent event. */
const IDLE_REFRESH_INTERVAL_MS = 30_000;
/** Refresh delay after a change. Throttles rendering, since a busy stream changes faster than a user can read. */
const MIN_REFRESH_INTERVAL_MS = 1500;

/** @type {Stream[]} */
let streams = [];
/** The route that is currently rendered. */
let renderedRoute = { name: "", subject: "", stream: "", hash: "", isFailure: false, isExpensive: false };
let subscription = { key: "", controller: new AbortController(), isConnected: true };
let renderState = { id: 0, isInProgress: false };
let nextRefresh = { dueAt: Infinity, timer: 0 };
/** @type {{ scrollOffset?: number } | null} Non-null from a URL change until the new page is rendered. */
let pendingNavigation = null;

/**
 * Returns the stream called `name`. If `name` is undefined, selects a stream that has tweets, preferring `default`.
 * @param {string | undefined} name
 * @returns {Stream}
 */
function selectStream(name) {
  const nonEmptyNames = streams.filter((stream) => stream.last_date).map((stream) => stream.name);
  name ??= nonEmptyNames.includes("default") ? "default" : (nonEmptyNames[0] ?? "default");
  const emptyStream = {
    name,
    timezone: "UTC",
    tweet_count: 0,
    first_date: null,
    last_date: null,
    latest_tweet_at: null,
  };
  return streams.find((stream) => stream.name === name) ?? emptyStream;
}

/** @param {Route} route @returns {Promise<Page & { error?: unknown }>} */
async function loadPage(route) {
  try {
    ({ streams } = await fetchList("streams", "streams"));
    const renderView = (await VIEW_LOADERS.get(route.name)?.()) ?? renderNotFoundView;
    return await renderView({ ...route, stream: selectStream(route.params.stream), refresh: () => renderRoute() });
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    return { ...renderErrorPage(error, () => (route.name === "key" ? location.replace("#/") : renderRoute())), error };
  }
}

/** @param {{ isLive?: boolean }} [options] `isLive` is true for an automatic refresh */
async function renderRoute({ isLive } = {}) {
  const [route, { hash }] = [parseCurrentRoute(), location];
  const renderId = renderState.id + 1;
  renderState = { id: renderId, isInProgress: true };
  const page = await loadPage(route);
  if (renderId !== renderState.id) return;
  renderState.isInProgress = false;

  const apiError = page.error instanceof ApiError ? page.error : undefined;
  const stream = selectStream(page.stream ?? route.params.stream);
  updateSubscription(apiError?.needsKey || document.hidden ? "" : stream.name);
  scheduleRefresh(page.isPending ? MIN_REFRESH_INTERVAL_MS : IDLE_REFRESH_INTERVAL_MS);
  const isConnected = subscription.isConnected && !apiError?.isTransient;
  patchContent(getElement("masthead"), renderHeader({ route, stream, streams, isConnected }));
  document.body.toggleAttribute("data-offline", !isConnected);
  getElement("view").removeAttribute("aria-busy");
  // On a transient error, keep the last rendered page instead of showing the error.
  if (apiError?.isTransient && !pendingNavigation) return;

  const previousRoute = renderedRoute;
  renderedRoute = {
    ...route,
    stream: stream.name,
    hash,
    isFailure: Boolean(page.error),
    isExpensive: Boolean(page.isExpensive),
  };
  document.title = `${page.title} · Tidings`;
  document.body.dataset.view = page.error ? "failure" : route.name;
  if (pendingNavigation) return completeNavigation(page, previousRoute, pendingNavigation.scrollOffset);
  const addedEvents = updateWithScrollAnchor(() => patchContent(getElement("view"), page.body));
  if (isLive && !previousRoute.isFailure) highlightNewEvents(addedEvents);
}

/**
 * Renders `page` after a URL change, then restores the scroll position and the focus.
 * @param {Page} page
 * @param {typeof renderedRoute} previousRoute
 * @param {number | undefined} scrollOffset
 */
function completeNavigation(page, previousRoute, scrollOffset) {
  const view = getElement("view");
  pendingNavigation = null;
  // Within the same view (another day or search), reuse the controls so that they keep the focus.
  const isSameView =
    previousRoute.name === renderedRoute.name &&
    previousRoute.stream === renderedRoute.stream &&
    renderedRoute.name !== "events";
  if (!isSameView) view.replaceChildren();
  patchContent(view, page.body);
  scrollTo(0, scrollOffset ?? 0);
  if (!previousRoute.name || view.querySelector(":focus")) return;
  const previousRouteLink =
    scrollOffset !== undefined && [...view.querySelectorAll("a")].find((link) => link.hash === previousRoute.hash);
  (previousRouteLink || view).focus({ preventScroll: true });
}

/** Schedules a refresh in `delayMs` milliseconds, unless an earlier one is scheduled. @param {number} delayMs */
function scheduleRefresh(delayMs) {
  if (performance.now() + delayMs >= nextRefresh.dueAt) return;
  clearTimeout(nextRefresh.timer);
  const timer = setTimeout(() => {
    nextRefresh.dueAt = Infinity;
    if (renderState.isInProgress) scheduleRefresh(MIN_REFRESH_INTERVAL_MS);
    else if (!document.hidden) renderRoute({ isLive: true });
  }, delayMs);
  nextRefresh = { dueAt: performance.now() + delayMs, timer };
}

/** @param {string} streamName stream to subscribe to, or an empty string to unsubscribe */
function updateSubscription(streamName) {
  const subscriptionKey = `${streamName} ${getStoredKey()}`;
  if (subscriptionKey === subscription.key) return;
  subscription.controller.abort();
  subscription = { key: subscriptionKey, controller: new AbortController(), isConnected: true };
  const onChange = (/** @type {boolean} */ isConnected) => {
    if (!renderedRoute.isExpensive || isConnected !== subscription.isConnected)
      scheduleRefresh(MIN_REFRESH_INTERVAL_MS);
    subscription.isConnected = isConnected;
  };
  if (streamName) subscribeToChanges(streamName, onChange, subscription.controller.signal);
}

function handleNavigation() {
  pendingNavigation = { scrollOffset: switchHistoryEntry() };
  getElement("view").setAttribute("aria-busy", "true");
  renderRoute();
}

addEventListener("hashchange", handleNavigation);
addEventListener("keydown", handleShortcut);
// Browsers allow six connections per server, so a hidden tab closes its live connection.
document.addEventListener("visibilitychange", () =>
  document.hidden ? updateSubscription("") : renderRoute({ isLive: true }),
);
restoreTheme();
handleNavigation();
