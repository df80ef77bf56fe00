// The analyze view: shows the frames, tokens, noun phrases and events extracted from a text.

import { fetchJson } from "../api.js";
import { createElement } from "../dom.js";
import { renderField, renderPageHeader, renderSection } from "../components/controls.js";
import { renderArticleList, renderTupleCard } from "../components/articles.js";
import { renderFrameLegend, renderFrameTable, renderHighlightedText } from "../components/frames.js";
import { renderValidationError, renderNotice } from "../components/notices.js";
import { createSubmitHandler, buildViewUrl } from "../router.js";

/** @import { Analysis, ViewContext, Page, Stream } from "../types.js" */

const EXAMPLE_TEXT = "Storm Orla killed seven people on Tuesday. Rescuers are searching Port Selwick #StormOrla";
/** Display names of the ARK part-of-speech tags for tweets. */
const POS_TAG_LABELS = new Map(
  Object.entries({
    N: "noun",
    O: "pronoun",
    "^": "name",
    S: "noun's",
    Z: "name's",
    V: "verb",
    L: "noun + verb",
    M: "name + verb",
    A: "adjective",
    R: "adverb",
    "!": "interjection",
    D: "determiner",
    P: "preposition",
    "&": "conjunction",
    T: "particle",
    X: "existential",
    Y: "existential + verb",
    "#": "hashtag",
    "@": "mention",
    "~": "discourse",
    U: "link",
    E: "emoticon",
    $: "number",
    ",": "punctuation",
    G: "other",
  }),
);

/** @param {ViewContext} context @returns {Promise<Page>} */
export async function renderAnalyzeView({ stream, params: { text } }) {
  const body = [
    renderPageHeader("Analyze", "Paste a tweet or a headline to see what Tidings reads in it. Nothing is stored."),
    createElement(
      "form.paste",
      { onsubmit: createSubmitHandler("analyze", stream.name) },
      renderField("Text", createElement("textarea", { name: "text", rows: 3, required: true, dir: "auto" }, text)),
      createElement(
        "p.buttons",
        createElement("button.primary", "Analyze"),
        createElement(
          "a.button",
          { href: buildViewUrl("analyze", stream.name, { text: EXAMPLE_TEXT }) },
          "Try an example",
        ),
      ),
    ),
    text && (await renderAnalysis(text, stream).catch(renderValidationError)),
  ];
  return { title: "Analyze", body, isExpensive: true };
}

/** @param {string} text @param {Stream} stream */
async function renderAnalysis(text, stream) {
  const [analyzeResponse, enrichResponse] = await Promise.all([
    fetchJson("POST", "analyze", {}, { texts: [text] }),
    fetchJson("POST", "enrich", { stream: stream.name, limit: 1 }, { tweets: [{ text }] }),
  ]);
  /** @type {Analysis} */
  const { language, tokens, chunks, frames } = analyzeResponse.results[0];
  const { articles, linked, events } = enrichResponse.results[0];
  const tokenItems = tokens.map((token) =>
    createElement(
      "li",
      { title: `Read as “${token.normal}”` },
      createElement("bdi", token.text),
      createElement("span", POS_TAG_LABELS.get(token.tag)),
    ),
  );
  return [
    !["en", "und"].includes(language) &&
      renderNotice("warning", `This does not look like English (${language}), but was read as English.`),
    createElement(
      "div.columns.reading",
      createElement(
        "div",
        renderSection(
          "Frames",
          renderFrameLegend(),
          renderHighlightedText(text, frames),
          frames.length
            ? renderFrameTable(frames)
            : createElement("p.aside", "No verb here has a subject or an object."),
        ),
        renderSection("Words", createElement("ol.tokens", tokenItems)),
      ),
      createElement(
        "aside",
        chunks.length > 0 &&
          renderSection(
            "Noun phrases",
            createElement(
              "p.buttons",
              chunks.map((chunk) => createElement("bdi.chip", chunk.text)),
            ),
          ),
        linked && renderSection("Linked article", renderArticleList(articles, stream.timezone)),
        events.length > 0 && renderSection("Events", events.map(renderTupleCard)),
      ),
    ),
  ];
}
