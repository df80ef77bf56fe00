// The wall view: shows the events of the last 24 hours in large type, for an unattended display.

import { fetchJson } from "../api.js";
import { createElement } from "../dom.js";
import { formatDateTime } from "../format.js";
import { renderIcon } from "../components/controls.js";
import { renderEventList } from "../components/events.js";
import { renderEmptyState, renderIdleNotice } from "../components/notices.js";
import { buildViewUrl } from "../router.js";

/** @import { ViewContext, EventList, Page } from "../types.js" */

/** The layout fits one top-ranked event and two rows of three. */
const MAX_EVENTS = 7;

/** @type {WakeLockSentinel | undefined} */
let wakeLock;
addEventListener("hashchange", () => wakeLock?.release());

/** @param {ViewContext} context @returns {Promise<Page>} */
export async function renderWallView({ stream }) {
  /** @type {EventList} */
  const { events, status } = await fetchJson("GET", "events", {
    stream: stream.name,
    window: "24h",
    limit: MAX_EVENTS,
  });
  acquireWakeLock();
  const windowEndText =
    stream.latest_tweet_at &&
    `to ${formatDateTime(stream.latest_tweet_at, "dateTime", stream.timezone)} (${stream.timezone})`;
  const body = [
    createElement(
      "header.wall-head",
      createElement("h1", "The last 24 hours"),
      createElement("p.summary", [stream.name, windowEndText].filter(Boolean).join(" · ")),
      createElement("p.offline", { role: "status" }, "Connection lost. Reconnecting…"),
      createElement(
        "button.square",
        { type: "button", "aria-label": "Full screen", onclick: toggleFullScreen },
        renderIcon("expand"),
      ),
      createElement("a.button", { href: buildViewUrl("", stream.name) }, "Leave the wall"),
    ),
    renderIdleNotice(stream),
    events.length
      ? renderEventList(events, stream.timezone)
      : renderEmptyState("No events yet", createElement("p", "They will appear here as they break.")),
  ];
  return { title: "Wall", body, isPending: status === "pending" };
}

function toggleFullScreen() {
  return document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen();
}

/** Requests a screen wake lock. The API is available only over HTTPS or on loopback, and the request may be denied. */
async function acquireWakeLock() {
  if (wakeLock?.released === false) return;
  wakeLock = await navigator.wakeLock?.request().catch(() => undefined);
}
