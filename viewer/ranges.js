// The Ranges tab: a table of the spans of time that the program marks through NVTX or ITT. For the chosen
// range it shows how long its instances (single runs) took, and in which functions the slowest spent more
// time than the other, typical ones. `ask` fetches the rows of a `plait report` view from the server.
// `exported` is set if the page is an exported HTML file, with no server behind it.

/** @import {About, Report, Row} from "./types.js" */
import { ask, exported } from "./api.js";
import { histogram } from "./charts.js";
import { columnsOf } from "./declared.js";
import { el, notice, Slot } from "./dom.js";
import * as format from "./format.js";
import { openFunction } from "./frames.js";
import * as grid from "./grid.js";
import * as state from "./state.js";
import { askTable, STATE_NAMES } from "./tables.js";

/**
 * Filters every pane to an instance's time, range and thread, and shows it in the timeline.
 * @param {Row} instance
 */
function openInstance({ start_s: from, end_s: to, name, tid, payload }) {
  const own = [
    `range=${state.escapePattern(name)}`,
    `tid=${tid}`,
    ...(Number.isSafeInteger(payload) ? [`payload=${payload}`] : []),
  ];
  const margin = (to - from) / 2;
  state.set({
    ...state.CLEAR_TAB_STATE,
    tab: "top-down",
    filter: [...state.filters().filter((filter) => !/^(range|tid|payload)=/.test(filter)), ...own],
    time: state.spanText(from, to),
    zoom: state.spanText(Math.max(from - margin, 0), to + margin),
  });
}

/** @param {Report} outliers */
function causes(outliers) {
  const { rows } = outliers;
  const excess = (/** @type {Row} */ row) => row.slow_s - row.typical_s;
  // A row that `encloses` is only a caller of the real cause. An `own` row is work of the instance's own
  // thread or asyncio task.
  const shown = rows
    .filter((row, index) => !index || (!row.encloses && excess(row) >= excess(rows[0]) / 50))
    .slice(0, 12)
    .map((row) => ({ ...row, more_s: excess(row) }));
  /** @type {Record<string, string>} */
  const names = { ...STATE_NAMES, await: "Await", loop: "Loop wait" };
  const columns = [
    grid.frame("The likeliest cause first"),
    grid.place,
    grid.text("State", (row) => (names[row.state] ?? "Other") + (row.own ? "" : ` on ${row.thread}`), "place"),
    columnsOf("outliers", outliers).plain("typical_s"),
    grid.number("More", "more_s", format.time),
  ];
  return new grid.Grid(columns, shown, { name: "Causes", onOpen: openFunction }).element;
}

/** @param {Row} range */
async function detail(range) {
  const asked = { ...state.selection(), range: state.escapePattern(`${range.name}@${range.domain}`) };
  const { rows } = await ask("durations", asked);
  if (!rows.length) return notice("No instance has finished");
  const outliers = await ask("outliers", { ...asked, slowest: range.count < 100 ? 1 : null, limit: 100 });
  const instances = outliers.instances ?? [];
  const bars = rows.map((row) => ({
    value: row.count,
    title: `${format.counted(row.count, "instance")} from ${format.time(row.from_s)} to ${format.time(row.to_s)}`,
  }));
  const columns = [
    instances.some((row) => row.payload !== null)
      ? grid.text("Payload", (row) => (row.payload === null ? "" : JSON.stringify(row.payload)), "wide")
      : grid.text("Thread", (row) => row.thread, "wide"),
    grid.number("Began", "start_s", (seconds) => format.moment(seconds, 0.001)),
    grid.number("Took", "duration_s", format.time),
  ];
  /** @type {(title: string, ...content: (HTMLElement | false)[]) => HTMLElement} */
  const card = (title, ...content) =>
    el("section", { class: "card", "aria-label": title }, el("header", {}, el("h2", {}, title)), content);
  return el(
    "div",
    "range-detail",
    card(
      `How long ${range.name} took`,
      histogram("Durations", bars, [format.time(rows[0].from_s), "log scale", format.time(rows.at(-1)?.to_s)]),
    ),
    card(
      "The slowest",
      instances.length > 0 &&
        new grid.Grid(columns, instances.slice(0, 6), { name: "Slowest instances", onOpen: openInstance }).element,
      el("p", "muted", instances.length ? "Double-click one to filter to it." : "None stands out."),
    ),
    outliers.rows.length > 0 && card("What they did more of, per instance", causes(outliers)),
  );
}

/** @param {About} about */
export async function rangesPane(about) {
  const report = await askTable("ranges");
  if (!report.rows.length) return notice("No range matches", "Marks are in the timeline.");
  const whole = report.rows.reduce((most, row) => Math.max(most, row.total_s), 0);
  const { plain, share } = columnsOf("ranges", report);
  const columns = [
    grid.text("Range", (row) => (row.name || "(unnamed)") + (row.domain === "NVTX" ? "" : ` @${row.domain}`), "wide"),
    ...(report.rows.some((row) => row.unfinished) ? [grid.number("Unfinished", "unfinished", format.count)] : []),
    share("total_s", whole),
    plain("count"),
    plain("median_s"),
    plain("p99_s", "p99"),
    plain("max_s", "Longest"),
    plain("self_s"),
    plain("cpu_s"),
    ...(about.has_waits ? [plain("wait_s")] : []),
    ...(about.has_memory ? [plain("allocated_bytes"), plain("peak_bytes")] : []),
  ];
  const below = new Slot("scroll detail");
  const show = (/** @type {Row} */ range) =>
    exported || void below.show([range.name, range.domain], () => detail(range));
  const table = new grid.Grid(columns, report.rows, {
    name: "Ranges",
    sorts: true,
    onChoose: (row) => {
      show(row);
      state.set({ range: `${row.name}@${row.domain}` }, { replace: true });
    },
  });
  const chosen =
    report.rows.find((row) => [row.name, `${row.name}@${row.domain}`].includes(state.get("range"))) ?? report.rows[0];
  table.mark(chosen);
  show(chosen);
  return [
    el("div", exported ? "scroll ranges" : "scroll ranges above", table.element, grid.leftOut(report)),
    !exported && below.element,
  ];
}
