// The Source tab: a list of files, or one file's text with each line's share of the metric beside it. `ask`
// fetches the rows of a `plait report` view from the server. `state` holds the page's settings, in the URL's
// fragment. `exported` is set if the page is an exported HTML file, with no server behind it.

/** @import {Report, Row} from "./types.js" */
import { ask, exported } from "./api.js";
import { columnsOf } from "./declared.js";
import { el, notice } from "./dom.js";
import * as format from "./format.js";
import * as grid from "./grid.js";
import * as state from "./state.js";

const AROUND = 1500; // how many lines are shown on each side of the chosen one

// Comments, strings, keywords and numbers, of Python and of C and its relatives.
const PYTHON =
  /(#.*)|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\b(and|as|assert|async|await|break|class|continue|def|del|elif|else|except|False|finally|for|from|global|if|import|in|is|lambda|None|nonlocal|not|or|pass|raise|return|True|try|while|with|yield)\b|\b(\d[\w.]*)/g;
const NATIVE =
  /(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*#\s*\w+)|("(?:\\.|[^"\\])*")|\b(auto|bool|break|case|char|class|const|continue|default|do|double|else|enum|extern|float|fn|for|if|inline|int|let|long|namespace|return|sizeof|static|struct|switch|template|typedef|unsigned|void|volatile|while)\b|\b(\d[\w.]*)/g;

/**
 * @param {string} text
 * @param {RegExp} tokens
 */
function coloured(text, tokens) {
  const parts = [];
  let done = 0;
  for (const match of text.length < 400 ? text.matchAll(tokens) : []) {
    const kind = ["comment", "string", "keyword", "literal"][match.slice(1).findIndex(Boolean)];
    parts.push(text.slice(done, match.index), el("span", kind, match[0]));
    done = match.index + match[0].length;
  }
  return el("code", {}, parts, text.slice(done));
}

async function fileList() {
  const report = await ask("hotspots", {
    ...state.selectionWithMetric(),
    "group-by": "file",
    sort: "total",
    limit: state.get("limit"),
  });
  const { plain, share } = columnsOf("hotspots", report);
  const rows = report.rows.filter((row) => row.file && (!exported || `source ${row.file}` in exported));
  if (!rows.length) return notice("No source", "No sample that is left has a source line.");
  const columns = [
    grid.text("File", (row) => format.fileName(row.file)),
    grid.text("Path", (row) => row.file, "wide muted"),
    plain("self"),
    share("total"),
  ];
  const list = new grid.Grid(columns, rows, {
    name: "Files",
    onOpen: (row) => state.set({ file: row.file, line: null }),
  });
  return [
    el("div", "toolbar", el("span", "muted", "Double-click a file here, or a function in any other pane.")),
    el(
      "div",
      "scroll",
      list.element,
      grid.leftOut({
        ...report,
        left_out: report.left_out + report.rows.filter((row) => row.file).length - rows.length,
      }),
    ),
  ];
}

/**
 * @param {Report} report
 * @param {Row[]} rows Of one file.
 * @param {number} wanted
 */
function listing(report, rows, wanted) {
  const { plain, share } = columnsOf("source", report);
  const hottest = rows.reduce((best, row) =>
    row.self > best.self || (!best.self && row.total > best.total) ? row : best,
  );
  const chosen = rows.find((row) => row.line === wanted) ?? hottest;
  const most = rows.reduce((total, row) => Math.max(total, row.total), 0);
  const shown = rows.filter((row) => Math.abs(row.line - chosen.line) <= AROUND);
  const tokens = /\.(py[xi]?|pxd)$/.test(chosen.file) ? PYTHON : NATIVE;
  /** @type {grid.Column[]} */
  const columns = [
    share("total"),
    plain("self"),
    { ...plain("native"), hint: "The part of Self that is in native code" },
    { title: "Line", kind: "line", field: "line", show: (row) => String(row.line) },
    { title: "", kind: "code", show: (row) => coloured(row.text, tokens) },
  ];
  const lines = new grid.Grid(columns, shown, {
    name: "Source",
    onChoose: () => {},
    attributes: (row) => ({ style: { "--heat": most ? Math.sqrt(row.total / most) : 0 } }),
  });
  lines.mark(chosen)?.setAttribute("data-reveal", "");
  return [
    el(
      "div",
      "toolbar",
      el("a", { href: state.linkTo({ file: null, function: null, line: null }) }, "All files"),
      el("h2", {}, format.fileName(chosen.file)),
      el(
        "span",
        { class: "muted path", title: chosen.file },
        rows.some((row) => row.text) ? chosen.file : "Its text is not in the result.",
      ),
    ),
    el(
      "div",
      "scroll source",
      lines.element,
      shown.length < rows.length && el("p", "left-out", `Lines ${shown[0].line} to ${shown.at(-1)?.line} are shown.`),
    ),
  ];
}

export async function sourcePane() {
  let [file, line] = [state.get("file"), Number(state.get("line"))];
  const name = state.get("function");
  if (!file && !name) return fileList();
  if (!file && state.get("line"))
    return notice(
      `${name} has no source`,
      "It has no debug information, or stands for something that is not code.",
      el("a", { href: state.linkTo({ function: null, line: null }) }, "All files"),
    );
  if (name && !state.get("line") && !exported) {
    const { rows } = await ask("source", {
      ...state.selectionWithMetric(),
      function: state.escapePattern(name),
      file,
      sort: "total",
      limit: 1,
    });
    if (rows.length) ({ file, line } = rows[0]);
  }
  const report = await ask("source", { ...state.selectionWithMetric(), file, limit: 100_000 });
  // `file` may be only the end of a path. An exact match is preferred, and otherwise the first file is shown.
  const shownFile = report.rows.some((row) => row.file === file) ? file : report.rows[0]?.file;
  const rows = report.rows.filter((row) => row.file === shownFile);
  return rows.length ? listing(report, rows, line) : notice("No source", `The text of ${file} is not in the result.`);
}
