// The viewer's entry point. It builds the page, and redraws it whenever the URL changes, since that holds all
// the state. A result is a recorded `.plait` file, and a view is one kind of report on it. `site` lists the
// server's results and views, `about` describes the open result, and a Slot is an element whose content is
// fetched. `exported` is set if the page is an exported HTML file, with no server behind it.

/** @import {About, Site} from "./types.js" */
/** @import {Child} from "./dom.js" */
import { askFor, call, clearCache, exported, exportedViews } from "./api.js";
import { callersPane } from "./callers.js";
import { comparePane } from "./compare.js";
import { configurePane } from "./configure.js";
import { learnViews } from "./declared.js";
import { button, el, fill, menu, messageOf, notice, Slot } from "./dom.js";
import { filterBar } from "./filter_bar.js";
import { flamePane } from "./flame.js";
import { rangesPane } from "./ranges.js";
import { sourcePane } from "./source.js";
import { ranksPane } from "./ranks.js";
import { stackPane, stackParameters } from "./stack_pane.js";
import * as state from "./state.js";
import { summaryPane } from "./summary.js";
import { generalPane, gilPane, memoryPane, threadsPane, vectorsPane, waitsPane } from "./tables.js";
import { Timeline } from "./timeline.js";
import { treePane } from "./tree.js";

/**
 * @typedef {object} Tab
 * @property {string} title
 * @property {(about: About) => Promise<Child | Child[]>} make
 * @property {string[]} [uses] The parameters of the URL that it depends on, besides the filters.
 * @property {boolean} [isAlone] Hides the pane with the call stacks, which any other tab with a metric has.
 * @property {(about: About) => boolean} [applies] Whether this result has anything for it to show.
 */

const TREE = ["metric", "group", "limit"];
const TABLE = ["sort", "limit", "group"];

/** @type {Record<string, Tab>} */
const TABS = {
  summary: { title: "Summary", make: summaryPane },
  "bottom-up": { title: "Bottom-up", make: (about) => treePane(about, "bottom-up"), uses: TREE },
  "top-down": { title: "Top-down", make: (about) => treePane(about, "top-down"), uses: TREE },
  callers: { title: "Caller/callee", make: callersPane, uses: ["metric", "sort", "limit"], applies: () => !exported },
  flame: { title: "Flame graph", make: flamePane, uses: TREE },
  source: { title: "Source", make: sourcePane, uses: ["metric", "file", "line", "function", "limit"] },
  timeline: { title: "Timeline", make: async () => null },
  threads: { title: "Threads", make: threadsPane, uses: TABLE, applies: (about) => about.has_waits },
  waits: { title: "Waits", make: waitsPane, uses: TABLE, applies: (about) => about.has_waits },
  gil: { title: "GIL", make: gilPane, uses: TABLE, applies: (about) => about.has_waits },
  memory: { title: "Memory", make: memoryPane, uses: TABLE, applies: (about) => about.has_memory },
  ranges: { title: "Ranges", make: rangesPane, uses: TABLE, applies: (about) => about.range_count > 0 },
  ranks: {
    title: "Ranks",
    make: ranksPane,
    uses: TABLE,
    applies: (about) => about.ranks.length > 1 || about.hosts.length > 1,
  },
  vectors: { title: "Vectors", make: vectorsPane, uses: TABLE },
  compare: {
    title: "Compare",
    make: () => comparePane(site),
    uses: ["metric", "base", "limit"],
    isAlone: true,
    applies: () => site.results.length > 1,
  },
};

const header = el("header", "top");
const tabs = el("nav", { "aria-label": "Panes" });
const filters = el("div", { class: "filters", role: "search", "aria-label": "Filters" });
const pane = new Slot({ class: "pane", role: "main" });
const stacks = new Slot({ class: "stacks", role: "complementary" });
const dock = el("div", "dock"); // holds the timeline, below every tab

/** @type {Site} */
let site = { can_record: false, read_only_because: "", folder: "", results: [], views: exportedViews };
/** @type {{about: About, timeline: Timeline} | undefined} */
let opened;
let refreshes = 0; // How often the user has reloaded a result that is still growing.
let latestDraw = 0; // A draw that a later one has overtaken gives up.

