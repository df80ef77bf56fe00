// The send view: a file upload form and example commands for sending tweets.

import { ApiError, sendRequest, getStoredKey, uploadFile } from "../api.js";
import { announceMessage, createElement, patchContent } from "../dom.js";
import { formatCount, formatNumber, formatPercent, toSentenceCase, formatDateTime } from "../format.js";
import {
  renderField,
  renderStats,
  renderIcon,
  renderPageHeader,
  renderSection,
  renderSelect,
  renderTable,
} from "../components/controls.js";
import { renderApiMessage, renderError } from "../components/notices.js";
import { buildQueryString, buildViewUrl } from "../router.js";

/** @import { ViewContext, IngestReport, Page } from "../types.js" */
/**
 * @typedef {{
 *   file: File, stream: string, path: string, sentFraction: number, report?: IngestReport, error?: unknown
 * }} FileUpload
 */

const REPORT_COUNT_FIELDS = /** @type {const} */ (["accepted", "duplicates", "deleted", "skipped", "rejected"]);

/** @type {FileUpload[]} Uploads since the page loaded, newest first. They continue while other views are shown. */
const uploads = [];
/** Promise chain that uploads files sequentially. */
let uploadQueue = Promise.resolve();

// Handle drops on the whole window: by default, the browser opens a file dropped outside the form.
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  addEventListener(type, (event) => {
    const form = document.querySelector("form.drop");
    if (!(form instanceof HTMLFormElement) || !event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    form.toggleAttribute("data-over", type === "dragover");
    if (type === "drop") enqueueFiles(form, event.dataTransfer.files);
  });
}

/** @param {ViewContext} context @returns {Page} */
export function renderSendView({ stream }) {
  const isEmpty = !stream.last_date;
  const onchange = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget: input }) => {
    if (input.form && input.files) enqueueFiles(input.form, input.files);
    input.value = "";
  };
  const form = createElement(
    "form.drop",
    { onsubmit: (/** @type {Event} */ event) => event.preventDefault() },
    createElement(
      "label.target",
      renderIcon("upload"),
      createElement("strong", "Drop files here, or choose them"),
      createElement("span.aside", "JSON, JSON Lines, CSV, Excel or a Twitter archive, compressed or not"),
      createElement("input.unseen", { type: "file", multiple: true, onchange }),
    ),
    createElement(
      "div.query",
      renderField("Into the stream", createElement("input", { name: "stream", value: stream.name, required: true })),
      renderField(
        "The files hold",
        renderSelect(
          [
            ["tweets", "Tweets"],
            ["news", "News articles"],
          ],
          "tweets",
          { name: "path" },
        ),
      ),
    ),
  );
  const body = [
    isEmpty
      ? renderPageHeader(
          "No tweets yet",
          "Send some, and Tidings will say what happened each day, as who did what to whom.",
        )
      : renderPageHeader("Send tweets", "Sending a tweet a second time changes nothing."),
    createElement(
      "div.halves",
      createElement(
        "div",
        renderSection(
          "From this browser",
          form,
          createElement("div", { id: "transfers" }, uploads.map(renderUploadCard)),
        ),
      ),
      renderShellExamples(stream.name),
    ),
  ];
  return { title: isEmpty ? "No tweets yet" : "Send tweets", body };
}

/** @param {string} stream */
function renderShellExamples(stream) {
  // The URL is percent-encoded, so `stream` cannot terminate the single-quoted shell string.
  const url = new URL(
    `tweets${buildQueryString({ stream: stream !== "default" && stream })}`,
    location.href,
  ).href.replaceAll("'", "%27");
  const curl = `curl '${url}' \\\n${getStoredKey() ? '  -H "Authorization: Bearer $KEY" \\\n' : ""}`;
  const renderCommand = (/** @type {string} */ description, /** @type {string} */ text) => [
    createElement("p", description),
    createElement("pre", createElement("code", text)),
  ];
  return createElement(
    "div",
    renderSection(
      "From a terminal",
      renderCommand("Send a file. Each tweet needs a text and a time.", `${curl}  --data-binary @tweets.jsonl`),
      renderCommand("Send one tweet.", `${curl}  -d '{"text": "Storm Orla floods Port Selwick", "user": "ada"}'`),
      renderCommand("Or look around first, with synthetic tweets.", "tidings serve --demo --listen 127.0.0.1:8081"),
    ),
  );
}

