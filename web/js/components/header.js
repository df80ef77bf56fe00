// Renders the page header and manages the colour theme.

import { getElement, createElement } from "../dom.js";
import { createSubmitHandler, buildViewUrl } from "../router.js";
import { renderIcon, renderSelect } from "./controls.js";
import { isStreamIdle } from "./notices.js";

/** @import { Route, Stream } from "../types.js" */

const THEME_STORAGE_KEY = "tidings.theme";
const VIEW_LABELS = { days: "Day", wall: "Wall", search: "Search", trends: "Trends", analyze: "Analyze", send: "Send" };

/** @param {{ route: Route, stream: Stream, streams: Stream[], isConnected: boolean }} state */
export function renderHeader({ route, stream, streams, isConnected }) {
  const links = Object.entries(VIEW_LABELS).map(([name, label]) =>
    createElement("a", { href: buildViewUrl(name, stream.name), "aria-current": name === route.name && "page" }, label),
  );
  const streamNames = new Set([...streams, stream].map(({ name }) => name));
  const switchStream = (/** @type {string} */ name) => {
    const view = route.name in VIEW_LABELS ? route.name : "days";
    // Always set `stream`, even to `default`: a URL without it selects any stream that has tweets.
    location.hash = `#/${view}?${new URLSearchParams({ stream: name })}`;
  };
  const [state, statusLabel] = getConnectionStatus(stream, isConnected);
  return [
    createElement("button.skip", { type: "button", onclick: () => getElement("view").focus() }, "Skip to content"),
    createElement(
      "a.wordmark",
      { href: buildViewUrl("", stream.name) },
      createElement("img", { src: "assets/icon.svg", alt: "" }),
      "Tidings",
    ),
    createElement("nav", { "aria-label": "Views" }, links),
    createElement(
      "form.quick-search",
      { role: "search", "aria-label": "Quick", onsubmit: createSubmitHandler("search", stream.name) },
      renderIcon("search"),
      createElement("input", {
        type: "search",
        name: "q",
        placeholder: "Search events",
        "aria-label": "Search events",
      }),
    ),
    createElement(
      "label.stream",
      createElement("span", "Stream"),
      renderSelect(
        [...streamNames].map((name) => [name, name]),
        stream.name,
        {},
        switchStream,
      ),
    ),
    createElement("p.connection", { role: "status", "data-state": state }, statusLabel),
    createElement(
      "button.square",
      { type: "button", "aria-label": "Switch between light and dark", onclick: toggleTheme },
      renderIcon("theme"),
    ),
  ];
}

/** Returns the `data-state` value and the status label. @param {Stream} stream @param {boolean} isConnected */
function getConnectionStatus(stream, isConnected) {
  if (!isConnected) return ["lost", "Reconnecting"];
  return isStreamIdle(stream) ? ["idle", "Idle"] : ["live", "Live"];
}

export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_STORAGE_KEY) ?? "";
}

/** Toggles between the system theme and the opposite theme. */
function toggleTheme() {
  const oppositeTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(
    THEME_STORAGE_KEY,
    localStorage.getItem(THEME_STORAGE_KEY) === oppositeTheme ? "" : oppositeTheme,
  );
  restoreTheme();
}
