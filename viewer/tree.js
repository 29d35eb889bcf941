// The Bottom-up and Top-down tabs, which are call trees. A node's children are fetched when it is opened.
// Each row from the server has its id in `node`, and its number of children in `children`. `state` holds the
// page's settings, in the URL's fragment. `exported` is set if the page is an exported HTML file, with no
// server behind it.

/** @import {About, Parameters, Report, Row} from "./types.js" */
import { ask, exported } from "./api.js";
import { columnsOf } from "./declared.js";
import { button, el, menu, messageOf, notice } from "./dom.js";
import * as format from "./format.js";
import { frameLabel, legend, openFunction } from "./frames.js";
import * as grid from "./grid.js";
import * as state from "./state.js";

const OPEN_ABOVE = 0.15; // in the top-down tree, nodes with this share of the total start out open

/** The nodes that the user has opened. @type {Set<string>} */
const opened = new Set();

/**
 * Makes a tree of flat rows: each gets its `parent`, its children in `below`, and its `level`.
 * @param {Row[]} rows In depth-first order, each with its `depth`.
 * @param {Row} [top] The node that they are below.
 */
export function link(rows, top = { level: -1 }) {
  const path = [top];
  top.below = [];
  for (const row of rows) {
    const parent = path[row.depth];
    const node = { ...row, parent, below: [], level: parent.level + 1 };
    parent.below.push(node);
    path[row.depth + 1] = node;
  }
  return top;
}

/** @param {About} about */
export function groupMenu(about) {
  const choices = [
    ["", "Function"],
    ["line", "Line"],
    ["module", "Module"],
    ["package", "Package"],
    ["file", "File"],
    ["thread,function", "Thread, function"],
  ];
  if (about.processes.length > 1) choices.push(["pid,function", "Process, function"]);
  if (about.ranks.length > 1) choices.push(["rank,function", "Rank, function"]);
  if (about.range_count) choices.push(["range,function", "Range, function"]);
  return (
    !exported &&
    menu("Group by", /** @type {[string, string][]} */ (choices), state.get("group"), (group) =>
      state.set({ group, node: null, focus: null }),
    )
  );
}

class Tree {
  /**
   * @param {string} view
   * @param {Parameters} asked
   * @param {Report} report
   */
  constructor(view, asked, report) {
    this.view = view;
    this.asked = asked;
    this.top = link(report.rows);
    const isUp = view === "bottom-up";
    const { plain, share } = columnsOf(view, report);
    /** @type {grid.Column[]} */
    const columns = [
      ...(report.rows[0].group ? [grid.text("Group", (row) => (row.level ? "" : row.group))] : []),
      {
        title: isUp ? "Function, then its callers" : "Function, then what it calls",
        kind: "wide",
        show: (row) => this.label(row),
      },
      { ...grid.place, show: (row) => !row.stands_for && grid.place.show(row) },
      ...(isUp ? [] : [plain("self")]),
      share("total", undefined, isUp ? "Self" : undefined),
    ];
    const anchor = isUp ? "leaf" : "root";
    this.grid = new grid.Grid(columns, [], {
      name: view,
      onChoose: (row) => row.stands_for || state.set({ node: row.node, anchor }, { replace: true }),
      onOpen: (row) => (row.stands_for ? void this.load(row.parent) : openFunction(row)),
      onSideways: (row, key) => this.move(row, key === "ArrowRight"),
      attributes: (row) => ({
        "aria-level": row.level + 1,
        "aria-expanded": row.children > 0 && String(Boolean(row.is_open)),
      }),
    });
    this.grid.element.setAttribute("role", "treegrid");
    const all = this.walk(this.top, true);
    for (const row of all)
      row.is_open = !isUp && row.below.length > 0 && row.weight >= OPEN_ABOVE * (report.whole - report.idle);
  }

