// Shows a stack frame: its name, its place in the source, and a badge that says Python or native. A filled
// badge marks the user's own code, and an outlined one a library's. A marker is a pseudo-frame, such as
// [unsampled]. `exported` is set if the page is an exported HTML file, with no server behind it.

/** @import {Row} from "./types.js" */
import { exported } from "./api.js";
import { el } from "./dom.js";
import { fileName } from "./format.js";
import * as state from "./state.js";

/** @type {Record<string, string>} */
const BADGES = { python: "py", native: "C", jit: "jit", marker: "··" };

/** @param {Row} frame */
export const nameOf = (frame) => frame.function || frame.module || fileName(frame.file) || frame.package || frame.kind;

/** @param {Row} frame Its `origin` is 0 for the user's own code. */
export const classOf = (frame) => `${frame.kind} ${frame.origin ? "library" : "own"}`;

/** @param {Row} frame */
export function placeOf(frame) {
  if (!frame.function) return frame.file;
  const line = frame.line > 0 ? `:${frame.line}` : "";
  if (frame.file && !frame.origin) return fileName(frame.file) + line;
  return frame.module.replace(/\.cpython-.*-linux-gnu/, ".*") + (frame.kind === "python" ? line : "");
}

/** @param {Row} frame */
export function badge(frame) {
  const whose = frame.origin ? "in a library" : "your own";
  const title = frame.kind === "marker" ? "Not a function" : `${frame.kind}, ${whose}`;
  return frame.kind ? el("span", { class: `badge ${classOf(frame)}`, title }, BADGES[frame.kind]) : null;
}

/** @param {Row} frame */
export const frameLabel = (frame) =>
  el("span", { class: "frame", title: nameOf(frame) }, badge(frame), el("span", "name", nameOf(frame)));

export const legend = () =>
  el(
    "div",
    "legend",
    /** @type {[string, number, string][]} */ ([
      ["python", 0, "Your Python"],
      ["python", 1, "Library Python"],
      ["native", 0, "Your native code"],
      ["native", 1, "Native library"],
    ]).map(([kind, origin, text]) => el("span", {}, badge({ kind, origin }), text)),
  );

/**
 * Goes to the frame's line, or says that it has none.
 * @param {Row} frame
 */
export const openSource = (frame) =>
  state.set({ tab: "source", file: frame.file, line: frame.line, function: frame.function });

/**
 * Goes to the function's hottest line, or to the row's own line if the rows are grouped by line.
 * @param {Row} frame
 */
export const openFunction = (frame) =>
  openSource(frame.file && !exported && state.get("group") !== "line" ? { ...frame, line: null } : frame);
