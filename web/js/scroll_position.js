// Preserves the scroll position across live updates and history navigation.

import { announceMessage, getElement } from "./dom.js";
import { formatCount } from "./format.js";

/** @type {Map<number, number>} Vertical scroll offset in pixels, by history entry ID. */
const scrollOffsets = new Map();
/** @type {Set<Element>} New event elements above the viewport that the user has not scrolled to yet. */
const unseenEvents = new Set();
let historyEntryId = 0;

history.scrollRestoration = "manual";
addEventListener("scroll", updateNewEventsButton, { passive: true });
getElement("arrivals").addEventListener("click", () => [...unseenEvents].at(0)?.querySelector("a")?.focus());

/** Saves the scroll offset of the previous history entry. Returns the saved offset of the current entry, if any. */
export function switchHistoryEntry() {
  scrollOffsets.set(historyEntryId, scrollY);
  if (history.state === null) history.replaceState(Math.random(), "");
  historyEntryId = history.state;
  unseenEvents.clear();
  updateNewEventsButton();
  return scrollOffsets.get(historyEntryId);
}

/**
 * Calls `applyUpdate`, then scrolls so that the focused or first visible list item keeps its viewport position.
 * Returns the event elements that `applyUpdate` added.
 * @param {() => void} applyUpdate
 */
export function updateWithScrollAnchor(applyUpdate) {
  const previousEvents = new Set(document.querySelectorAll(".event"));
  const anchors = scrollY > 0 ? listVisibleItems() : [];
  applyUpdate();
  const anchor = anchors.find(({ item }) => item.isConnected);
  if (anchor) scrollBy(0, anchor.item.getBoundingClientRect().top - anchor.top);
  return [...document.querySelectorAll(".event")].filter((event) => !previousEvents.has(event));
}

/** Returns the list items in the viewport with their top offsets. The focused item is first. */
function listVisibleItems() {
  const items = [...getElement("view").querySelectorAll("li[data-key]")].flatMap((item) => {
    const { top, bottom } = item.getBoundingClientRect();
    return bottom > 0 && top < innerHeight ? [{ item, top }] : [];
  });
  return [...items.filter(({ item }) => item.contains(document.activeElement)), ...items];
}

/**
 * Highlights the newly added `events` and announces their count to screen readers.
 * @param {Element[]} events
 */
export function highlightNewEvents(events) {
  if (events.length) announceMessage(formatCount(events.length, "new event"));
  for (const event of events) {
    unseenEvents.add(event);
    event.animate([{ backgroundColor: "var(--fresh)" }, {}], { duration: 6000, easing: "ease-in" });
  }
  updateNewEventsButton();
}

function updateNewEventsButton() {
  for (const event of unseenEvents) {
    if (!event.isConnected || event.getBoundingClientRect().bottom > 0) unseenEvents.delete(event);
  }
  Object.assign(getElement("arrivals"), {
    hidden: !unseenEvents.size,
    textContent: `↑ ${formatCount(unseenEvents.size, "new event")}`,
  });
}
