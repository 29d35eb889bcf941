// The timeline: it loads the tracks for the visible time, and handles zooming, panning and the pointer.
// Zooming changes only what the timeline shows, whereas a span that is dragged out filters every tab.
// timeline_rows.js paints the rows. A track is one thread's data, and a lane is one line of its ranges (spans
// of time that the program marks through NVTX or ITT). Curves show memory and counters. `exported` is set if
// the page is an exported HTML file, with no server behind it.

/** @import {About, Row, Tracks} from "./types.js" */
/** @import {Found, Scale, TimelineRow} from "./timeline_rows.js" */
import { ask, askFor, exported } from "./api.js";
import { button, el, fill, messageOf } from "./dom.js";
import * as format from "./format.js";
import * as state from "./state.js";
import { stateLegend } from "./tables.js";
import { BAND, rowsOf } from "./timeline_rows.js";

const SHORTEST_S = 1e-6;
const PIXELS_TO_A_BIN = 2;
const MOST_POINTS = 20_000; // of the curves of one kind
const MOST_PROCESSES = 16; // with curves of their own

/** @typedef {{row: TimelineRow, canvas: HTMLCanvasElement, element: HTMLElement}} Line */

export class Timeline {
  /** @param {About} about */
  constructor(about) {
    this.about = about;
    /** The visible time, in seconds. Events before `kept_from_s` were discarded. @type {[number, number]} */
    this.window = [about.kept_from_s, about.elapsed_s];
    /** @type {Line[]} */
    this.lines = [];
    /** @type {[number, number] | null} */
    this.dragged = null;
    this.mostThreads = 40;
    this.mostLanes = 12;
    this.lacksCurves = false;
    this.loaded = ""; // the parameters of the last request
    this.isLoading = false;
    this.zoomTimer = 0;

    this.length = el("span", { class: "muted", role: "status" });
    this.toSelection = button("Zoom to selection", () =>
      this.zoomTo(...(state.span("time", about.elapsed_s) ?? this.window)),
    );
    this.toggle = button(
      "Timeline",
      () => state.set({ dock: state.get("dock") ? null : "closed" }, { replace: true }),
      { class: "disclosure" },
    );
    this.axis = el("div", "axis");
    this.rows = el("div", "rows");
    this.band = el("div", "band");
    this.arrow = el("div", { class: "arrow", hidden: true });
    this.plot = el(
      "div",
      {
        class: "plot",
        tabindex: 0,
        role: "application",
        "aria-label": "Tracks. Plus and minus zoom, the arrows pan, Enter filters to what is shown.",
        onpointerdown: (/** @type {PointerEvent} */ event) => this.drag(event),
        onpointermove: (/** @type {PointerEvent} */ event) => this.hover(event),
        onpointerleave: () => (this.tip.hidden = this.arrow.hidden = true),
        onkeydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
      },
      this.band,
      this.arrow,
    );
    this.plot.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.tip = el("div", { class: "tip", role: "tooltip", hidden: true });
    this.footer = el("p", "left-out");
    const tools = el(
      "span",
      "tools",
      button("−", () => this.zoomBy(2), { "aria-label": "Zoom out" }),
      button("+", () => this.zoomBy(0.5), { "aria-label": "Zoom in" }),
      !exported && this.toSelection,
      button("Whole run", () => this.zoomTo(about.kept_from_s, about.elapsed_s)),
      this.length,
    );
    const legend = stateLegend();
    legend.append(el("span", {}, el("i", "swatch held"), "Holds the GIL"));
    this.element = el(
      "section",
      { class: "timeline", "aria-label": "Timeline" },
      el("div", "toolbar", this.toggle, tools, about.has_waits && legend),
      el("div", "scroll", this.axis, el("div", "tracks", this.rows, this.plot), this.footer),
      this.tip,
    );
    new ResizeObserver(() => this.paint()).observe(this.plot);
  }