/** @param {HTMLFormElement} form @param {FileList} files */
function enqueueFiles(form, files) {
  if (!form.reportValidity()) return;
  const fields = new FormData(form);
  const [stream, path] = [String(fields.get("stream")).trim(), String(fields.get("path"))];
  for (const file of files) {
    uploads.unshift({ file, stream, path, sentFraction: 0 });
    enqueueUpload(uploads[0]);
  }
  // Navigate to the send view: an empty day view would re-render with the new events and remove the ingest report.
  location.hash = buildViewUrl("send", stream);
}

/** @param {FileUpload} upload */
function enqueueUpload(upload) {
  const { file, stream, path } = upload;
  const updateUpload = (/** @type {Partial<FileUpload>} */ changes) => {
    Object.assign(upload, changes);
    const container = document.getElementById("transfers");
    if (container) patchContent(container, uploads.map(renderUploadCard));
  };
  updateUpload({ sentFraction: 0, report: undefined, error: undefined });
  uploadQueue = uploadQueue.then(async () => {
    try {
      // A browser cannot read an error response during an upload, so first check the request with an empty array.
      await sendRequest(path, { stream }, { method: "POST", body: "[]" });
      const report = await uploadFile(path, { stream }, file, (sentFraction) => updateUpload({ sentFraction }));
      updateUpload({ report });
      announceMessage(`${file.name}: ${formatCount(report.accepted, "record")} accepted`);
    } catch (error) {
      updateUpload({ error, report: error instanceof ApiError ? error.report : undefined });
    }
  });
}

/** @param {FileUpload} upload @param {number} index */
function renderUploadCard(upload, index) {
  const { file, stream, sentFraction, report, error } = upload;
  const progress = [
    createElement("progress", { value: sentFraction, "aria-label": `Sending ${file.name}` }),
    createElement("p.aside", sentFraction < 1 ? `${formatPercent(sentFraction)} sent` : "Sent. Reading and storing…"),
  ];
  return createElement(
    "div.transfer",
    { "data-key": uploads.length - index },
    createElement("h3", createElement("bdi", file.name)),
    !report && !error && progress,
    Boolean(error) && renderError(error, () => enqueueUpload(upload)),
    report && renderIngestReport(report, stream),
  );
}

/** @param {IngestReport} report @param {string} stream */
function renderIngestReport(report, stream) {
  const reasons = Object.entries(report.skipped_reasons).map(
    ([reason, { count }]) => `${toSentenceCase(reason)}: ${formatNumber(count)}`,
  );
  const lastDate = report.dates.at(-1);
  return [
    renderStats(REPORT_COUNT_FIELDS.map((name) => [toSentenceCase(name), formatNumber(report[name])])),
    reasons.length > 0 && createElement("p.aside", `Skipped. ${reasons.join("; ")}.`),
    report.errors.length > 0 &&
      createElement(
        "details",
        { open: report.errors.length <= 5 },
        createElement(
          "summary",
          report.errors.length < report.rejected ? "The first rejected records" : "Rejected records",
        ),
        renderTable(
          ["Line", "Cause"],
          report.errors.map(({ line, detail }) => [line, renderApiMessage(detail)]),
        ),
      ),
    lastDate &&
      createElement(
        "p.buttons",
        createElement(
          "a.button.primary",
          { href: buildViewUrl(`days/${lastDate}`, stream) },
          `See the events of ${formatDateTime(lastDate, "date")}`,
        ),
      ),
  ];
}
