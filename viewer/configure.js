// The "Configure analysis" page: a form that starts a recording, the saved configurations, and the results in the folder.

/** @import {Site} from "./types.js" */
import { call } from "./api.js";
import { button, el, fill, menu, messageOf, Slot } from "./dom.js";
import { FRAMES_MODES } from "./filter_bar.js";
import * as format from "./format.js";
import { ProcessList } from "./process_list.js";
import { Progress } from "./progress.js";
import * as state from "./state.js";

/** @typedef {Record<string, string>} Configuration */

/** @type {Configuration[]} */
const BUILT_IN = [
  { name: "Hotspots and threading", analysis: "hotspots,threading" },
  { name: "Hotspots only", analysis: "hotspots" },
  { name: "Memory consumption", analysis: "hotspots,memory" },
  { name: "Everything", analysis: "hotspots,threading,memory" },
];

/** What the form holds. It is kept while the user visits another tab. @type {Configuration} */
let draft = { ...BUILT_IN[0] };

class Form {
  /**
   * @param {Site} site
   * @param {Configuration[]} saved
   */
  constructor(site, saved) {
    this.site = site;
    this.saved = saved;
    this.commandLine = new Slot({ class: "command-line", role: "status", "aria-label": "Equivalent command line" });
    this.attachOptions = el("div", "fields");
    this.message = el("span", { class: "muted", role: "status" });
    this.start = el("button", { class: "primary" }, "Start");
    this.progress = new Progress(
      () => draft.frames,
      (isBusy) => (this.start.disabled = isBusy),
    );
    this.element = el("form", {
      class: "card",
      "aria-label": "Configure analysis",
      onsubmit: (/** @type {Event} */ event) => {
        event.preventDefault();
        void this.progress.send("start", this.asked());
      },
    });
    this.draw();
  }

  // The parameters that are sent to the server; null leaves one out. `inject` loads the agent, plait's
  // in-process library, into the process that is attached to.
  asked() {
    return {
      ...draft,
      name: null,
      frames: null,
      remote: null,
      host: draft.remote ? draft.host : null,
      inject: draft.analysis.includes("memory") ? "yes" : draft.inject,
      "memory-interval": draft.analysis.includes("memory") ? draft["memory-interval"] : null,
    };
  }

  /** @param {Configuration} changes */
  change(changes) {
    Object.assign(draft, changes);
    void this.commandLine.show(this.asked(), async () => {
      const { command_line: line, problem } = await call("command-line", this.asked());
      return problem ? el("span", "muted", `${messageOf(problem)}.`) : el("code", {}, line);
    });
  }

  /**
   * @param {string} label
   * @param {string} key
   * @param {string} placeholder
   */
  field(label, key, placeholder) {
    const input = el("input", {
      value: draft[key] ?? "",
      placeholder,
      spellcheck: "false",
      autocomplete: "off",
      required: key === "command" || key === "host",
      oninput: () => this.change({ [key]: input.value }),
    });
    return el("label", `field ${key}`, el("span", {}, label), input);
  }

  /**
   * @param {string} analysis
   * @param {string} title
   * @param {string} meaning
   */
  choice(analysis, title, meaning) {
    const box = el("input", {
      type: "checkbox",
      checked: draft.analysis.includes(analysis),
      disabled: analysis === "hotspots",
      onchange: () => {
        const others = draft.analysis.split(",").filter((other) => other !== analysis);
        this.change({ analysis: [...others, ...(box.checked ? [analysis] : [])].join(",") });
        this.drawAttachOptions();
      },
    });
    return el("label", "choice", box, el("span", {}, el("strong", {}, title), el("span", "muted", meaning)));
  }

  /**
   * @param {Configuration[]} saved
   * @param {string} outcome
   */
  async store(saved, outcome) {
    try {
      this.saved = await call("configurations", {}, { method: "POST", body: JSON.stringify(saved) });
      this.draw();
      fill(this.message, outcome);
    } catch (error) {
      fill(this.message, messageOf(error));
    }
  }

  /** @param {boolean} asCopy A built-in configuration is always saved as a copy. */
  save(asCopy) {
    const taken = [...BUILT_IN, ...(asCopy ? this.saved : [])].map(({ name }) => name);
    const wished = draft.name || "Configuration";
    draft.name = wished;
    for (let number = 1; taken.includes(draft.name); number++)
      draft.name = `${wished} copy${number > 1 ? ` ${number}` : ""}`;
    void this.store(
      [...this.saved.filter(({ name }) => name !== draft.name), { ...draft, pid: "" }],
      `Saved as “${draft.name}”.`,
    );
  }

