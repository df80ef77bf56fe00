// Renders the "Real" and "Not real" label buttons.

import { fetchJson } from "../api.js";
import { announceMessage, createElement } from "../dom.js";
import { renderField, renderSection } from "./controls.js";
import { renderError } from "./notices.js";

/** @import { ViewContext, Label } from "../types.js" */

const JUDGE_STORAGE_KEY = "tidings.judge";

/** @type {{ path: string, error: unknown, retry: () => void } | null} */
let failedRequest = null;

/**
 * @param {ViewContext} context
 * @param {string} path API path of the event's labels
 * @param {Label[]} labels
 */
export function renderLabelSection(context, path, labels) {
  const getJudgeName = () => localStorage.getItem(JUDGE_STORAGE_KEY) || "editor";
  const findOwnLabel = () => labels.find((label) => label.judge === getJudgeName());

  /** Stores the judge's label, or deletes it if it already equals `isReal`. @param {boolean} isReal */
  async function toggleLabel(isReal) {
    const [url, isUndo] = [`${path}/${encodeURIComponent(getJudgeName())}`, findOwnLabel()?.real === isReal];
    try {
      await (isUndo ? fetchJson("DELETE", url) : fetchJson("PUT", url, {}, { real: isReal }));
      failedRequest = null;
      announceMessage(isUndo ? "Label removed" : "Label saved");
    } catch (error) {
      failedRequest = { path, error, retry: () => toggleLabel(isReal) };
    }
    await context.refresh();
  }

  const renderButton = (/** @type {boolean} */ isReal) =>
    createElement(
      "button",
      { type: "button", "aria-pressed": String(findOwnLabel()?.real === isReal), onclick: () => toggleLabel(isReal) },
      formatLabel(isReal),
    );
  const onchange = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget }) => {
    localStorage.setItem(JUDGE_STORAGE_KEY, currentTarget.value.trim());
    context.refresh();
  };
  const otherLabels = labels.filter((label) => label !== findOwnLabel());
  return renderSection(
    "Is this a real event?",
    createElement(
      "div.verdict",
      renderButton(true),
      renderButton(false),
      renderField("Judging as", createElement("input", { value: getJudgeName(), maxlength: 64, onchange })),
    ),
    otherLabels.length > 0 &&
      createElement(
        "ul.verdicts",
        otherLabels.map((label) =>
          createElement(
            "li",
            createElement("bdi", label.judge),
            ": ",
            createElement("strong", formatLabel(label.real)),
          ),
        ),
      ),
    failedRequest?.path === path && renderError(failedRequest.error, failedRequest.retry),
  );
}

/** @param {boolean} isReal */
function formatLabel(isReal) {
  return isReal ? "Real" : "Not real";
}
