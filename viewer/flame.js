// The Flame graph tab. A box is as wide as its share of the metric, and siblings are sorted by name. Each
// node is a row of the top-down report, with its children in `below` and its id in `node`. Only the box for
// the whole has a `title`. `state` holds the page's settings, in the URL's fragment. `exported` is set if the
// page is an exported HTML file, with no server behind it.

/** @import {About, Parameters, Row} from "./types.js" */
import { ask, exported } from "./api.js";
import { button, el, fill, notice, Slot } from "./dom.js";
import * as format from "./format.js";
import { badge, classOf, legend, nameOf, openFunction, placeOf } from "./frames.js";
import * as state from "./state.js";
import { groupMenu, link } from "./tree.js";

const NARROWEST = 0.0015; // narrower boxes, as a fraction of the whole width, are not drawn
export const MOST_NODES = 3000;

export class Flame {
  /**
   * @param {Row} top
   * @param {(value: number) => string} amount
   * @param {(row: Row) => Promise<unknown>} complete Fetches more of what is below a node.
   */
  constructor(top, amount, complete) {
    this.top = top;
    this.focus = top; // the node that has been zoomed to
    this.amount = amount;
    this.complete = complete;
    /** @type {Map<Row, HTMLElement>} */
    this.boxes = new Map();
    /** @type {Row | undefined} */
    this.chosen = undefined;
    this.status = el("div", { class: "status", "aria-live": "polite" });
    this.element = el("div", {
      class: "flame",
      role: "tree",
      "aria-label": "Flame graph",
      tabindex: 0,
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
      onmouseleave: () => this.describe(this.chosen),
    });
  }

  /** @param {Row} row */
  figuresOf(row) {
    return `${this.amount(row.total)}, ${format.percent(row.total, this.top.total)}`;
  }

  /**
   * A box's classes, and the properties of its style.
   * @param {Row} row
   * @returns {[string, Record<string, string>]}
   */
  lookOf(row) {
    return [row.title ? "whole" : classOf(row), {}];
  }

  /**
   * Puts the chosen node into the URL, from where the pane with the call stacks takes it.
   * @param {Parameters} nodes
   */
  remember(nodes) {
    state.set({ ...nodes, anchor: "root" }, { replace: true });
  }

  /** @param {Row} [row] */
  describe(row) {
    fill(
      this.status,
      row
        ? [
            badge(row),
            el("strong", {}, row.title ?? nameOf(row)),
            el("span", "muted", row.title ? "" : placeOf(row)),
            this.figuresOf(row),
          ]
        : el("span", "muted", "Click a box to zoom in. Double-click it for its source."),
    );
  }

  /**
   * Makes the box of a node.
   * @param {Row} row
   * @param {number} left As a fraction of the whole width.
   * @param {number} width Likewise.
   */
  place(row, left, width) {
    const search = state.get("search");
    const name = row.title ?? nameOf(row);
    const [classes, style] = this.lookOf(row);
    const levelClass = row.level < this.focus.level ? " above" : "";
    const matchClass = row.function?.includes(search) ? " found" : " passed";
    const box = el(
      "div",
      {
        class: `box ${classes}${levelClass}${search ? matchClass : ""}`,
        role: "treeitem",
        "aria-level": row.level + 2,
        "aria-selected": row === this.chosen && "true",
        "data-value": row.total,
        style: { ...style, left: `${100 * left}%`, width: `${100 * width}%`, "--level": row.level + 1 },
        onmouseenter: () => this.describe(row),
        onclick: (/** @type {MouseEvent} */ event) => {
          // The first click of a double-click has zoomed, so another box is under the pointer by the second.
          if (event.detail <= 1) void this.zoom(row);
          else if (this.chosen?.function !== undefined) openFunction(this.chosen);
        },
      },
      width > 0.025 &&
        [
          width > 0.06 && badge(row),
          el("span", "name", row.level === 0 && row.group ? `${row.group}: ${name}` : name),
        ].flatMap((part) => part || []),
    );
    this.boxes.set(row, box);
  }

