// Each finding of the summary comes with a `plait report` command that shows its evidence. This turns such a
// command into a link to the same view in the viewer. `state` holds the page's settings, in the URL's
// fragment. `exported` is set if the page is an exported HTML file, with no server behind it.

/** @import {Parameters} from "./types.js" */
import { exported } from "./api.js";
import * as state from "./state.js";

/** The tab for each view that has none of its own name. @type {Record<string, string>} */
const TABS = { hotspots: "bottom-up", stacks: "top-down", outliers: "ranges", utilization: "timeline" };

/**
 * Splits a command into words as a shell would. It knows only the quoting that plait itself writes.
 * @param {string} command
 */
function wordsOf(command) {
  const part = /'([^']*)'|\\(.)|([^ '\\]+)/gs;
  const words = command.match(/(?:'[^']*'|\\.|[^ '\\]+)+/gs) ?? [];
  return words.map((word) => word.replace(part, (_, quoted, escaped, plain) => quoted ?? escaped ?? plain));
}

/** @param {string} command */
export function linkToEvidence(command) {
  const [, , view, ...words] = wordsOf(command);
  /** @type {(option: string) => string[]} */
  const values = (option) => words.filter((_, index) => words[index - 1] === `--${option}`);
  const tab = TABS[view] ?? view;
  if (exported) return state.linkTo({ ...state.CLEAR_TAB_STATE, tab: tab === "callers" ? "bottom-up" : tab });
  /** @type {Parameters} */
  const changes = {
    ...state.CLEAR_TAB_STATE,
    tab,
    filter: values("filter"),
    group: tab === "timeline" ? null : values("group-by"),
    line: null,
  };
  for (const option of ["time", "sort", "function", "file", "range"]) changes[option] = values(option);
  if (values("frames").length) changes.frames = values("frames");
  changes.metric = tab === "timeline" ? null : values("metric");
  if (tab === "memory")
    Object.assign(changes, { metric: null, sort: values("metric").map((metric) => `${metric}_bytes`) });
  return state.linkTo(changes);
}
