// The Summary tab: the main figures, the findings, the top rows of several tables, and facts about the run.
// Findings are the problems that `plait report summary` diagnoses, and ranges are spans of time that the
// program marks through NVTX or ITT. `ask` fetches the rows of a `plait report` view from the server.
// `state.selection()` gives the user's filters, and `about` describes the open result.

/** @import {About, Report, Row} from "./types.js" */
/** @import {Child} from "./dom.js" */
import { ask, exported } from "./api.js";
import { histogram, memoryChart } from "./charts.js";
import { columnsOf } from "./declared.js";
import { el, fill, messageOf, Slot } from "./dom.js";
import { linkToEvidence } from "./evidence.js";
import * as format from "./format.js";
import { openFunction, openSource } from "./frames.js";
import * as grid from "./grid.js";
import * as state from "./state.js";
import { objectOf } from "./tables.js";

const ROWS = 6;

/**
 * @param {string} title
 * @param {string | null} tab The tab that "See all" leads to.
 * @param {() => Promise<Child | Child[]>} make
 */
function card(title, tab, make) {
  const slot = new Slot("content");
  void slot.show(title, make);
  const more =
    tab &&
    el("a", { href: state.linkTo({ ...state.CLEAR_TAB_STATE, tab }), "aria-label": `All of: ${title}` }, "See all");
  return el(
    "section",
    { class: "card", "aria-label": title },
    el("header", {}, el("h2", {}, title), more),
    slot.element,
  );
}

/**
 * @param {string} name
 * @param {grid.Column[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => void} onChoose
 */
const table = (name, columns, rows, onChoose) =>
  rows.length
    ? new grid.Grid(columns, rows.slice(0, ROWS), { name, onOpen: onChoose }).element
    : el("p", "muted", "None.");

/**
 * If much of the heap's peak is pages that were never used, the peak of the touched memory is shown instead.
 * @param {Report["totals"]} totals
 */
function peakTile(totals) {
  const name = totals.peak_is_untouched ? "touched" : "peak";
  const bytes = totals[`${name}_bytes`];
  const error = totals[`${name}_error_bytes`];
  return [
    totals.peak_is_untouched ? "Touched heap at its peak" : "Heap at its peak",
    format.size(bytes),
    `${error > bytes / 200 ? `±${format.size(error)}, ` : ""}after ${format.time(totals[`${name}_s`])}`,
  ];
}

/** @param {Report} summary */
function tiles({ totals, rows }) {
  // Effective time is CPU time without spinning and overhead.
  const busy = totals.effective_s / Math.max(totals.elapsed_s - totals.paused_s, 1e-9);
  const lost = Object.entries(totals.lost).filter(([, count]) => count);
  const all = [
    [
      "Elapsed",
      format.time(totals.elapsed_s),
      `${format.counted(totals.processes, "process")}, ${format.counted(totals.threads, "thread")}`,
    ],
    ["CPU time", format.time(totals.cpu_s), rows.find((row) => row.section === "overview")?.detail],
    ["Effective CPU use", `${busy.toFixed(2)} of ${totals.cpus}`, `${format.percent(busy, totals.cpus)} of the CPUs`],
    totals.wait_s === null ? null : ["Waits", format.time(totals.wait_s), "over all threads"],
    "peak_bytes" in totals ? peakTile(totals) : null,
    [
      "Samples",
      format.count(totals.samples),
      lost.length ? `Lost: ${lost.map(([kind, count]) => `${format.count(count)} ${kind}`).join(", ")}` : "None lost",
    ],
  ];
  return el(
    "div",
    "tiles",
    all.map(
      (tile) =>
        tile &&
        el(
          "div",
          { class: "tile", "data-tile": tile[0] },
          el("span", "muted", tile[0]),
          el("strong", {}, tile[1]),
          el("span", "muted", tile[2]),
        ),
    ),
  );
}

/** @param {Report} summary */
function findings({ rows, warnings, totals }) {
  const ending =
    totals.signal || totals.exit_code
      ? rows.filter((row) => row.title.startsWith("The program ") && row.section === "notes")
      : [];
  const isSlowInstance = (/** @type {Row} */ row) => row.next_command.startsWith("plait report outliers");
  return [
    ...[...ending.map((row) => `${row.title}.`), ...warnings.map(({ message }) => message)].map((text) =>
      el("div", "finding warning", el("p", {}, text)),
    ),
    ...rows
      .filter((row) => row.section === "diagnoses" || isSlowInstance(row))
      .map((row) =>
        el(
          "div",
          { class: "finding", "data-code": row.code },
          el("div", {}, el("strong", {}, row.title), el("p", {}, row.detail)),
          el("a", { class: "action", href: linkToEvidence(row.next_command) }, "Show evidence"),
        ),
      ),
  ];
}

/**
 * @param {About} about
 * @param {Report} summary
 */
