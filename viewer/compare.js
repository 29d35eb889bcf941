// The Compare tab: what changed since another result, as tables and as a differential flame graph. The other
// result is the base. An aspect is the kind of thing that is compared; ranges are spans of time that the
// program marks through NVTX or ITT.

/** @import {Report, Row, Site} from "./types.js" */
import { ask } from "./api.js";
import { button, el, menu, messageOf, notice } from "./dom.js";
import { Flame, MOST_NODES } from "./flame.js";
import * as format from "./format.js";
import { frameLabel, openFunction, placeOf } from "./frames.js";
import * as grid from "./grid.js";
import * as state from "./state.js";
import { link } from "./tree.js";

/** @type {Record<string, string>} */
const ASPECTS = { function: "Functions", range: "Ranges", wait: "Waits", memory: "Memory" };

/** @type {(change: number, amount: (value: number) => string) => string} */
const signed = (change, amount) => `${change < 0 ? "−" : "+"}${amount(Math.abs(change))}`;

/** @param {Row} row */
function growthOf({ base, change, new: fresh }) {
  if (!base || !fresh) return base ? "gone" : "new";
  return signed(change, (size) => format.percent(size, base));
}

/**
 * The waits of suspended tasks are sampled, and have no counts.
 * @param {Row} row
 */
function countsOf({ base_count: base, new_count: fresh }) {
  return base === null ? "all tasks" : `${format.count(base)} → ${format.count(fresh)}`;
}

/** @param {Row} row */
const directionOf = (row) => {
  if (!row.significant) return "same";
  return (row.change || row.self_change) > 0 ? "grew" : "shrank";
};

/** @type {(row: Row, amount: (value: number) => string) => string} */
const sentenceOf = (row, amount) => {
  const change = `${signed(row.change, amount)} ±${amount(row.uncertainty)}`;
  const growth = row.base || row.new ? ` (${growthOf(row)})` : "";
  const doubt = row.significant ? "" : ", which may be noise";
  return `${amount(row.base)} → ${amount(row.new)}, ${change}${growth}${doubt}`;
};

/** A box is as wide as its two runs together, so that what is gone shows as well as what is new. */
class DifferentialFlame extends Flame {
  /** @param {Row} row */
  figuresOf(row) {
    return sentenceOf(row, this.amount);
  }

  /**
   * @param {Row} row
   * @returns {[string, Record<string, string>]}
   */
  lookOf(row) {
    const part = Math.abs(row.change) / Math.max(row.base, row.new);
    return [directionOf(row), { "--strength": `${Math.round(25 + 45 * Math.sqrt(part))}%` }];
  }

  // This tab has no stack pane, so the chosen node need not be in the URL.
  remember() {}
}

/** @param {Report} tree */
function flameOf(tree) {
  const sized = (/** @type {Row} */ row) => ({ ...row, group: "", total: row.base + row.new });
  const top = link(tree.rows.map(sized), { ...sized(tree.totals), title: "All", level: -1 });
  const flame = new DifferentialFlame(top, format.amountOf(tree), async () => {});
  flame.draw();
  return flame;
}

/**
 * @param {string} aspect
 * @param {Row[]} rows
 */
function changesGrid(aspect, rows) {
  /** @type {(title: string, field: string, show?: (row: Row) => string) => grid.Column} */
  const amount = (title, field, show = (row) => format.amountOf({ unit: row.unit })(row[field])) => ({
    title,
    field,
    kind: "number",
    show,
  });
  const change = (/** @type {Row} */ row, field = "change") => signed(row[field], format.amountOf({ unit: row.unit }));
  /** @type {Record<string, grid.Column>} */
  const details = {
    function: amount("In itself", "self_change", (row) =>
      Math.abs(row.self_change) > row.self_uncertainty ? change(row, "self_change") : "",
    ),
    memory: grid.text("Bytes", (row) => row.metric, "number"),
  };
  /** @type {grid.Column[]} */
  const columns = [
    aspect === "range"
      ? grid.text("Range", (row) => row.name, "wide")
      : { title: "Function", kind: "wide", show: frameLabel },
    ...(aspect === "wait" ? [grid.text("For", (row) => row.object)] : []),
    grid.text(aspect === "range" ? "Domain" : "Where", (row) => row.domain || placeOf(row), "place"),
    details[aspect] ?? grid.text("Count", countsOf, "number"),
    amount("Base", "base"),
    amount("New", "new"),
    { ...amount("Change", "change"), show: (row) => el("span", `change ${directionOf(row)}`, change(row)) },
    { ...amount("±", "uncertainty"), hint: "Three standard errors" },
    grid.text("Growth", growthOf, "number"),
  ];
  const name = `Changed ${ASPECTS[aspect].toLowerCase()}`;
  return new grid.Grid(columns, rows, { name, onOpen: aspect === "range" ? undefined : openFunction }).element;
}

const legend = () =>
  el(
    "div",
    "legend",
    Object.entries({ grew: "Grew", shrank: "Shrank", same: "Within the noise" }).map(([kind, text]) =>
      el("span", {}, el("i", `swatch ${kind}`), text),
    ),
  );

/** @param {Site} site */
export async function comparePane(site) {
  const names = site.results.map(({ name }) => name);
  const ownIndex = names.indexOf(state.get("result"));
  const others = names.filter((name) => name !== state.get("result"));
  // The newest result comes first, so the default is the one that was recorded just before this one.
  const base = state.get("base") || (others[ownIndex] ?? others[0]);
  const choice = [
    menu(
      "Base",
      others.map((name) => [name, name]),
      base,
      (name) => state.set({ base: name }),
    ),
    button("Swap", () => state.set({ result: base, base: state.get("result") })),
  ];
  const asked = { ...state.selectionWithMetric(), base };
  /** @type {Report[]} */
  let answers;
  try {
    answers = await Promise.all([
      ask("diff", { ...asked, limit: state.get("limit") || 8 }),
      ask("diff", { ...asked, tree: 1, limit: MOST_NODES }),
    ]);
  } catch (error) {
    return [el("div", "toolbar", choice), notice("These cannot be compared", messageOf(error))];
  }
  const [changes, tree] = answers;
  const flame = flameOf(tree);
  const tables = Object.entries(ASPECTS).flatMap(([aspect, title]) => {
    const rows = changes.rows.filter((row) => row.by === aspect);
    return rows.length ? [el("h2", {}, title), changesGrid(aspect, rows)] : [];
  });
  return [
    el(
      "div",
      "toolbar",
      choice,
      el("strong", { "aria-label": "The whole" }, sentenceOf(changes.totals, format.amountOf(changes))),
      button("Reset zoom", () => flame.zoom(flame.top)),
      legend(),
    ),
    el(
      "div",
      "scroll comparison",
      changes.warnings.map(({ message }) => el("p", "warning", message)),
      tree.rows.length > 0 && el("div", "window", flame.element),
      tree.left_out > 0 && el("p", "left-out", `${format.counted(tree.left_out, "narrow node")} left out.`),
      tables.length ? tables : el("h2", {}, "Nothing changed by more than the noise."),
      grid.leftOut(changes),
    ),
    flame.status,
  ];
}
