// A table whose rows can be chosen with the mouse or the keyboard, and helpers that define the usual kinds of
// column. `exported` is set if the page is an exported HTML file, with no server behind it.

/** @import {Report, Row} from "./types.js" */
/** @import {Child} from "./dom.js" */
import { exported } from "./api.js";
import { button, el, fill } from "./dom.js";
import * as format from "./format.js";
import { frameLabel, placeOf } from "./frames.js";
import * as state from "./state.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} kind A class, which gives its width and alignment.
 * @property {(row: Row) => Child | Child[]} show
 * @property {string} [field] A number that it shows, and can be sorted by.
 * @property {string} [hint]
 */

/**
 * @typedef {object} Behaviour
 * @property {string} name
 * @property {(row: Row) => void} [onChoose]
 * @property {(row: Row) => void} [onOpen] For a double-click, or Enter.
 * @property {(row: Row, key: string) => void} [onSideways] For the left and right arrows.
 * @property {(row: Row) => Record<string, any>} [attributes]
 * @property {boolean} [sorts] Whether a heading sorts. The server does that, since it may have more rows than are shown.
 */

/**
 * @param {string} title
 * @param {string} field
 * @param {(value: number) => string} text
 * @returns {Column}
 */
export const number = (title, field, text) => ({
  title,
  field,
  kind: text === format.count ? "count" : "number",
  show: (row) => (row[field] ? text(row[field]) : ""),
});

/**
 * A column with a value, its percentage of `whole`, and a bar. The waits of idle threads are not counted.
 * @param {string} title
 * @param {string} field
 * @param {(value: number) => string} text
 * @param {number} whole
 * @returns {Column}
 */
export const share = (title, field, text, whole) => ({
  title,
  field,
  kind: "share",
  show: (row) => {
    const part = row[field] - (row[`idle_${field}`] ?? 0);
    return (
      row[field] > 0 &&
      el(
        "span",
        { class: "meter", style: { "--share": format.percent(Math.min(part, whole), whole) } },
        el("span", "amount", text(row[field])),
        el("span", "percent", part > 0 ? format.percent(part, whole) : "idle"),
      )
    );
  },
});

/**
 * @param {string} title
 * @param {(row: Row) => string} of
 * @param {string} [kind]
 * @returns {Column}
 */
export const text = (title, of, kind = "text") => ({
  title,
  kind,
  show: (row) => el("span", { title: of(row) }, of(row)),
});

/** @type {(title?: string) => Column} */
export const frame = (title = "Function") => ({ title, kind: "wide", show: frameLabel });
export const place = text("Where", placeOf, "place");

export class Grid {
  /**
   * @param {Column[]} columns
   * @param {Row[]} rows
   * @param {Behaviour} behaviour
   */
  constructor(columns, rows, behaviour) {
    this.columns = columns;
    this.behaviour = behaviour;
    this.rows = rows;
    /** @type {Row | undefined} */
    this.chosen = undefined;
    this.body = el("tbody");
    const isLive = Boolean(behaviour.onChoose ?? behaviour.onOpen);
    this.element = el(
      "table",
      {
        class: isLive ? "grid live" : "grid",
        role: isLive && "grid",
        "aria-label": behaviour.name,
        tabindex: isLive && 0,
        onkeydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
      },
      el(
        "thead",
        {},
        el(
          "tr",
          {},
          columns.map((column) => this.heading(column)),
        ),
      ),
      this.body,
    );
    this.show(rows);
  }

  /** @param {Column} column */
  heading({ title, kind, field, hint }) {
    const sorts = field && this.behaviour.sorts && !exported;
    return el(
      "th",
      { class: kind, title: hint, "aria-sort": sorts && state.get("sort") === field && "descending" },
      sorts ? button(title, () => state.set({ sort: state.get("sort") === field ? null : field })) : title,
    );
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.rows = rows;
    fill(
      this.body,
      rows.map((row) =>
        el(
          "tr",
          {
            onclick: () => this.choose(row),
            ondblclick: () => this.behaviour.onOpen?.(row),
            "aria-selected": row === this.chosen && "true",
            ...this.behaviour.attributes?.(row),
          },
          this.columns.map(({ kind, field, show }) =>
            el("td", { class: kind, "data-field": field, "data-value": field && row[field] }, show(row)),
          ),
        ),
      ),
    );
  }

  /**
   * Shows the row as chosen, without calling `onChoose`.
   * @param {Row | undefined} row
   */
  mark(row) {
    this.chosen = row;
    this.body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    const line = row && this.body.children[this.rows.indexOf(row)];
    line?.setAttribute("aria-selected", "true");
    return line;
  }

  /** @param {Row | undefined} row */
  choose(row) {
    if (!row || !this.element.hasAttribute("tabindex")) return;
    this.mark(row)?.scrollIntoView({ block: "nearest" });
    this.behaviour.onChoose?.(row);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, number>} */
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 15, PageUp: -15, End: Infinity, Home: -Infinity };
    if (event.target !== this.element || event.altKey || event.metaKey) return;
    const index = this.chosen ? this.rows.indexOf(this.chosen) : -1;
    if (event.key in steps)
      this.choose(this.rows[Math.max(Math.min(index + steps[event.key], this.rows.length - 1), 0)]);
    else if (this.chosen && event.key === "Enter") this.behaviour.onOpen?.(this.chosen);
    else if (this.chosen && ["ArrowLeft", "ArrowRight"].includes(event.key))
      this.behaviour.onSideways?.(this.chosen, event.key);
    else return;
    event.preventDefault();
  }
}

/**
 * Says how many rows were left out, and offers them.
 * @param {Report} report
 */
export function leftOut(report) {
  const more = Math.max(report.rows.length * 4, 200);
  return (
    report.left_out > 0 &&
    el(
      "p",
      "left-out",
      `${format.counted(report.left_out, "smaller row")} left out. `,
      !exported && button("Show more", () => state.set({ limit: more }, { replace: true }), { class: "link" }),
    )
  );
}
