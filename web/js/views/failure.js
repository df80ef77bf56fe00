// Fallback pages for a failed request, an unknown route or a missing API key.

import { ApiError } from "../api.js";
import { createElement } from "../dom.js";
import { renderPageHeader } from "../components/controls.js";
import { renderError, renderKeyForm } from "../components/notices.js";

/** @import { Child, Page } from "../types.js" */

/** @param {string} title @param {Child} summary @param {...Child} content @returns {Page} */
function renderNarrowPage(title, summary, ...content) {
  return { title, body: createElement("div.narrow", renderPageHeader(title, summary), content) };
}

/** @param {() => void} onStored */
export function renderKeyPage(onStored) {
  return renderNarrowPage("API key", renderKeyHelp(), renderKeyForm(onStored));
}

/** @param {unknown} error @param {() => void} retry */
export function renderErrorPage(error, retry) {
  if (error instanceof ApiError && error.needsKey)
    return renderNarrowPage("Enter a key", renderKeyHelp(), renderError(error, retry));
  const isNotFound = error instanceof ApiError && [404, 410].includes(error.status);
  const retryButton = createElement("button", { type: "button", onclick: retry }, "Try again");
  return renderNarrowPage(
    isNotFound ? "Not found" : "This cannot be shown",
    null,
    renderError(error, retry),
    createElement("p.buttons", renderHomeLink(), !isNotFound && retryButton),
  );
}

export function renderNotFoundView() {
  return renderNarrowPage(
    "Not found",
    "The dashboard has no page at this address.",
    createElement("p.buttons", renderHomeLink()),
  );
}

function renderHomeLink() {
  return createElement("a.button", { href: "#/" }, "Go to the latest events");
}

function renderKeyHelp() {
  return ["Whoever runs this server makes keys with ", createElement("code", "tidings keys create"), "."];
}
