// The tabs that are one table each: Threads, Waits, GIL, Memory and Vectors. generalPane draws any other view
// (a kind of `plait report`). `columnsOf` makes a view's columns by name: `plain` shows a value, and `share`
// adds a percentage and a bar. `exported` is set if the page is an exported HTML file, with no server behind
// it.

/** @import {About, Parameters, Report, Row, View} from "./types.js" */
/** @import {Child} from "./dom.js" */
import { ask, exported } from "./api.js";
import { columnFor, columnsOf } from "./declared.js";
import { el, notice } from "./dom.js";
import * as format from "./format.js";
import { openFunction, openSource } from "./frames.js";
import * as grid from "./grid.js";
import * as state from "./state.js";
import { groupMenu } from "./tree.js";

export const STATE_NAMES = { cpu: "CPU", gil: "GIL wait", lock: "Lock wait", io: "I/O wait", sleep: "Sleep" };

export const stateLegend = () =>
  el(
    "div",
    "legend",
    Object.entries(STATE_NAMES).map(([kind, name]) => el("span", {}, el("i", `swatch ${kind}`), name)),
  );

/**
 * @param {string} view
 * @param {Parameters} [more]
 */
export const askTable = (view, more = {}) =>
  ask(view, { ...state.selection(), sort: state.get("sort"), limit: state.get("limit"), ...more });

/**
 * @param {Report} report
 * @param {grid.Column[]} columns
 * @param {grid.Behaviour} behaviour
 * @param {Child[]} toolbar
 * @param {string} ifEmpty
 */
function pane(report, columns, behaviour, toolbar, ifEmpty) {
  const table = report.rows.length
    ? el(
        "div",
        "scroll",
        new grid.Grid(columns, report.rows, { sorts: true, ...behaviour }).element,
        grid.leftOut(report),
      )
    : notice("Nothing to show", ifEmpty);
  return [el("div", "toolbar", toolbar), table];
}

/**
 * Shows any view from the columns that it declares.
 * @param {View} view
 */
export async function generalPane(view) {
  const options = { "group-by": state.get("group"), range: state.get("range"), function: state.get("function") };
  const report = await askTable(view.name, { ...options, columns: 1 });
  const first = report.rows[0] ?? {};
  const hasFrames = "origin" in first;
  const columns = [
    ...(first.group ? [grid.text("Group", (row) => row.group)] : []),
    ...(hasFrames ? [grid.frame(), grid.place] : []),
    ...(report.columns ?? []).map((declared) => columnFor(declared, report)),
  ];
  return pane(
    report,
    columns,
    { name: view.tab || view.name, onOpen: hasFrames ? openFunction : undefined },
    [el("span", "muted", `${format.capitalized(view.summary)}.`)],
    "No row matches.",
  );
}

/** @param {Row} row */
function lifeBar(row) {
  const parts = { cpu: row.cpu_s, gil: row.gil_wait_s, lock: row.lock_wait_s, io: row.io_wait_s, sleep: row.sleep_s };
  return el(
    "span",
    "life",
    Object.entries(parts).map(([kind, seconds]) =>
      el("i", { class: `swatch ${kind}`, style: { width: format.percent(seconds, row.life_s) } }),
    ),
  );
}

export async function threadsPane() {
  const report = await askTable("threads");
  const { plain } = columnsOf("threads", report);
  const columns = [
    grid.text("Thread", (row) => row.thread, "wide"),
    grid.number("Process", "pid", String),
    grid.number("Id", "tid", String),
    { title: "Its life", kind: "share", show: lifeBar },
    plain("life_s"),
    plain("cpu_s"),
    plain("gil_wait_s", STATE_NAMES.gil),
    ...["lock_wait_s", "io_wait_s", "sleep_s", "runnable_s", "other_s", "gil_held_s"].map((name) => plain(name)),
  ];
  const onOpen = (/** @type {Row} */ row) =>
    exported ||
    state.set({
      ...state.CLEAR_TAB_STATE,
      tab: "top-down",
      metric: "wall",
      filter: state.filtersWith("tid", String(row.tid)),
    });
  return pane(
    report,
    columns,
    { name: "Threads", onOpen },
    [el("span", "muted", exported ? "" : "Double-click a thread for its call tree."), stateLegend()],
    "No thread matches.",
  );
}

/**
 * Names what a wait was for, such as a lock or a file. A long path is cut to its last two parts.
 * @param {Row} row
 */
export const objectOf = ({ objects, object }) =>
  (objects > 1 ? `${format.count(objects)} × ` : "") +
  (object.length > 36 ? object.replace(/\/.+(\/[^/]+\/[^/]+)$/, "…$1") : object);

