// The Ranks tab: the ranks of a parallel job side by side, and how evenly they share the work of each range
// (a span of time that the program marks through NVTX or ITT). A rank's own time leaves out communication,
// spinning and idling.

/** @import {Row} from "./types.js" */
import { columnsOf } from "./declared.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import * as grid from "./grid.js";
import * as state from "./state.js";
import { askTable } from "./tables.js";

/**
 * @param {number | null} rank
 * @param {string} host
 * @param {string} [range]
 */
function showCalls(rank, host, range) {
  const filter =
    rank === null ? state.filtersWith("host", state.escapePattern(host)) : state.filtersWith("rank", `${rank}`);
  state.set({ tab: "top-down", filter: range ? [...filter, `range=${state.escapePattern(range)}`] : filter });
}

export async function ranksPane() {
  const report = await askTable("ranks");
  const longest = report.rows.reduce((most, row) => Math.max(most, row.own_s + row.communication_s), 0);
  const { plain, share } = columnsOf("ranks", report);
  const ranks = [
    plain("rank"),
    { ...plain("host"), kind: "wide" },
    share("own_s", longest, "Own time"),
    share("communication_s", longest),
    ...["busy_wait_s", "elapsed_s", "cpu_s", "wait_s", "peak_bytes"].map((name) => plain(name)),
  ];
  // Typical is the median own time of all ranks but the slowest. Excess is how much longer the slowest took.
  const times = { excess_s: "Excess", min_s: "Least", typical_s: "Typical", max_s: "Most" };
  const ranges = [
    grid.text("Range", (row) => row.name, "wide"),
    grid.text("Domain", (row) => row.domain),
    grid.text("Slowest", (row) => (row.slowest_rank === null ? row.slowest_host : `rank ${row.slowest_rank}`)),
    ...Object.entries(times).map(([field, title]) => grid.number(title, field, format.time)),
  ];
  const openRank = (/** @type {Row} */ row) => showCalls(row.rank, row.host);
  const openRange = (/** @type {Row} */ row) => showCalls(row.slowest_rank, row.slowest_host, row.name);
  const note = "Own time leaves out communication, spinning and idling. Double-click a row for its calls.";
  return [
    el("div", "toolbar", el("span", "muted", note)),
    el(
      "div",
      "scroll comparison",
      new grid.Grid(ranks, report.rows, { name: "Ranks", sorts: true, onOpen: openRank }).element,
      grid.leftOut(report),
      Boolean(report.ranges?.length) && [
        el("h2", {}, "Own time in each range"),
        new grid.Grid(ranges, report.ranges ?? [], { name: "Imbalance", onOpen: openRange }).element,
      ],
    ),
  ];
}