  /** Opens what was open when the tree was last shown, and the way to what is chosen. */
  async restore() {
    for (const waiting = [...this.top.below]; waiting.length;) {
      const row = waiting.pop();
      if (opened.has(this.view + row.node)) {
        if (!row.below.length) await this.load(row);
        row.is_open = true;
      }
      waiting.push(...row.below);
    }
    const chosen = this.walk(this.top, true).find((row) => row.node === state.get("node"));
    for (let above = chosen?.parent; above; above = above.parent) above.is_open = true;
    this.draw();
    this.grid.mark(chosen)?.setAttribute("data-reveal", "");
  }

  /**
   * Lists the nodes in the order in which they are shown. Children that have not been fetched get one placeholder row,
   * whose `stands_for` counts them.
   * @param {Row} top
   * @param {boolean} evenClosed
   */
  walk(top, evenClosed) {
    const rows = [];
    for (const waiting = top.below.toReversed(); waiting.length;) {
      const row = waiting.pop();
      rows.push(row);
      if (row.stands_for || !(row.is_open || evenClosed)) continue;
      if (row.children > row.below.length && !evenClosed)
        waiting.push({ stands_for: row.children - row.below.length, parent: row, level: row.level + 1 });
      waiting.push(...row.below.toReversed());
    }
    return rows;
  }

  draw() {
    this.grid.show(this.walk(this.top, false));
  }

  /** @param {Row} row */
  label(row) {
    const attributes = { class: "branch", style: { "--level": Math.min(row.level, 40) } };
    if (row.stands_for) {
      const text = row.parent.failure ?? `${format.count(row.stands_for)} more`;
      return el(
        "span",
        attributes,
        el("span", "twisty"),
        exported
          ? el("span", "muted", `${text}, folded`)
          : button(text, () => this.load(row.parent), { class: "link", tabindex: -1 }),
      );
    }
    const twisty = el("span", {
      class: row.children ? "twisty has-children" : "twisty",
      onclick: () => this.open(row, !row.is_open),
      ondblclick: (/** @type {Event} */ event) => event.stopPropagation(),
    });
    return el("span", attributes, twisty, frameLabel(row));
  }

  /** @param {Row} row */
  async load(row) {
    if (exported) return;
    this.grid.element.setAttribute("aria-busy", "true");
    try {
      const known = new Map(/** @type {Row[]} */ (row.below).map((child) => [child.node, child]));
      link((await ask(this.view, { ...this.asked, node: row.node, levels: 1, limit: known.size + 200 })).rows, row);
      row.below = /** @type {Row[]} */ (row.below).map((child) => known.get(child.node) ?? child);
    } catch (error) {
      row.failure = messageOf(error);
    }
    this.grid.element.removeAttribute("aria-busy");
    this.draw();
  }

  /**
   * @param {Row} row
   * @param {boolean} isOpen
   */
  async open(row, isOpen) {
    if (!row.children) return;
    if (isOpen && !row.below.length) await this.load(row);
    row.is_open = isOpen;
    opened[isOpen ? "add" : "delete"](this.view + row.node);
    this.draw();
  }

  /**
   * @param {Row} row
   * @param {boolean} inwards
   */
  move(row, inwards) {
    if (row.children && Boolean(row.is_open) !== inwards) void this.open(row, inwards);
    else if (inwards) this.grid.choose(row.below?.[0]);
    else if (row.level) this.grid.choose(row.parent);
  }
}

/**
 * @param {About} about
 * @param {"bottom-up" | "top-down"} view
 */
export async function treePane(about, view) {
  const asked = { ...state.selectionWithMetric(), "group-by": state.get("group") };
  const report = await ask(view, {
    ...asked,
    levels: view === "bottom-up" ? 1 : null,
    limit: state.get("limit") || (view === "bottom-up" ? 100 : 400),
  });
  const toolbar = el("div", "toolbar", groupMenu(about), legend());
  if (!report.rows.length) return [toolbar, notice("Nothing matches", "No sample is left after these filters.")];
  const tree = new Tree(view, asked, report);
  await tree.restore();
  // Children that were left out have a placeholder under their parent, so only missing roots need a note.
  const roots = /** @type {Row[]} */ (tree.top.below).reduce((sum, root) => sum + root.total, 0);
  return [toolbar, el("div", "scroll", tree.grid.element, roots < report.whole * (1 - 1e-9) && grid.leftOut(report))];
}
