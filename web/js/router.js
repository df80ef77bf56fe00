// Parses and builds URLs of the form `#/view/subject?name=value`.

/** @import { ViewContext, QueryParams, Route } from "./types.js" */

/** @returns {Route} */
export function parseCurrentRoute() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const [name = "days", subject = ""] = path.split("/").filter(Boolean);
  return { name, subject, params: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * Returns `?name=value&…` for the entries of `params` with a truthy value, or an empty string if there are none.
 * @param {QueryParams} params
 */
export function buildQueryString(params) {
  const entries = Object.entries(params).filter(([, value]) => value);
  return entries.length ? `?${new URLSearchParams(entries.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * Returns the URL of the view at `path` for `stream`.
 * @param {string} path
 * @param {string} stream
 * @param {QueryParams} [params]
 */
export function buildViewUrl(path, stream, params) {
  return `#/${path}${buildQueryString({ ...params, stream: stream !== "default" && stream })}`;
}

/**
 * Returns the URL of the current view, with `overrides` applied to its query parameters and `show` reset.
 * @param {ViewContext} context
 * @param {QueryParams} overrides
 */
export function buildUrlWithParams({ name, subject, stream, params }, overrides) {
  const path = subject ? `${name}/${subject}` : name;
  return buildViewUrl(path, stream.name, { ...params, show: null, ...overrides });
}

/** @param {{ id: string }} event */
export function buildEventUrl({ id }) {
  return `#/events/${encodeURIComponent(id)}`;
}

/**
 * Returns a submit handler that navigates to the view at `path`, with the form's fields as query parameters.
 * @param {string} path
 * @param {string} stream
 */
export function createSubmitHandler(path, stream) {
  return (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const fields = [...new FormData(/** @type {HTMLFormElement} */ (event.currentTarget))];
    location.hash = buildViewUrl(
      path,
      stream,
      Object.fromEntries(fields.map(([name, value]) => [name, String(value).trim()])),
    );
  };
}
