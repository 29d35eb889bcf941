// Shows the progress and output of a recording that the page has started, and opens its result when it ends.

/** @import {Parameters, Row} from "./types.js" */
import { call, clearCache } from "./api.js";
import { button, el, fill, messageOf } from "./dom.js";
import * as format from "./format.js";

const PERIOD_MS = 250;
const POLLS_PER_COUNT = 6; // the samples are counted less often than the state is polled

/** @type {Record<string, string>} */
const TITLES = { recording: "Recording", paused: "Paused", stopping: "Stopping", finished: "Finished" };

export class Progress {
  /**
   * @param {() => string} frames Gives the choice of frames, such as only Python, to open the result with.
   * @param {(isBusy: boolean) => void} onBusy
   */
  constructor(frames, onBusy) {
    this.frames = frames;
    this.onBusy = onBusy;
    /** @type {Row} */
    this.run = { state: "idle" };
    this.polls = 0;
    this.timer = 0;
    this.title = el("h2");
    this.figures = el("span", "muted");
    this.problem = el("p", { class: "problem", role: "alert" });
    this.output = el("pre", { "aria-label": "Output", tabindex: 0 });
    this.pause = button("Pause", () => this.send(this.run.state === "paused" ? "resume" : "pause"));
    this.stop = button("Stop", () => this.send("stop"));
    this.open = el("a", "action", "Open the result");
    this.element = el(
      "section",
      { class: "card progress", "aria-label": "Progress", hidden: true },
      el("header", {}, this.title, this.figures, this.pause, this.stop, this.open),
      this.problem,
      this.output,
    );
    void this.look();
  }

  /**
   * @param {string} action
   * @param {Parameters} [parameters]
   */
  async send(action, parameters) {
    fill(this.problem);
    await call(`run/${action}`, parameters, { method: "POST" }).then(
      (run) => this.show(run),
      (error) => this.fail(error),
    );
  }

  look() {
    return call("run").then(
      (run) => this.show(run),
      (error) => this.fail(error),
    );
  }

  /** @param {unknown} error */
  fail(error) {
    this.element.hidden = false;
    fill(this.problem, `${messageOf(error)}.`);
  }

  // Shows the samples so far. The result cannot be read in its first moments, which is no error.
  async count() {
    const report = await call("views/hotspots", { result: this.run.result, limit: 1 }).catch(() => null);
    const top = report?.rows[0] ? `, most in ${report.rows[0].function}` : "";
    if (report && this.run.state !== "finished")
      fill(
        this.figures,
        `${format.counted(report.totals.samples, "sample")}, ${format.time(report.totals.cpu_s)} of CPU${top}`,
      );
  }

  /** @param {Row} run */
  show(run) {
    const isBusy = (/** @type {Row} */ recording) => !["idle", "finished"].includes(recording.state);
    const hasJustEnded = isBusy(this.run) && !isBusy(run);
    const wasStopped = this.run.state === "stopping";
    this.run = run;
    this.onBusy(isBusy(run));
    if (run.state === "idle") return;
    let ending = "";
    if (run.status > 0) ending = ` with status ${run.status}`;
    if (run.status < 0) ending = ` by signal ${-run.status}`;
    this.element.hidden = false;
    this.element.dataset.state = run.state;
    fill(this.title, `${TITLES[run.state]}${isBusy(run) ? "" : ending}, ${run.elapsed_s.toFixed(1)} s`);
    this.pause.textContent = run.state === "paused" ? "Resume" : "Pause";
    this.stop.textContent = run.state === "stopping" ? "Kill" : "Stop";
    this.pause.hidden = !["recording", "paused"].includes(run.state);
    this.stop.hidden = !isBusy(run);
    this.open.hidden = isBusy(run) || !run.has_result;
    this.open.href = `#${new URLSearchParams({ result: run.result, ...(this.frames() && { frames: this.frames() }) })}`;

    const follows = this.output.scrollTop + this.output.clientHeight >= this.output.scrollHeight - 8;
    const text = `$ ${run.command_line}\n${run.output}`;
    if (this.output.textContent !== text) this.output.textContent = text;
    if (follows) this.output.scrollTop = this.output.scrollHeight;

    clearTimeout(this.timer);
    if (isBusy(run)) this.timer = setTimeout(() => this.element.isConnected && this.look(), PERIOD_MS);
    if (isBusy(run) && run.has_result && run.elapsed_s > 1 && this.polls++ % POLLS_PER_COUNT === 0) void this.count();
    if (hasJustEnded) clearCache();
    // After a failure the output says more than the result would.
    if (hasJustEnded && run.has_result && (wasStopped || !run.status)) location.hash = this.open.hash;
  }
}
