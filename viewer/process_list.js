// A searchable list of the running processes, from which the user chooses the one to attach to.

/** @import {Process} from "./types.js" */
import { call } from "./api.js";
import { button, el, fill, messageOf } from "./dom.js";
import * as format from "./format.js";

export class ProcessList {
  /**
   * @param {string} chosen A pid, or empty.
   * @param {(pid: string) => void} onChoose
   */
  constructor(chosen, onChoose) {
    this.chosen = chosen;
    this.onChoose = onChoose;
    /** @type {Process[]} */
    this.processes = [];
    this.search = el("input", { type: "search", placeholder: "Command, user or pid", oninput: () => this.draw() });
    this.showsAll = el("input", { type: "checkbox", onchange: () => this.draw() });
    this.rows = el("div", { class: "process-rows", role: "radiogroup", "aria-label": "Processes" });
    this.element = el(
      "div",
      {},
      el(
        "div",
        "fields",
        el("label", "field command", el("span", {}, "Find"), this.search),
        el("label", "inline", this.showsAll, "Not only Python"),
        button("Refresh", () => this.load()),
      ),
      this.rows,
    );
    void this.load();
  }

  load() {
    return call("processes").then(
      (processes) => {
        this.processes = processes;
        this.processes.sort((a, b) => b.cpu_s - a.cpu_s || a.pid - b.pid);
        this.draw();
      },
      (error) => fill(this.rows, el("p", "problem", messageOf(error))),
    );
  }

  /** @param {Process} process */
  row({ pid, user, command, cpu_s: cpu, resident_bytes: resident }) {
    const choose = () => {
      this.chosen = String(pid);
      this.onChoose(this.chosen);
    };
    return el(
      "label",
      { title: command },
      el("input", { type: "radio", name: "pid", checked: this.chosen === String(pid), onchange: choose }),
      el("span", "figure", String(pid)),
      el("span", "muted", user),
      el("code", {}, command),
      el("span", "figure muted", `${format.time(cpu)} of CPU`),
      el("span", "figure muted", format.size(resident)),
    );
  }

  draw() {
    const wanted = this.search.value.trim().toLowerCase();
    const shown = this.processes.filter(
      ({ pid, user, command, is_python: isPython }) =>
        (isPython || this.showsAll.checked) && `${pid} ${user} ${command}`.toLowerCase().includes(wanted),
    );
    fill(
      this.rows,
      shown.length ? shown.map((process) => this.row(process)) : el("p", "muted", "No such process is running."),
    );
  }
}
