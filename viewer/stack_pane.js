// The pane at the side that shows the call stacks through the selected function or node, one at a time, the
// heaviest first. In the URL's state, `node` is the id of the chosen node of a call tree, and `anchor` says
// whether that tree starts at the root, at the leaf or anywhere. Without a node, `through` names the
// function.

import { ask } from "./api.js";
import { button, el, fill, notice } from "./dom.js";
import * as format from "./format.js";
import { frameLabel, openSource, placeOf } from "./frames.js";
import { Grid } from "./grid.js";
import * as state from "./state.js";

export const stackParameters = () => ({
  ...state.selectionWithMetric(),
  through: state.get("node") ? null : state.escapePattern(state.get("function")),
  "through-file": state.get("node") || !state.get("function") ? null : state.escapePattern(state.get("file")),
  node: state.get("node"),
  anchor: state.get("node") && state.get("anchor"),
  "group-by": state.get("node") && state.get("group"),
  limit: 20,
});

export async function stackPane() {
  const asked = stackParameters();
  let report = await ask("stacks", asked);
  const heading = el("h2", {}, "Call stack");
  if (!report.rows.length)
    return [el("div", "toolbar", heading), notice("No stack", "Nothing that is selected is left after these filters.")];
  const place = el("span", "muted");
  const weight = el("div", "weight");
  const frames = new Grid(
    [
      {
        title: "Frame",
        kind: "wide",
        show: (frame) => [frameLabel(frame), el("span", { class: "muted where", title: frame.file }, placeOf(frame))],
      },
    ],
    [],
    { name: "Call stack", onOpen: openSource, onSideways: (_, key) => turn(key === "ArrowRight" ? 1 : -1) },
  );
  const back = button("‹", () => turn(-1), { "aria-label": "Previous stack" });
  const next = button("›", () => turn(1), { "aria-label": "Next stack" });
  let index = 0;
  /** @param {number} steps */
  async function turn(steps) {
    if (index + steps >= report.rows.length && report.left_out)
      report = await ask("stacks", { ...asked, limit: 4 * report.rows.length }).catch(() => report);
    index = Math.max(Math.min(index + steps, report.rows.length - 1), 0);
    const { value, idle_value, frames: fromRoot } = report.rows[index];
    // The waits of threads with nothing to do (idle) count for no share.
    const share = format.percent(value - idle_value, report.whole - report.idle);
    back.disabled = index === 0;
    next.disabled = index === report.rows.length + report.left_out - 1;
    fill(place, `${index + 1} of ${format.count(report.rows.length + report.left_out)}`);
    fill(
      weight,
      el(
        "span",
        { class: "meter", "data-value": value, style: { "--share": share } },
        el("span", "amount", format.amountOf(report)(value)),
        el("span", "percent", share),
      ),
    );
    frames.show(fromRoot.toReversed());
    if (frames.chosen) frames.mark(frames.rows[0]);
  }
  await turn(0);
  return [
    el("div", "toolbar", heading, place, back, next),
    weight,
    el("div", "scroll", frames.element),
    el("div", "status muted", "Double-click a frame for its call site."),
  ];
}
