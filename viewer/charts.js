// Small charts: a histogram, and memory over time. The Summary and Ranges tabs use them.

/** @import {Row} from "./types.js" */
import { el } from "./dom.js";
import * as format from "./format.js";

/**
 * @param {string} name
 * @param {{value: number, title: string, label?: string, top?: string}[]} bars
 * @param {string[]} [ends] Labels for the two ends, if the bars have none.
 */
export function histogram(name, bars, ends = []) {
  const most = Math.max(...bars.map((bar) => bar.value));
  return el(
    "div",
    { class: "chart", role: "img", "aria-label": name },
    el(
      "div",
      "bars",
      bars.map(({ value, title, label, top }) =>
        el(
          "div",
          { class: "bar", title, "data-value": value },
          el(
            "div",
            "column",
            el("span", "top", value > 0 && top),
            value > 0 && el("i", { style: { height: format.percent(value * 0.86, most) } }),
          ),
          label !== undefined && el("span", "label", label),
        ),
      ),
    ),
    ends.length > 0 &&
      el(
        "div",
        "ends",
        ends.map((end) => el("span", {}, end)),
      ),
  );
}

/**
 * @param {{name: string, kind: string, rows: Row[]}[]} curves The rows of timelines, in bytes.
 * @param {number | null} limit
 */
export function memoryChart(curves, limit) {
  const SVG = "http://www.w3.org/2000/svg";
  const highest = (/** @type {Row[]} */ rows) => Math.max(0, ...rows.map((row) => row.value));
  const most = Math.max(...curves.map(({ rows }) => highest(rows)), 1);
  const top = (limit && limit < 2 * most ? Math.max(limit, most) : most) * 1.05;
  const [from, to] = [curves[0].rows[0].start_s, curves[0].rows.at(-1)?.end_s];
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 1000 100");
  svg.setAttribute("preserveAspectRatio", "none");
  /** @type {(kind: string, rows: Row[]) => void} */
  const draw = (kind, rows) => {
    const x = (/** @type {number} */ seconds) => (1000 * (seconds - from)) / (to - from);
    const points = rows.map((row) => `${x((row.start_s + row.end_s) / 2)},${100 - (100 * row.value) / top}`);
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", kind);
    path.setAttribute("d", kind === "heap" ? `M0,100 L${points.join(" ")} V100Z` : `M${points.join(" ")}`);
  };
  for (const { kind, rows } of curves) draw(kind, rows);
  if (limit)
    draw(
      "limit",
      [from, to].map((end) => ({ start_s: end, end_s: end, value: limit })),
    );
  return el(
    "div",
    { class: "chart", role: "img", "aria-label": "Memory over time" },
    el(
      "div",
      "legend",
      curves.map(({ name, kind, rows }) =>
        el(
          "span",
          { "data-curve": kind, "data-value": highest(rows) },
          el("i", `swatch ${kind}`),
          `${name}, up to ${format.size(highest(rows))}`,
        ),
      ),
      limit ? el("span", {}, el("i", "swatch limit"), `Limit, ${format.size(limit)}`) : null,
    ),
    svg,
    el("div", "ends", el("span", {}, format.time(from)), el("span", {}, format.time(to))),
  );
}