  /** Takes the zoom and the selection from the URL. */
  update() {
    if (!this.zoomTimer)
      this.window =
        state.span("zoom", this.about.elapsed_s) ??
        (exported ? [exported.tracks.start_s, exported.tracks.end_s] : [this.about.kept_from_s, this.about.elapsed_s]);
    this.toSelection.disabled = !state.get("time");
    this.toggle.setAttribute("aria-expanded", String(!state.get("dock")));
    this.paint();
  }

  /** @returns {Scale} */
  scale() {
    const [from, to] = this.window;
    const width = this.plot.clientWidth;
    const style = getComputedStyle(this.element);
    /** @type {Record<string, string>} */
    const colours = {};
    return {
      width,
      pixel_s: (to - from) / width,
      x: (seconds) => ((seconds - from) / (to - from)) * width,
      colour: (name) => (colours[name] ??= style.getPropertyValue(`--${name}`)),
    };
  }

  /**
   * @param {string} metric
   * @param {number} bins
   * @returns {Promise<Row[]>}
   */
  async askCurve(metric, bins) {
    const [from, to] = this.window;
    const filter = metric === "heap" ? state.filters() : state.processFilters();
    const isByProcess = this.about.processes.length <= MOST_PROCESSES;
    const asked = {
      result: state.get("result"),
      metric,
      filter,
      time: state.spanText(from, to),
      bin: `${Math.ceil(((to - from) / bins) * 1e6) || 1}us`,
      "group-by": isByProcess ? "pid,host" : null,
      limit: MOST_POINTS,
      "skip-sums": 1,
    };
    const report = await ask("timeline", asked);
    this.lacksCurves ||= report.left_out > 0;
    return report.rows;
  }

  // Only one request is under way at a time. Until it is answered, the old data is painted at the new scale.
  async load() {
    const bins = Math.ceil(this.plot.clientWidth / PIXELS_TO_A_BIN / 50) * 50;
    const asked = {
      ...state.selection(),
      time: null,
      window: state.spanText(...this.window),
      bins,
      threads: this.mostThreads,
      lanes: this.mostLanes,
    };
    const series = this.about.counters.length * Math.min(this.about.processes.length, MOST_PROCESSES);
    if (this.isLoading || JSON.stringify(asked) === this.loaded) return;
    this.loaded = JSON.stringify(asked);
    this.isLoading = true;
    this.lacksCurves = false;
    this.element.setAttribute("aria-busy", "true");
    try {
      const [tracks, heap, resident, counters] = await Promise.all([
        /** @type {Promise<Tracks>} */ (askFor("tracks", asked)),
        this.about.has_memory ? this.askCurve("heap", bins / 2) : [],
        this.askCurve("rss", bins / 2),
        this.about.counters.length
          ? this.askCurve("counter:*", Math.max(Math.min(bins / 2, MOST_POINTS / series - 1), 20))
          : [],
      ]);
      this.show(rowsOf(tracks, { heap, resident, counters }));
      this.showLeftOut(tracks);
    } catch (error) {
      this.show([]);
      fill(this.footer, el("span", { role: "alert" }, messageOf(error)));
    }
    this.isLoading = false;
    this.element.removeAttribute("aria-busy");
    this.paint();
  }

  /** @param {Tracks} tracks */
  showLeftOut({ tracks, left_out: threads }) {
    const lanes = tracks.reduce((sum, track) => sum + track.hidden_lanes, 0);
    const missing = [
      threads && format.counted(threads, "quieter thread"),
      lanes && `${format.counted(lanes, "lane")} of ranges`,
      this.lacksCurves && "some counters",
    ].filter(Boolean);
    const more = () => {
      this.mostThreads *= threads ? 3 : 1;
      this.mostLanes *= lanes ? 4 : 1;
      this.paint();
    };
    fill(
      this.footer,
      missing.length ? `Left out: ${missing.join(", ")}. ` : !tracks.length && "No thread matches.",
      threads + lanes > 0 && !exported && button("Show more", more, { class: "link" }),
    );
  }

