// The bar of filters at the top of the page, which applies to every tab. `about` is the server's description
// of the open result. A range is a span of time that the program marks through NVTX or ITT, and a rank is a
// process's number in a parallel job. `state` holds the page's settings, in the URL's fragment.

/** @import {About} from "./types.js" */
import { exported } from "./api.js";
import { button, el, menu } from "./dom.js";
import * as format from "./format.js";
import * as state from "./state.js";

/** @type {[string, string][]} */
export const FRAMES_MODES = [
  ["", "Python and native"],
  ["user", "Only user functions"],
  ["user-plus-one", "User functions + 1"],
  ["python", "Only Python"],
  ["native", "Only native"],
  ["all", "All, with the interpreter"],
];

/**
 * @param {About} about
 * @returns {[string, string][]}
 */
function metricsOf(about) {
  const all = [["", "CPU time"]];
  if (about.has_waits) all.push(["wait", "Waits"], ["wall", "CPU and waits"]);
  if (about.has_memory)
    all.push(
      ["peak", "Bytes at the peak"],
      ["touched", "Bytes touched, at their peak"],
      ["live", "Bytes still live"],
      ["allocated", "Bytes allocated"],
    );
  return /** @type {[string, string][]} */ (all);
}

/**
 * @param {string} text
 * @param {() => void} remove
 */
const chip = (text, remove) =>
  el(
    "span",
    { class: "chip", title: text },
    el("span", {}, text),
    button("×", remove, { "aria-label": `Remove ${text}` }),
  );

/**
 * An exported file cannot filter, so its bar only lists the options that it was exported with.
 * @param {About} about
 */
function exportedBar(about) {
  /** @type {[string, string][]} */
  const asked = exported?.asked;
  const chosen = asked.filter(([name, value]) => value && (name !== "frames" || value !== "mixed"));
  /** @type {(name: string, value: string) => string} */
  const describe = (name, value) => {
    if (name === "filter") return value;
    if (name === "time") return `time: ${value.split(":").map(Number).join(" to ")} s`;
    return `${name}: ${value}`;
  };
  return [
    ...chosen.map(([name, value]) => el("span", "chip fixed", describe(name, value))),
    el(
      "span",
      "muted",
      `This file has the largest 4,000 nodes of each tree, 200 rows of each table and up to 40 source files. For the rest, and for filters, open ${about.name} with plait view.`,
    ),
  ];
}

/**
 * @param {About} about
 * @param {boolean} takesMetric
 */
export function filterBar(about, takesMetric) {
  if (exported) return exportedBar(about);
  const inMenus = new Set(); // the filters that a menu shows; any other gets a chip
  /** @type {(label: string, key: string, choices: string[][]) => HTMLElement | false} */
  const filterMenu = (label, key, choices) => {
    const filter = state.filters().find((text) => text.startsWith(`${key}=`));
    inMenus.add(filter);
    return (
      (choices.length > (key === "range" ? 0 : 1) || filter !== undefined) &&
      menu(
        label,
        /** @type {[string, string][]} */ ([["", "All"], ...choices]),
        filter?.slice(key.length + 1) ?? "",
        (value) => state.set({ filter: state.filtersWith(key, value) }),
      )
    );
  };
  const plain = (/** @type {string[]} */ names) => names.map((name) => [state.escapePattern(name), name]);
  const span = state.span("time", about.elapsed_s);
  const step = span ? (span[1] - span[0]) / 100 : 0;
  return [
    filterMenu("Rank", "rank", plain(about.ranks)),
    filterMenu("Host", "host", plain(about.hosts)),
    filterMenu("Process", "pid", [
      ...new Map(about.processes.map(({ pid, name }) => [String(pid), `${name} (${pid})`])),
    ]),
    filterMenu("Thread", "thread", plain(about.threads)),
    filterMenu("Package", "package", plain(about.packages)),
    filterMenu("Module", "module", plain(about.modules)),
    filterMenu("Range", "range", plain(about.ranges)),
    menu("Frames", FRAMES_MODES, state.get("frames"), (frames) => state.set({ frames, node: null, focus: null })),
    takesMetric && menu("Metric", metricsOf(about), state.get("metric"), (metric) => state.set({ metric })),
    Boolean(state.get("time")) &&
      chip(
        span ? `${format.moment(span[0], step)} to ${format.moment(span[1], step)}` : `time ${state.get("time")}`,
        () => state.set({ time: null }),
      ),
    ...state
      .filters()
      .filter((filter) => !inMenus.has(filter))
      .map((filter) => chip(filter, () => state.set({ filter: state.filters().filter((other) => other !== filter) }))),
    Boolean(state.filters().length || state.get("time")) &&
      button("Clear", () => state.set({ filter: null, time: null }), { class: "link" }),
  ];
}
