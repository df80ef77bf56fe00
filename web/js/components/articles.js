// Renders linked articles, and the event tuple merged from articles and tweets.

import { createElement } from "../dom.js";
import { formatPercent, formatDateTime } from "../format.js";
import { renderExternalLink, parseHttpUrl } from "./controls.js";

/** @import { Article, TupleSource, EventTuple } from "../types.js" */

const SOURCE_LABELS = { tweet: "tweets", news: "news", both: "both" };

/** @param {Article[]} articles @param {string} timeZone */
export function renderArticleList(articles, timeZone) {
  const items = articles.map(({ title, url, time, score }) => {
    const details = [
      parseHttpUrl(url)?.hostname,
      time && formatDateTime(time, "dateTime", timeZone),
      `${formatPercent(score)} match`,
    ];
    return createElement(
      "li",
      createElement("p.title", { dir: "auto" }, renderExternalLink(url, title)),
      createElement("p.aside", details.filter(Boolean).join(" · ")),
    );
  });
  return createElement("ul.articles", items);
}

/** @param {EventTuple} tuple */
export function renderTupleCard({ type, phrases, phrase_sources, arguments: tupleArguments, date, date_source }) {
  const renderValue = (/** @type {string} */ text, /** @type {TupleSource | null} */ source) =>
    createElement(
      "dd",
      createElement("bdi", text),
      source && createElement("span.source", createElement("span.unseen", " from "), SOURCE_LABELS[source]),
    );
  const argumentsByRole = [...Map.groupBy(tupleArguments, ({ role }) => role)];
  return createElement(
    "dl.tuple",
    createElement(
      "div",
      createElement("dt", "Type"),
      createElement("dd", createElement("strong", type.replace(".", " › "))),
    ),
    phrases.length > 0 &&
      createElement(
        "div",
        createElement("dt", "Named as"),
        phrases.map((phrase, index) => renderValue(phrase, phrase_sources[index])),
      ),
    argumentsByRole.map(([role, roleArguments]) =>
      createElement(
        "div",
        createElement("dt", role),
        roleArguments.map(({ text, source }) => renderValue(text, source)),
      ),
    ),
    date && createElement("div", createElement("dt", "Date"), renderValue(formatDateTime(date, "date"), date_source)),
  );
}