  /** @param {TimelineRow[]} rows */
  show(rows) {
    this.lines = rows.map((row, index) => {
      const canvas = this.lines[index]?.canvas ?? el("canvas");
      const label = el(
        "div",
        { class: "label", title: `${row.name} (${row.note})` },
        el("span", "name", row.name),
        el("span", "muted", row.note),
      );
      return {
        row,
        canvas,
        element: el(
          "div",
          {
            class: row.paint ? "track" : "track heading",
            "data-track": row.name,
            style: { height: `${row.height}px` },
          },
          label,
          canvas,
        ),
      };
    });
    fill(
      this.rows,
      this.lines.map((line) => line.element),
    );
  }

  paint() {
    const scale = this.scale();
    if (!scale.width) return;
    for (const { row, canvas } of this.lines) {
      Object.assign(canvas, { width: scale.width * devicePixelRatio, height: row.height * devicePixelRatio });
      const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.font = "11px system-ui, sans-serif";
      row.paint?.(pen, scale);
    }
    const [from, to] = this.window;
    // The axis has a label about every 100 pixels or more, at a round step.
    const leastStep = scale.pixel_s * 100;
    const powerOfTen = 10 ** Math.floor(Math.log10(leastStep));
    const step = [1, 2, 5, 10].map((factor) => factor * powerOfTen).find((round) => round >= leastStep) ?? leastStep;
    const ticks = Array.from(
      { length: Math.ceil((to - from) / step) + 1 },
      (_, index) => (Math.ceil(from / step) + index) * step,
    ).filter((tick) => scale.x(tick) < scale.width - 50);
    fill(
      this.axis,
      ticks.map((tick) => el("span", { style: { left: `${scale.x(tick)}px` } }, format.moment(tick, step))),
    );
    fill(this.length, `${format.time(to - from)} shown`);
    this.paintBand();
    void this.load();
  }