  drawAttachOptions() {
    const mustInject = draft.analysis.includes("memory");
    const box = el("input", {
      type: "checkbox",
      checked: mustInject || Boolean(draft.inject),
      disabled: mustInject,
      onchange: () => this.change({ inject: box.checked ? "yes" : "" }),
    });
    const meaning = mustInject
      ? "The memory analysis needs it"
      : "For exact waits and ranges; else plait only reads the process";
    fill(
      this.attachOptions,
      el("label", "choice", box, el("span", {}, el("strong", {}, "Load the agent"), el("span", "muted", meaning))),
      this.field("Duration", "duration", "Until Stop"),
    );
  }

  target() {
    this.drawAttachOptions();
    if (draft.attach)
      return [new ProcessList(draft.pid ?? "", (pid) => this.change({ pid })).element, this.attachOptions];
    return [
      el(
        "div",
        "fields",
        this.field("Command", "command", "python train.py --epochs 3"),
        this.field("Working directory", "folder", draft.remote ? "Your home there" : this.site.folder),
      ),
      Boolean(draft.remote) &&
        el(
          "div",
          "fields",
          this.field("Host", "host", "user@host"),
          this.field("plait there", "remote-plait", "plait"),
        ),
    ];
  }

  draw() {
    const all = [...BUILT_IN, ...this.saved];
    const load = (/** @type {string} */ name) => {
      const { command, folder, attach, pid } = draft;
      const saved = all.find((entry) => entry.name === name);
      /** @type {Configuration} */
      const kept = saved?.command ? {} : { attach, remote: draft.remote, host: draft.host };
      draft = { command, folder, ...kept, ...saved, pid, name };
      this.draw();
    };
    const remove = () => {
      const { name } = draft;
      draft.name = BUILT_IN[0].name;
      void this.store(
        this.saved.filter((entry) => entry.name !== name),
        `Deleted “${name}”.`,
      );
    };
    fill(
      this.element,
      el(
        "header",
        {},
        el("h2", {}, "Configure analysis"),
        menu(
          "Configuration",
          all.map(({ name }) => [name, name]),
          draft.name,
          load,
        ),
      ),
      el(
        "h3",
        "with-menu",
        "What to profile",
        menu(
          "Target",
          [
            ["", "Run a command"],
            ["ssh", "Run a command over SSH"],
            ["yes", "Attach to a running process"],
          ],
          draft.attach || draft.remote || "",
          (target) => {
            draft.attach = target === "yes" ? target : "";
            draft.remote = target === "ssh" ? target : "";
            this.draw();
          },
        ),
      ),
      this.target(),
      el("h3", {}, "What to record"),
      el(
        "div",
        "fields",
        this.choice("hotspots", "Hotspots", "Where the CPU goes"),
        this.choice("threading", "Threading", "Who waits, and for whom"),
        this.choice("memory", "Memory", "Peaks, leaks and churn"),
      ),
      el(
        "div",
        "fields",
        this.field("Interval", "interval", draft.attach ? "10ms" : "4ms"),
        this.field("Memory interval", "memory-interval", "512KiB, or exact"),
        menu(
          "Children",
          [
            ["", "Record them"],
            ["wait", "Wait for the last"],
            ["none", "Leave them out"],
          ],
          draft.children ?? "",
          (children) => this.change({ children }),
        ),
        menu("Frames", FRAMES_MODES, draft.frames ?? "", (frames) => this.change({ frames })),
      ),
      el("h3", {}, "The same in a terminal"),
      this.commandLine.element,
      el(
        "div",
        "fields actions",
        this.start,
        this.message,
        this.field("Name", "name", ""),
        button("Save", () => this.save(false)),
        button("Copy", () => this.save(true)),
        button("Delete", remove, { disabled: !this.saved.some(({ name }) => name === draft.name) }),
      ),
    );
    fill(this.message);
    this.change({});
  }
}

/** @param {Site} site */
function resultList(site) {
  return el(
    "section",
    { class: "card results", "aria-label": "Results" },
    el("header", {}, el("h2", {}, "Results in this folder")),
    site.results.length
      ? site.results.map(({ name, bytes, written_unix_s: written }) =>
          el(
            "a",
            { href: `#${new URLSearchParams({ result: name })}` },
            el("strong", {}, name),
            el("span", "muted", `${new Date(written * 1000).toLocaleString()}, ${format.size(bytes)}`),
          ),
        )
      : el("p", "muted", "None yet."),
  );
}

export async function configurePane() {
  // This page also comes up when there is no result. Naming it in the URL lets Back return here.
  state.set({ tab: "configure" }, { replace: true });
  const [site, saved] = await Promise.all([call("site"), call("configurations")]);
  const isValid = (/** @type {any} */ entry) => typeof entry?.name === "string" && typeof entry.analysis === "string";
  const form = new Form(site, saved.filter(isValid));
  return el(
    "div",
    "scroll",
    el("div", "configure", el("div", "column", form.element, form.progress.element), resultList(site)),
  );
}
