// Renders subject-verb-object frames, standalone or highlighted in a text.

import { createElement } from "../dom.js";
import { renderExternalLink, renderTable } from "./controls.js";

/** @import { Frame, NewsEvent, FrameWithSpans } from "../types.js" */

const SLOTS = /** @type {const} */ ([
  ["subject", "Who"],
  ["verb", "Did what"],
  ["object", "To whom"],
]);
const WORD_PATTERN = /\p{L}+/gu;
/** The three HTML entities that Twitter escapes. Span offsets refer to the text before they are decoded. */
const HTML_ENTITIES = new Map(Object.entries({ "&amp;": "&", "&lt;": "<", "&gt;": ">" }));

/**
 * Returns the frames of `event`, which are aggregated in lower case, with the casing of its headline and entities.
 * @param {NewsEvent} event
 */
export function getRecasedFrames({ frames, headline, entities }) {
  const words = [...(headline?.match(WORD_PATTERN)?.slice(1) ?? []), ...(entities.join(" ").match(WORD_PATTERN) ?? [])];
  const restoreCase = (/** @type {string} */ word) =>
    words.includes(word) ? word : (words.find((candidate) => candidate.toLowerCase() === word) ?? word);
  return frames.map((frame) => ({
    ...frame,
    ...Object.fromEntries(SLOTS.map(([slot]) => [slot, frame[slot]?.replace(WORD_PATTERN, restoreCase)])),
  }));
}

/** @param {Frame} frame */
export function renderFrameLine(frame) {
  const slots = SLOTS.filter(([slot]) => frame[slot]);
  return createElement(
    "p.frame",
    slots.map(([slot, label]) =>
      createElement(`span.${slot}`, createElement("span.unseen", ` ${label}: `), createElement("bdi", frame[slot])),
    ),
  );
}

export function renderFrameLegend() {
  return createElement(
    "p.frame.legend",
    { "aria-hidden": "true" },
    SLOTS.map(([slot, label]) => createElement(`span.${slot}`, label)),
  );
}

/** @param {(Frame & { count?: number })[]} frames */
export function renderFrameTable(frames) {
  const hasCounts = frames.some((frame) => frame.count);
  const headers = [...SLOTS.map(([, label]) => label), ...(hasCounts ? ["Tweets"] : [])];
  const rows = frames.map((frame) => [
    ...SLOTS.map(([slot]) => frame[slot] && createElement(`bdi.${slot}`, frame[slot])),
    ...(hasCounts ? [frame.count] : []),
  ]);
  return renderTable(headers, rows, "table.frames");
}

/**
 * Renders `text` with the spans of `frames` highlighted. If frames overlap, only the first is highlighted.
 * @param {string} text
 * @param {FrameWithSpans[]} frames
 */
export function renderHighlightedText(text, frames) {
  // Span offsets are in code points, and spreading a string splits it into code points.
  const characters = [...text];
  /** @type {(typeof SLOTS[number] | undefined)[]} */
  const slotByOffset = characters.map(() => undefined);
  for (const frame of frames) {
    const spans = SLOTS.flatMap((slot) => {
      const span = frame[`${slot[0]}_span`];
      return span ? [{ ...span, slot }] : [];
    });
    if (spans.some(({ start, end }) => slotByOffset.slice(start, end).some(Boolean))) continue;
    for (const { slot, start, end } of spans) slotByOffset.fill(slot, start, end);
  }
  const runStarts = [...slotByOffset.keys()].filter(
    (index) => index === 0 || slotByOffset[index] !== slotByOffset[index - 1],
  );
  const runs = runStarts.map((start, index) => {
    const rawText = characters.slice(start, runStarts[index + 1]).join("");
    const decodedText = rawText.replace(/&(amp|lt|gt);/g, (entity) => HTML_ENTITIES.get(entity) ?? entity);
    const runSlot = slotByOffset[start];
    return runSlot ? createElement(`mark.${runSlot[0]}`, { title: runSlot[1] }, decodedText) : linkifyText(decodedText);
  });
  return createElement("p.text", { dir: "auto" }, runs);
}

/** @param {string} text */
function linkifyText(text) {
  return text
    .split(/(https?:\/\/[\w\-./?=&%#~+:]*[\w/])/)
    .map((part, index) => (index % 2 ? renderExternalLink(part, part) : part));
}