  paintBand() {
    const scale = this.scale();
    const span = this.dragged ?? state.span("time", this.about.elapsed_s);
    const [left, right] = (span ?? [0, 0]).map((end) => Math.max(Math.min(scale.x(end), scale.width + 2), -2));
    this.band.hidden = !span;
    Object.assign(this.band.style, { left: `${left}px`, width: `${right - left}px` });
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  zoomTo(from, to) {
    const { kept_from_s: first, elapsed_s: last } = this.about;
    const whole = last - first;
    const length = Math.min(Math.max(to - from, SHORTEST_S), whole);
    const start = Math.min(Math.max((from + to - length) / 2, first), last - length);
    this.window = [start, start + length];
    this.paint();
    clearTimeout(this.zoomTimer); // browsers limit how often the URL may change
    this.zoomTimer = setTimeout(() => {
      this.zoomTimer = 0;
      state.set({ zoom: length < whole ? state.spanText(...this.window) : null }, { replace: true });
    }, 150);
  }

  /**
   * @param {number} factor
   * @param {number} [fixed] The moment that stays in its place.
   */
  zoomBy(factor, fixed = (this.window[0] + this.window[1]) / 2) {
    const [from, to] = this.window;
    const allowed = Math.max(factor, SHORTEST_S / (to - from));
    this.zoomTo(fixed - (fixed - from) * allowed, fixed + (to - fixed) * allowed);
  }

  /** @param {number} part How far, as a fraction of the visible time. */
  pan(part) {
    const [from, to] = this.window;
    this.zoomTo(from + part * (to - from), to + part * (to - from));
  }

  /** @param {MouseEvent} event */
  momentAt(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    return (
      this.window[0] + Math.max(Math.min((event.clientX - left) / width, 1), 0) * (this.window[1] - this.window[0])
    );
  }

  /**
   * @param {MouseEvent} event
   * @returns {(Found & {line: Line}) | undefined}
   */
  findAt(event) {
    const y = event.clientY - this.plot.getBoundingClientRect().top;
    const line = this.lines.find(({ element, row }) => y >= element.offsetTop && y < element.offsetTop + row.height);
    const found = line?.row.find?.(this.momentAt(event), y - line.element.offsetTop, this.scale());
    return line && found && { ...found, line };
  }

  /**
   * Shows a tooltip. Over a wait it also draws an arrow from the thread that ended it.
   * @param {PointerEvent} event
   */
  hover(event) {
    const found = this.dragged ? undefined : this.findAt(event);
    const releaser = found?.wait && this.lines.find(({ row }) => row.track?.id === found.wait?.releaser);
    this.tip.hidden = !found;
    this.arrow.hidden = !releaser || found.wait?.end_s > this.window[1];
    if (!found) return;
    fill(
      this.tip,
      found.lines.map((text, index) => el(index ? "span" : "strong", {}, text)),
    );
    const left = Math.min(event.clientX + 14, innerWidth - this.tip.offsetWidth - 8);
    const top = event.clientY - this.tip.offsetHeight - 12;
    Object.assign(this.tip.style, { left: `${left}px`, top: `${top}px` });
    if (!releaser) return;
    const [waiter, other] = [found.line, releaser].map(({ element }) => element.offsetTop + BAND.top + BAND.height / 2);
    this.arrow.className = other < waiter ? "arrow up" : "arrow down";
    Object.assign(this.arrow.style, {
      left: `${this.scale().x(found.wait?.end_s)}px`,
      top: `${Math.min(waiter, other)}px`,
      height: `${Math.abs(waiter - other)}px`,
    });
  }

  /**
   * An exported file has no other panes to filter, so there it zooms.
   * @param {[number, number] | null} span
   */
  select(span) {
    if (!exported) state.set({ time: span && state.spanText(...span) });
    else if (span) this.zoomTo(...span);
    this.paintBand();
  }

  /** @param {PointerEvent} down */
  drag(down) {
    if (down.button) return;
    const start = this.momentAt(down);
    const until = new AbortController();
    this.plot.setPointerCapture(down.pointerId);
    this.plot.addEventListener(
      "pointermove",
      (event) => {
        if (!this.dragged && Math.abs(event.clientX - down.clientX) < 4) return;
        this.dragged = [Math.min(start, this.momentAt(event)), Math.max(start, this.momentAt(event))];
        this.paintBand();
      },
      { signal: until.signal },
    );
    this.plot.addEventListener(
      "lostpointercapture",
      () => {
        // A click without a drag selects the range or the wait under the pointer.
        const span = this.dragged;
        const found = this.findAt(down);
        const [from, to] = span ?? found?.range ?? [found?.wait?.start_s, found?.wait?.end_s];
        until.abort();
        this.dragged = null;
        this.select(from < to ? [from, to] : null);
      },
      { signal: until.signal },
    );
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    let sideways = isSideways ? event.deltaX : 0;
    if (event.shiftKey) sideways = event.deltaX || event.deltaY;
    if (event.ctrlKey || event.metaKey)
      this.zoomBy(Math.exp(Math.max(Math.min(event.deltaY / 100, 0.5), -0.5)), this.momentAt(event));
    else if (sideways) this.pan(sideways / this.plot.clientWidth);
    else return;
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (["+", "=", "w"].includes(event.key)) this.zoomBy(0.5);
    else if (["-", "s"].includes(event.key)) this.zoomBy(2);
    else if (["ArrowLeft", "a"].includes(event.key)) this.pan(-0.2);
    else if (["ArrowRight", "d"].includes(event.key)) this.pan(0.2);
    else if (event.key === "0") this.zoomTo(this.about.kept_from_s, this.about.elapsed_s);
    else if (event.key === "Enter" || event.key === "Escape") this.select(event.key === "Enter" ? this.window : null);
    else return;
    event.preventDefault();
  }
}
