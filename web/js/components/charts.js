// Bar charts. Horizontal positions are percentages, so that a chart fits any width without scaling its text.

import { createElement } from "../dom.js";
import { formatCount, HOUR_MS, formatNumber, formatDateTime } from "../format.js";

/**
 * @typedef {{
 *   value: number, title: string, tick?: string | false, expected?: number, isHighlighted?: boolean
 * }} ChartColumn
 */

const PLOT_LAYOUT = { top: 18, height: 130, bottom: 24 };

/**
 * Renders the hourly tweet `counts` as a small bar chart without labels.
 * @param {number[]} counts
 * @param {string} description
 */
export function renderSparkline(counts, description) {
  const [maxCount, height] = [Math.max(1, ...counts), 30];
  /** The height is 1 if `count` is 0, otherwise at least 3. @param {number} count @param {number} hour */
  const buildBarPath = (count, hour) => {
    const barHeight = count ? 3 + (count / maxCount) * (height - 3) : 1;
    return `M${hour * 5} ${height}v-${barHeight}h4V${height}z`;
  };
  const buildBarsPath = (/** @type {(count: number) => boolean} */ shouldDraw) =>
    counts.map((count, hour) => (shouldDraw(count) ? buildBarPath(count, hour) : "")).join("");
  return createElement(
    "svg.sparkline",
    {
      viewBox: `0 0 ${counts.length * 5 - 1} ${height}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": description,
    },
    createElement("path.none", { d: buildBarsPath((count) => count === 0) }),
    createElement("path.some", { d: buildBarsPath((count) => count > 0) }),
  );
}

/**
 * @param {number[]} counts tweet count per hour
 * @param {number} startTime start of the first hour, in Unix milliseconds
 * @param {string} timeZone
 */
export function renderHourChart(counts, startTime, timeZone) {
  const maxCount = Math.max(...counts);
  const columns = counts.map((value, hour) => {
    const timeLabel = formatDateTime(startTime + hour * HOUR_MS, "time", timeZone);
    return {
      value,
      title: `${timeLabel}: ${formatCount(value, "tweet")}`,
      tick: hour % 6 === 0 && hour < 24 && timeLabel,
      isHighlighted: value === maxCount,
    };
  });
  const titles = columns.filter(({ value }) => value).map(({ title }) => title);
  return renderColumnChart(columns, `Tweets by hour. ${titles.join("; ")}`);
}

/** @param {ChartColumn[]} columns @param {string} description */
export function renderColumnChart(columns, description) {
  const axisMax = roundAxisMax(Math.max(1, ...columns.flatMap(({ value, expected = 0 }) => [value, expected])));
  const scaleX = (/** @type {number} */ index) => `${(index / columns.length) * 100}%`;
  const scaleY = (/** @type {number} */ value) => PLOT_LAYOUT.top + PLOT_LAYOUT.height * (1 - value / axisMax);
  const getLineCoordinates = (/** @type {number} */ value) => ({ y1: scaleY(value), y2: scaleY(value) });
  const grid = [0, axisMax / 2, axisMax].map((value) => [
    createElement(value ? "line.grid" : "line.axis", { x1: 0, x2: "100%", ...getLineCoordinates(value) }),
    createElement("text", { x: -8, y: scaleY(value) + 4, "text-anchor": "end" }, formatNumber(value)),
  ]);
  const bars = columns.map(({ value, title, tick, expected, isHighlighted }, index) =>
    createElement(
      "g",
      createElement("title", title),
      createElement("rect.hover", {
        x: scaleX(index),
        width: scaleX(1),
        y: scaleY(axisMax),
        height: PLOT_LAYOUT.height,
      }),
      createElement(isHighlighted ? "rect.bar.high" : "rect.bar", {
        x: scaleX(index + 0.1),
        width: scaleX(0.8),
        y: scaleY(value),
        height: scaleY(0) - scaleY(value),
      }),
      expected !== undefined &&
        createElement("line.expected", { x1: scaleX(index), x2: scaleX(index + 1), ...getLineCoordinates(expected) }),
      tick && createElement("text", { x: scaleX(index + 0.1), y: scaleY(0) + 18 }, tick),
    ),
  );
  const height = PLOT_LAYOUT.top + PLOT_LAYOUT.height + PLOT_LAYOUT.bottom;
  const paddingStyle = `padding-left: ${formatNumber(axisMax).length + 1}ch`;
  return createElement(
    "div.chart",
    { style: paddingStyle },
    createElement("svg", { height, role: "img", "aria-label": description }, grid, bars),
  );
}

/**
 * Rounds `value` up to a multiple of 2 × 10^n, so that the middle grid line is at an integer.
 * @param {number} value
 */
function roundAxisMax(value) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(value / 2)));
  return Math.ceil(value / step) * step;
}

/** @param {number} fraction filled fraction of the width, from 0 to 1 */
export function renderMeter(fraction) {
  return createElement("span.meter", createElement("span", { style: `width: ${fraction * 100}%` }));
}
