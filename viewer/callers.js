// The Caller/callee tab: a list of all functions by their total time, beside the callers and callees of the
// chosen one. `ask` fetches the rows of a `plait report` view from the server. A row's `node` is the id by
// which the call stack pane finds it, and `anchor: "anywhere"` tells that pane to match the function at any
// depth. A Slot is an element whose content is fetched.

/** @import {Row} from "./types.js" */
import { ask } from "./api.js";
import { columnsOf } from "./declared.js";
import { el, notice, Slot } from "./dom.js";
import { frameLabel, openFunction } from "./frames.js";
import * as grid from "./grid.js";
import * as state from "./state.js";

/**
 * @param {Row} focus
 * @param {(row: Row) => void} refocus
 */
async function relatives(focus, refocus) {
  const report = await ask("callers", {
    ...state.selectionWithMetric(),
    function: state.escapePattern(focus.function),
    file: state.escapePattern(focus.file),
  });
  /** @type {(relation: string, title: string) => HTMLElement} */
  const part = (relation, title) => {
    const rows = report.rows.filter((row) => row.relation === relation);
    const columns = [grid.frame(title), columnsOf("callers", report).share("total")];
    return el(
      "div",
      "scroll",
      new grid.Grid(columns, rows, { name: title, onOpen: refocus }).element,
      !rows.length && el("p", "left-out", "None."),
    );
  };
  return [
    part("caller", "Called by"),
    el("div", "focus", frameLabel(focus)),
    part("callee", "Calls"),
    grid.leftOut(report),
  ];
}

export async function callersPane() {
  const report = await ask("hotspots", {
    ...state.selectionWithMetric(),
    sort: state.get("sort") || "total",
    limit: state.get("limit"),
  });
  if (!report.rows.length) return notice("Nothing matches", "No sample is left after these filters.");
  const side = new Slot("relatives");
  const { plain, share } = columnsOf("hotspots", report);
  /** @param {Row} focus */
  const show = (focus) => {
    const line = list.mark(report.rows.find((row) => row.node === focus.node));
    line?.scrollIntoView({ block: "nearest" });
    void side.show([focus.function, focus.file], () => relatives(focus, refocus));
    return line;
  };
  /** @param {Row} focus */
  const refocus = (focus) => {
    show(focus);
    state.set({ function: focus.function, file: focus.file, node: focus.node, anchor: "anywhere" }, { replace: true });
  };
  const list = new grid.Grid([grid.frame(), plain("self"), share("total")], report.rows, {
    name: "Functions",
    sorts: true,
    onChoose: refocus,
    onOpen: openFunction,
  });
  const named = { function: state.get("function"), file: state.get("file"), kind: "" };
  const first = named.function
    ? (report.rows.find((row) => row.function === named.function && row.file.endsWith(named.file)) ?? named)
    : report.rows[0];
  show(first)?.setAttribute("data-reveal", "");
  if (!named.function && state.get("tab") === "callers") refocus(first);
  return el("div", "split", el("div", "scroll", list.element, grid.leftOut(report)), side.element);
}