  draw() {
    this.boxes.clear();
    for (let above = this.focus.parent; above; above = above.parent) this.place(above, 0, 1);
    let deepest = 0;
    for (const waiting = [{ row: this.focus, left: 0 }]; waiting.length;) {
      const { row, left } = /** @type {{row: Row, left: number}} */ (waiting.pop());
      this.place(row, left, row.total / this.focus.total);
      deepest = Math.max(deepest, row.level);
      let next = left;
      for (const child of row.below.sort((/** @type {Row} */ a, /** @type {Row} */ b) =>
        (a.group + nameOf(a)).localeCompare(b.group + nameOf(b)),
      )) {
        if (child.total / this.focus.total >= NARROWEST) waiting.push({ row: child, left: next });
        next += child.total / this.focus.total;
      }
    }
    this.element.style.setProperty("--levels", String(deepest + 2));
    fill(this.element, [...this.boxes.values()]);
    this.describe(this.chosen);
  }

  /** @param {Row} row */
  async zoom(row) {
    this.focus = this.chosen = row;
    this.draw();
    this.remember({ focus: row.node, node: row.node });
    await this.complete(row);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const row = this.chosen ?? this.focus;
    const shown = (/** @type {Row[]} */ rows = []) => rows.filter((one) => this.boxes.has(one));
    const siblings = shown(row.parent?.below);
    /** @type {Record<string, Row | undefined>} */
    const moves = {
      ArrowUp: row.parent,
      ArrowDown: shown(row.below).toSorted((a, b) => b.total - a.total)[0],
      ArrowLeft: siblings[siblings.indexOf(row) - 1],
      ArrowRight: siblings[siblings.indexOf(row) + 1],
    };
    if (event.key === " " || event.key === "Escape") void this.zoom(event.key === " " ? row : this.top);
    else if (event.key === "Enter" && !row.title) openFunction(row);
    else if (event.key in moves && !event.altKey) {
      this.chosen = moves[event.key] ?? row;
      this.draw();
      this.boxes.get(this.chosen)?.scrollIntoView({ block: "nearest" });
      this.remember({ node: this.chosen.node });
    } else return;
    event.preventDefault();
  }
}

/**
 * @param {Row} top
 * @param {(row: Row) => boolean} matches
 * @returns {Row[]} The outermost nodes that match.
 */
function find(top, matches) {
  const found = [];
  for (const waiting = [...top.below]; waiting.length;) {
    const row = waiting.pop();
    if (matches(row)) found.push(row);
    else waiting.push(...row.below);
  }
  return found;
}

/**
 * @param {Flame} flame
 * @param {boolean} isFolded Whether narrow nodes were left out.
 */
function searchBox(flame, isFolded) {
  const outcome = new Slot({ class: "muted", role: "status" });
  const count = () => {
    const text = state.get("search");
    return outcome.show(text, async () => {
      if (!text) return null;
      const sum = exported
        ? find(flame.top, (row) => row.function.includes(text)).reduce((total, row) => total + row.total, 0)
        : (await ask("matches", { ...state.selectionWithMetric(), through: `*${state.escapePattern(text)}*` })).rows[0]
            .value;
      return `${exported && isFolded ? "At least " : ""}${flame.amount(sum)} matches, ${format.percent(sum, flame.top.total)}`;
    });
  };
  const input = el("input", {
    type: "search",
    placeholder: "Search functions",
    "aria-label": "Search functions",
    value: state.get("search"),
    oninput: () => {
      state.set({ search: input.value }, { replace: true });
      flame.draw();
      void count();
    },
  });
  void count();
  return [input, outcome.element];
}

/** @param {About} about */
export async function flamePane(about) {
  const asked = { ...state.selectionWithMetric(), "group-by": state.get("group"), limit: MOST_NODES };
  const report = await ask("top-down", asked);
  if (!report.rows.length) return notice("Nothing matches", "No sample is left after these filters.");
  const top = link(report.rows, { title: "All", total: report.whole, level: -1 });
  const flame = new Flame(top, format.amountOf(report), async (row) => {
    if (report.left_out && row.node && !exported)
      await ask("top-down", { ...asked, node: row.node }).then(
        ({ rows }) => link(rows, row),
        () => {},
      );
  });
  flame.chosen = find(top, (row) => row.node === state.get("node"))[0];
  flame.focus = find(top, (row) => row.node === state.get("focus"))[0] ?? top;
  flame.draw();
  return [
    el(
      "div",
      "toolbar",
      groupMenu(about),
      searchBox(flame, report.left_out > 0),
      button("Reset zoom", () => flame.zoom(top)),
      legend(),
    ),
    el(
      "div",
      "scroll",
      flame.element,
      report.left_out > 0 &&
        el(
          "p",
          "left-out",
          `${format.counted(report.left_out, "narrow node")} left out${exported ? "" : "; zooming in shows them"}.`,
        ),
    ),
    flame.status,
  ];
}
