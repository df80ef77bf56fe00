// Renders notices, empty states, errors and the API key form.

import { ApiError, getStoredKey, storeKey } from "../api.js";
import { createElement } from "../dom.js";
import { capitalize, formatCount, DAY_MS, HOUR_MS, MINUTE_MS, formatDateTime } from "../format.js";
import { renderField } from "./controls.js";

/** @import { Child, Stream } from "../types.js" */

const STREAM_IDLE_THRESHOLD_MS = 30 * MINUTE_MS;

/** @param {"note" | "warning" | "error"} severity @param {...Child} content */
export function renderNotice(severity, ...content) {
  return createElement(`p.notice.${severity}`, { role: severity === "error" ? "alert" : "status" }, content);
}

/** @param {Stream} stream */
export function isStreamIdle({ latest_tweet_at }) {
  return !latest_tweet_at || Date.now() - Date.parse(latest_tweet_at) > STREAM_IDLE_THRESHOLD_MS;
}

/**
 * Renders a warning if `stream` is idle, or a note if it has been idle for more than 7 days. Otherwise returns `null`.
 * @param {Stream} stream
 */
export function renderIdleNotice(stream) {
  if (!stream.latest_tweet_at || !isStreamIdle(stream)) return null;
  const idleMs = Date.now() - Date.parse(stream.latest_tweet_at);
  const latestTweetTime = `${formatDateTime(stream.latest_tweet_at, "dateTime", stream.timezone)} (${stream.timezone})`;
  if (idleMs > 7 * DAY_MS)
    return renderNotice(
      "note",
      createElement("strong", "No new tweets are arriving."),
      ` The latest is from ${latestTweetTime}.`,
    );
  const idleDuration =
    idleMs < 2 * HOUR_MS
      ? formatCount(Math.floor(idleMs / MINUTE_MS), "minute")
      : formatCount(Math.floor(idleMs / HOUR_MS), "hour");
  return renderNotice(
    "warning",
    createElement("strong", `No new tweets for ${idleDuration}.`),
    ` The latest is from ${latestTweetTime}. Check the stream's source.`,
  );
}

/**
 * Renders an API `message`, converting backtick-delimited spans to `code` elements.
 * @param {string} message
 */
export function renderApiMessage(message) {
  return capitalize(message)
    .split("`")
    .map((part, index) => (index % 2 ? createElement("code", part) : part));
}

/** @param {string} title @param {...Child} content */
export function renderEmptyState(title, ...content) {
  return createElement("div.empty", createElement("h2", title), content);
}

/**
 * Renders `error`, followed by the API key form if the request needs a key.
 * @param {unknown} error
 * @param {() => void} retry
 */
export function renderError(error, retry) {
  const message = renderApiMessage(error instanceof Error ? error.message : String(error));
  if (!(error instanceof ApiError && error.needsKey)) return renderNotice("error", message);
  return [
    error.code === "missing_key" ? renderNotice("note", "This server needs a key.") : renderNotice("error", message),
    renderKeyForm(retry),
  ];
}

/** @param {() => void} onStored */
export function renderKeyForm(onStored) {
  const onsubmit = (/** @type {SubmitEvent & { currentTarget: HTMLFormElement }} */ event) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    storeKey(String(fields.get("key")).trim(), fields.has("remember"));
    event.currentTarget.reset();
    onStored();
  };
  const deleteStoredKey = () => {
    storeKey("");
    onStored();
  };
  return createElement(
    "form.key-form",
    { onsubmit },
    renderField(
      "API key",
      createElement("input", { type: "password", name: "key", required: true, pattern: "[ -~]+", autocomplete: "off" }),
    ),
    createElement(
      "label.check",
      createElement("input", { type: "checkbox", name: "remember" }),
      "Remember it on this device",
    ),
    createElement(
      "p.buttons",
      createElement("button.primary", "Use this key"),
      getStoredKey() && createElement("button", { type: "button", onclick: deleteStoredKey }, "Forget the stored key"),
    ),
  );
}

/**
 * Renders an `error` caused by invalid user input as a notice, so that the form stays visible. Rethrows other errors.
 * @param {unknown} error
 */
export function renderValidationError(error) {
  if (error instanceof ApiError && !error.needsKey && !error.isTransient)
    return renderNotice("error", renderApiMessage(error.message));
  throw error;
}