export async function waitsPane() {
  const report = await askTable("waits", state.get("limit") && !state.get("sort") ? { sort: "costly_s" } : {});
  const { plain } = columnsOf("waits", report);
  /** @type {grid.Column[]} */
  const columns = [
    {
      ...plain("object"),
      kind: "wide",
      show: (row) =>
        el(
          "span",
          { class: "frame", title: row.object },
          el("i", `swatch ${row.wait_kind}`),
          el("span", "name", objectOf(row)),
          (row.idle || row.stuck > 0) && el("span", "tag", row.stuck ? "still waiting" : "idle"),
        ),
    },
    { ...grid.frame("In"), kind: "text" },
    grid.place,
    grid.text(plain("released_by").title, (row) =>
      [row.released_by, row.from_other_process ? `pid ${row.released_by_pid}` : row.releasing_thread]
        .filter(Boolean)
        .join(" on "),
    ),
    {
      ...plain("count"),
      show: (row) => (row.estimated ? "~" : "") + format.count(row.count),
    },
    plain("max_s"),
    { ...plain("costly_s"), hint: "Inside a range, or while a CPU had nothing to do" },
    plain("wait_s"),
  ];
  return pane(
    report,
    columns,
    { name: "Waits", onOpen: openSource, attributes: (row) => ({ class: row.idle && "muted" }) },
    [el("span", "muted", "The costliest first. Idle waits hold nothing up, and come last."), stateLegend()],
    "No thread waited.",
  );
}

export async function gilPane() {
  const report = await askTable("gil");
  const { plain, share } = columnsOf("gil", report);
  const sumOf = (/** @type {string} */ name) => report.rows.reduce((sum, row) => sum + row[name], 0);
  // Without all rows there is no whole to take a share of.
  const column = (/** @type {string} */ name) => (report.left_out ? plain(name) : share(name, sumOf(name)));
  const columns = [grid.frame(), grid.place, column("held_s"), column("blocked_others_s")];
  return pane(
    report,
    columns,
    { name: "GIL", onOpen: openFunction },
    [el("span", "muted", "Whose code held the GIL, and how long other threads waited for it meanwhile.")],
    "No thread held a GIL.",
  );
}

/** @param {About} about */
export async function memoryPane(about) {
  const report = await askTable("memory", { "group-by": state.get("group") });
  const { totals } = report;
  const { plain, share } = columnsOf("memory", report);
  /** @type {(name: string, title?: string) => grid.Column[]} */
  const estimate = (name, title) => [
    share(`${name}_bytes`, totals[`${name}_bytes`], title),
    ...(totals.memory_exact
      ? []
      : [
          grid.text(
            "",
            (row) =>
              row[`${name}_error_bytes`] > row[`${name}_bytes`] / 200
                ? `±${format.size(row[`${name}_error_bytes`])}`
                : "",
            "error",
          ),
        ]),
  ];
  const columns = [
    ...(report.rows[0]?.group ? [grid.text("Group", (row) => row.group)] : []),
    grid.frame(),
    grid.place,
    ...estimate("peak", "At the peak"),
    ...(totals.peak_is_untouched ? estimate("touched") : []),
    ...estimate("live", "Still live"),
    ...estimate("allocated"),
    plain("allocations"),
  ];
  const how = totals.memory_exact
    ? "Every allocation was recorded."
    : `Blocks under ${format.size(totals.memory_interval_bytes)} were sampled; ± is three standard errors.`;
  const touched = totals.peak_is_untouched
    ? `Much of it was never touched; what was peaked at ${format.size(totals.touched_bytes)}. `
    : "";
  const onOpen = (/** @type {Row} */ row) =>
    state.set({
      tab: "source",
      file: row.file,
      function: row.function,
      line: row.line,
      metric: exported ? null : (state.get("sort").match(/^(live|allocated|touched)/)?.[0] ?? "peak"),
    });
  return pane(
    report,
    columns,
    { name: "Memory", onOpen },
    [
      groupMenu(about),
      el(
        "span",
        "muted",
        `The peak of ${format.size(totals.peak_bytes)} came after ${format.time(totals.peak_s)}. ${touched}${how}`,
      ),
    ],
    "No recorded memory matches.",
  );
}

export async function vectorsPane() {
  const report = await askTable("vectors");
  const { plain, share } = columnsOf("vectors", report);
  /** @type {(title: string, field: string, hint: string) => grid.Column} */
  const part = (title, field, hint) => ({
    ...plain(field, title),
    kind: "number roomy",
    show: (row) => row[field] > 0 && format.percent(row[field], row.self),
    hint,
  });
  const columns = [
    grid.frame(),
    grid.place,
    share("self", report.whole),
    part("Vector", "vector", "On an instruction that works on several values"),
    part("Scalar", "scalar", "On a floating-point instruction that works on one"),
    part("Vector loop", "vector_loop", "Anywhere in a loop that computes with vectors"),
    part("Scalar loop", "scalar_loop", "Anywhere in a floating-point loop that does not"),
  ];
  return pane(
    report,
    columns,
    { name: "Vectors", onOpen: openFunction },
    [el("span", "muted", "Which instructions the samples of each native function fell on.")],
    "No sample is in native code.",
  );
}