function details(about, { totals, rows }) {
  let ending = `Status ${totals.exit_code}`;
  if (totals.signal) ending = `Signal ${totals.signal}${totals.oom_killed ? ", for lack of memory" : ""}`;
  else if (totals.exit_code === null) ending = "Still running";
  const facts = [
    ["Command", about.command],
    ["Folder", about.folder],
    ["Host", about.host],
    ["Python", about.python],
    ["Started", new Date(totals.start_unix_s * 1000).toLocaleString()],
    ["Ended", ending],
    ["Interval", format.time(totals.interval_s)],
  ];
  const notes = rows.filter((row) => row.section === "notes" && !row.next_command.startsWith("plait report outliers"));
  return [
    el(
      "dl",
      {},
      facts.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : [])),
    ),
    ...notes.map((row) => el("p", "muted", `${row.title}. ${row.detail}`)),
  ];
}

/**
 * @param {About} about
 * @param {Report} summary
 */
async function memory(about, { totals }) {
  const asked = {
    ...state.selection(),
    bin: `${Math.ceil((totals.elapsed_s / 300) * 1e6) || 1}us`,
    limit: 1000,
    "skip-sums": 1,
  };
  const [heap, resident] = await Promise.all([
    about.has_memory ? ask("timeline", { ...asked, metric: "heap" }) : null,
    ask("timeline", { ...asked, metric: "rss", filter: state.processFilters() }),
  ]);
  const curves = [
    { name: "Heap", kind: "heap", rows: heap?.rows ?? [] },
    { name: "Resident", kind: "resident", rows: resident.rows },
  ].filter(({ rows }) => rows.length);
  return curves.length
    ? memoryChart(curves, totals.memory_limit_bytes)
    : el("p", "muted", "The run was too short to measure it.");
}

async function utilization() {
  const { rows } = await ask("utilization", state.selection());
  const every = Math.ceil(rows.length / 16);
  return histogram(
    "Time by the number of busy CPUs",
    rows.map((row) => ({
      value: row.elapsed_s,
      title: `${format.counted(row.busy_cpus, "CPU")} busy for ${format.time(row.elapsed_s)}`,
      label: row.busy_cpus % every ? "" : row.busy_cpus === 0 ? "idle" : String(row.busy_cpus),
      top: every > 1 ? "" : format.time(row.elapsed_s),
    })),
  );
}

const askTopFunctions = () => ask("hotspots", { ...state.selection(), limit: ROWS });

async function functions() {
  const report = await askTopFunctions();
  return table(
    "Top functions",
    [grid.frame(), grid.place, columnsOf("hotspots", report).share("self")],
    report.rows,
    openFunction,
  );
}

async function waits() {
  const report = await ask("waits", { ...state.selection(), limit: ROWS });
  const columns = [
    grid.text("For", objectOf, "wide"),
    grid.text("In", (row) => row.function),
    grid.text("Ended by", (row) => row.released_by ?? ""),
    columnsOf("waits", report).plain("wait_s"),
  ];
  return table(
    "Top waits",
    columns,
    report.rows.filter((row) => !row.idle),
    openSource,
  );
}

async function ranges() {
  const report = await ask("ranges", state.selection());
  const { plain } = columnsOf("ranges", report);
  const columns = [
    grid.text("Range", (row) => row.name, "wide"),
    plain("count"),
    plain("median_s"),
    plain("max_s", "Longest"),
    plain("total_s"),
  ];
  return table("Top ranges", columns, report.rows, (row) =>
    state.set({ tab: "ranges", range: `${row.name}@${row.domain}` }),
  );
}

/**
 * Adds the findings about ranges, which were left out at first because there are very many. Then it makes a small request
 * for tracks, so that the server has built its index by the time that the user wants the timeline.
 * @param {HTMLElement} found
 */
async function catchUp(found) {
  const { result } = state.selection();
  try {
    fill(found, findings(await ask("summary", state.selection())));
    await ask("tracks", { result, bins: 1, threads: 1, filter: "module=*" });
  } catch (error) {
    found.append(el("p", { class: "problem", role: "alert" }, messageOf(error)));
  }
}

/** @param {About} about */
export async function summaryPane(about) {
  // Millions of ranges take a second, so what they show is added when it comes.
  const hasMany = about.range_count > 200_000 && !exported;
  const [summary] = await Promise.all([
    ask("summary", { ...state.selection(), "skip-ranges": hasMany ? 1 : null }),
    askTopFunctions(),
  ]);
  const found = el("div", { class: "findings", "aria-label": "Findings" }, findings(summary));
  if (hasMany) void catchUp(found);
  return el(
    "div",
    "scroll",
    el(
      "div",
      "summary",
      tiles(summary),
      found,
      el(
        "div",
        "cards",
        card("Top functions", "bottom-up", functions),
        about.has_waits && card("Top waits", "waits", waits),
        about.range_count > 0 && card("Top ranges", "ranges", ranges),
        card("Busy CPUs", null, utilization),
        card("Memory", about.has_memory ? "memory" : null, () => memory(about, summary)),
        card("The run", null, async () => details(about, summary)),
      ),
    ),
  );
}
