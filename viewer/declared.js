// Makes the columns of the page's tables (grids). The server declares the name, heading and type of each
// column of each view (a kind of report, such as hotspots), so a tab need not repeat those titles and units.

/** @import {DeclaredColumn, Report, Row, View} from "./types.js" */
import * as format from "./format.js";
import * as grid from "./grid.js";

/** @type {View[]} */
let views = [];

/**
 * Stores the server's list of views. Must be called before any tab is drawn.
 * @param {View[]} all
 */
export function learnViews(all) {
  views = all;
}

/**
 * How the numbers of a column are written; undefined unless they are amounts.
 * @param {DeclaredColumn} declared
 * @param {Report} report
 */
function amountFormat({ type }, report) {
  /** @type {Record<string, ((value: number) => string) | undefined>} */
  const formats = { seconds: format.time, bytes: format.size, count: format.count, metric: format.amountOf(report) };
  return formats[type];
}

/**
 * @param {DeclaredColumn} declared
 * @param {Report} report
 * @param {string} [title] In place of the declared heading.
 * @returns {grid.Column}
 */
export function columnFor(declared, report, title = format.capitalized(declared.heading)) {
  const { name, type } = declared;
  const amount = amountFormat(declared, report);
  if (amount) return grid.number(title, name, amount);
  if (type === "number") return grid.text(title, (row) => String(row[name] ?? ""), "number");
  if (type === "moment")
    return grid.text(title, (row) => (row[name] === null ? "" : format.moment(row[name], 1e-6)), "number");
  if (type === "frames")
    return grid.text(title, (row) => row[name].map((/** @type {Row} */ frame) => frame.function).join(" › "), "wide");
  return grid.text(title, (row) =>
    typeof row[name] === "string" ? row[name] : (JSON.stringify(row[name] ?? undefined) ?? ""),
  );
}

/**
 * Gives the columns of a view by their names.
 * @param {string} view
 * @param {Report} report The view's answer, which says whether its metric is a time or a size.
 */
export function columnsOf(view, report) {
  /** @param {string} name */
  const find = (name) => {
    const declared = views.find((its) => its.name === view)?.columns.find((column) => column.name === name);
    if (!declared) throw new Error(`The view ${view} has no column ${name}.`);
    return declared;
  };
  return {
    /** @type {(name: string, title?: string) => grid.Column} */
    plain: (name, title) => columnFor(find(name), report, title),
    /**
     * A column with a percentage and a bar. `whole` defaults to the metric's total, less idle threads' waits.
     * @type {(name: string, whole?: number, title?: string) => grid.Column}
     */
    share: (name, whole = report.whole - report.idle, title = format.capitalized(find(name).heading)) =>
      grid.share(title, name, amountFormat(find(name), report) ?? String, whole),
  };
}