/** Views that TABS lacks are drawn as plain tables. One with no `tab` title is reached only by links. */
function addGeneralTabs() {
  for (const view of site.views) {
    // An exported file holds the rows of such a view only if it has a tab.
    if (exported && !view.tab) continue;
    TABS[view.name] ??= {
      title: view.tab,
      make: () => generalPane(view),
      uses: [...TABLE, "range", "function"],
      applies: () => view.tab !== "",
    };
  }
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const usualTheme = () => (prefersDark.matches ? "dark" : "light");

function toggleTheme() {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  state.set({ theme: other === usualTheme() ? null : other }, { replace: true });
}

function refresh() {
  clearCache();
  refreshes++;
  void draw();
}

/** @param {About} [about] */
function drawHeader(about) {
  const names = site.results.map(({ name }) => /** @type {[string, string]} */ ([name, name]));
  const open = (/** @type {string} */ result) =>
    (location.hash = `#${state.changed(new URLSearchParams(), { result, theme: state.get("theme") })}`);
  fill(
    header,
    el("span", "brand", el("i"), "plait"),
    about && (names.length > 1 ? menu("Result", names, state.get("result"), open) : el("strong", {}, about.name)),
    el("code", { class: "muted", title: about?.command }, about?.command),
    about && !about.complete && !exported && button("Refresh", refresh, { title: "This recording has not ended" }),
    site.can_record &&
      el(
        "a",
        {
          class: "action",
          href: state.linkTo({ tab: "configure" }),
          "aria-current": state.get("tab") === "configure" && "page",
        },
        "Configure analysis",
      ),
    Boolean(site.read_only_because) && el("span", { class: "chip fixed", title: site.read_only_because }, "Read-only"),
    button("◐", toggleTheme, { "aria-label": "Light or dark", title: "Light or dark" }),
  );
}

/**
 * @param {About | undefined} about
 * @param {string} current
 */
function drawTabs(about, current) {
  // The Source tab keeps the chosen node, so that its stacks stay on show, and also the grouping that identifies it.
  const linkTo = (/** @type {string} */ tab) =>
    state.linkTo(
      tab === "source"
        ? { tab, sort: null, limit: null }
        : { ...state.CLEAR_TAB_STATE, tab, function: null, file: null, line: null },
    );
  fill(
    tabs,
    about &&
      Object.entries(TABS)
        .filter(([, tab]) => tab.applies?.(about) ?? true)
        .map(([name, { title }]) => el("a", { href: linkTo(name), "aria-current": name === current && "page" }, title)),
  );
}

/**
 * Redraws the bars, and gives the keyboard's focus back to the control that had it.
 * @param {() => void} redraw
 */
function keepingFocus(redraw) {
  const nameOf = (/** @type {Element | null} */ element) => element?.getAttribute("aria-label") ?? element?.textContent;
  const before = nameOf(document.activeElement);
  const bar = document.activeElement?.closest(".top, nav, .filters");
  redraw();
  /** @type {HTMLElement[]} */ ([...(bar?.querySelectorAll("a, button, select") ?? [])])
    .find((element) => nameOf(element) === before)
    ?.focus();
}

async function openResult() {
  const result = state.get("result");
  if (!exported && !site.results.some(({ name }) => name === result)) site = await call("site");
  if (!exported && !result) return undefined;
  /** @type {About} */
  const about = await askFor("about", { result });
  return JSON.stringify(about) === JSON.stringify(opened?.about) ? opened : { about, timeline: new Timeline(about) };
}

async function draw() {
  const thisDraw = ++latestDraw;
  document.documentElement.dataset.theme = state.get("theme") || usualTheme();
  if (!pane.key) pane.element.setAttribute("aria-busy", "true");
  let failure = "";
  const found = await openResult().catch((error) => {
    failure = messageOf(error);
    return undefined;
  });
  if (thisDraw !== latestDraw) return;
  opened = found;
  learnViews(site.views);
  addGeneralTabs();
  if (!exported && !state.get("result") && site.results.length)
    return state.set({ result: site.results[0].name }, { replace: true });

  const about = opened?.about;
  const configures = site.can_record && (state.get("tab") === "configure" || (!about && !failure));
  const knownTab = Object.hasOwn(TABS, state.get("tab")) ? state.get("tab") : "summary";
  const name = configures ? "configure" : knownTab;
  const uses = TABS[name]?.uses ?? [];
  const hasStacks = Boolean(about) && uses.includes("metric") && !TABS[name].isAlone && !exported;
  document.title = about ? `${about.name} · plait` : "plait";
  Object.assign(document.body.dataset, { tab: about || configures ? name : "summary", dock: state.get("dock") });
  stacks.element.hidden = !hasStacks;
  keepingFocus(() => {
    drawHeader(about);
    drawTabs(about, name);
    fill(filters, about && !configures && filterBar(about, uses.includes("metric")));
  });

  if (configures) return pane.show(name, configurePane);
  if (!opened || !about) return pane.show(failure, async () => notice("This result cannot be opened", failure));
  if (dock.firstChild !== opened.timeline.element) fill(dock, opened.timeline.element);
  opened.timeline.update();
  void pane.show([name, refreshes, state.selection(), uses.map(state.get)], () => TABS[name].make(about));
  if (hasStacks) void stacks.show([refreshes, stackParameters()], stackPane);
}

document.body.append(header, tabs, filters, el("div", "work", pane.element, stacks.element), dock);
state.watch(() => void draw());
prefersDark.addEventListener("change", () => void draw());
void draw();
