// Small UI components shared by the views.

import { createElement } from "../dom.js";
import { buildUrlWithParams } from "../router.js";

/** @import { Attributes } from "../dom.js" */
/** @import { Child, ViewContext } from "../types.js" */

const ICON_PATHS = {
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5 14 14",
  theme: "M13.5 9.5a5.75 5.75 0 0 1-7-7 5.75 5.75 0 1 0 7 7z",
  prev: "M10 3 5 8l5 5",
  next: "m6 3 5 5-5 5",
  expand: "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4",
  upload: "M8 10.5v-8M4.5 6 8 2.5 11.5 6M2.5 10.5v3h11v-3",
};

/** @param {keyof typeof ICON_PATHS} name */
export function renderIcon(name) {
  return createElement(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    createElement("path", { d: ICON_PATHS[name] }),
  );
}

/** @param {string} title @param {...Child} content */
export function renderSection(title, ...content) {
  return createElement("section", { "data-key": title }, createElement("h2.rule", title), content);
}

/** @param {string} title @param {Child} summary */
export function renderPageHeader(title, summary) {
  return createElement("header.page-head", createElement("h1", title), createElement("p.summary", [summary]));
}

/** @param {string} label @param {Child} control */
export function renderField(label, control) {
  return createElement("label.field", createElement("span", label), [control]);
}

/**
 * @param {string[][]} options `[value, label]` pairs
 * @param {string | undefined} selectedValue
 * @param {Attributes} attributes
 * @param {(value: string) => void} [onChange] if omitted, a change submits the form
 */
export function renderSelect(options, selectedValue, attributes, onChange) {
  const onchange = (/** @type {{ currentTarget: HTMLSelectElement }} */ { currentTarget: { value, form } }) =>
    onChange ? onChange(value) : form?.requestSubmit();
  const items = options.map(([value, label]) =>
    createElement("option", { value, selected: value === (selectedValue ?? "") }, label),
  );
  return createElement("select", { ...attributes, onchange }, items);
}

/** @param {string[]} headers @param {Child[][]} rows */
export function renderTable(headers, rows, selector = "table") {
  const headerCells = headers.map((name) => createElement("th", { scope: "col" }, name));
  const cells = rows.map((row) => row.map((cell) => createElement("td", [cell])));
  const bodyRows = cells.map((row) => createElement("tr", row));
  return createElement(
    selector,
    createElement("thead", createElement("tr", headerCells)),
    createElement("tbody", bodyRows),
  );
}

/** @param {[label: string, value: Child][]} pairs */
export function renderStats(pairs) {
  return createElement(
    "dl.figures",
    pairs.map(([label, value]) => createElement("div", createElement("dt", label), createElement("dd", [value]))),
  );
}

/**
 * Renders an external link, or returns plain `text` if `href` is not an HTTP or HTTPS URL.
 * @param {string | null} href
 * @param {string} text
 */
export function renderExternalLink(href, text) {
  const url = parseHttpUrl(href);
  return url ? createElement("a", { href: url.href, target: "_blank", rel: "noopener noreferrer" }, text) : text;
}

/** @param {string | null} href */
export function parseHttpUrl(href) {
  const url = URL.parse(href ?? "");
  return url && ["http:", "https:"].includes(url.protocol) ? url : null;
}

/**
 * Returns the number of list items to display: the `show` query parameter, but at least `pageSize`.
 * @param {ViewContext} context
 * @param {number} pageSize
 */
export function getVisibleItemCount({ params }, pageSize) {
  return Math.max(Number.parseInt(params.show ?? "") || 0, pageSize);
}

/** @param {ViewContext} context @param {number} pageSize */
export function renderShowMoreButton(context, pageSize) {
  const onclick = () => {
    history.replaceState(
      history.state,
      "",
      buildUrlWithParams(context, { show: getVisibleItemCount(context, pageSize) + pageSize }),
    );
    context.refresh();
  };
  return createElement("button.more", { type: "button", onclick }, "Show more");
}
