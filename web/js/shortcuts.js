// Handles the keyboard shortcuts listed in the page footer.

/** @type {Record<string, () => void>} */
const ACTIONS_BY_KEY = {
  j: () => moveEventFocus(1),
  k: () => moveEventFocus(-1),
  "[": () => findElement("a[rel=prev]")?.click(),
  "]": () => findElement("a[rel=next]")?.click(),
  "/": () => (findElement("main [type=search]") ?? findElement("[type=search]"))?.focus(),
};

/** @param {KeyboardEvent} event */
export function handleShortcut(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  // Many keyboard layouts need AltGr for brackets, and browsers report AltGr as Ctrl+Alt.
  const hasModifier = event.metaKey || (event.ctrlKey && !event.altKey);
  if (isTyping || hasModifier || !Object.hasOwn(ACTIONS_BY_KEY, event.key)) return;
  event.preventDefault();
  ACTIONS_BY_KEY[event.key]();
}

/** @param {string} selector @returns {HTMLElement | null} */
function findElement(selector) {
  return document.querySelector(selector);
}

/** @param {number} indexDelta */
function moveEventFocus(indexDelta) {
  const events = [...document.querySelectorAll(".event")];
  const currentIndex = events.findIndex((event) => event.contains(document.activeElement));
  const nextEvent =
    currentIndex < 0
      ? events.find((event) => event.getBoundingClientRect().top >= 0)
      : events[currentIndex + indexDelta];
  nextEvent?.querySelector("a")?.focus({ preventScroll: true });
  nextEvent?.scrollIntoView({ block: "nearest" });
}
