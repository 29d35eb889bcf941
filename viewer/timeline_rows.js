// The rows of the timeline: how each is painted, and what its tooltip says. A thread's row has a band that
// shows when it ran and waited, a strip for when it held the GIL, and lanes of ranges. Other rows are curves
// of memory and counters. A range is a span of time that the program marks through NVTX or ITT, and a mark is
// an instant. A lane is one line of pieces, each of which is one range or a run of very short ones. A track
// is the server's data for one thread.

/** @import {Piece, Row, Track, Tracks} from "./types.js" */
import * as format from "./format.js";
import { STATE_NAMES } from "./tables.js";

/**
 * @typedef {object} Scale
 * @property {(seconds: number) => number} x
 * @property {number} pixel_s
 * @property {number} width
 * @property {(name: string) => string} colour Of a variable of the style sheet.
 */

/**
 * @typedef {object} Found
 * @property {string[]} lines The first is a title.
 * @property {Piece} [range]
 * @property {Row} [wait]
 */

/**
 * @typedef {object} TimelineRow
 * @property {string} name
 * @property {string} note
 * @property {number} height
 * @property {Track} [track]
 * @property {(pen: CanvasRenderingContext2D, scale: Scale) => void} [paint] A heading has none.
 * @property {(seconds: number, y: number, scale: Scale) => Found | undefined} [find]
 */

// These are in pixels.
export const BAND = { top: 4, height: 18 };
const GIL_STRIP = 3;
const LANE = 17;
const LANES_TOP = BAND.top + BAND.height + GIL_STRIP + 3;

/**
 * Whether the program chose this colour. The `nvtx` package gives pure blue to a range that has none.
 * @param {number} color
 */
const isChosen = (color) => color >= 0 && (color & 0xffffff) !== 0x0000ff;

/**
 * The colours of a range's box and text: the program's own, or else one of ours for each name.
 * @param {Tracks["labels"][0]} label
 * @param {Scale} scale
 */
function coloursOf({ range, color }, scale) {
  if (!isChosen(color)) return [scale.colour(`range-${range % 8}`), scale.colour("text")];
  const [red, green, blue] = [16, 8, 0].map((shift) => (color >>> shift) & 255);
  return [`rgb(${red} ${green} ${blue})`, 0.3 * red + 0.59 * green + 0.11 * blue > 140 ? "#111" : "#fff"];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {Tracks} all
 * @param {Track} track
 */
function paintStates(pen, scale, all, track) {
  const [born, ended] = [Math.max(scale.x(track.start_s), 0), Math.min(scale.x(track.end_s), scale.width)];
  pen.fillStyle = scale.colour("sunken");
  pen.fillRect(born, BAND.top, ended - born, BAND.height);
  /** @type {number[]} */
  const filled = [];
  for (const kind of [...Object.keys(STATE_NAMES), "held"]) {
    pen.fillStyle = scale.colour(kind);
    pen.beginPath();
    track.states[kind]?.forEach((percent, bin) => {
      if (!percent) return;
      const [left, right] = [bin, bin + 1].map((edge) =>
        Math.max(Math.min(scale.x(all.start_s + edge * all.bin_s), scale.width), 0),
      );
      const below = filled[bin] ?? 0;
      const height = (Math.min(percent, 100 - below) * BAND.height) / 100;
      if (kind === "held") pen.rect(left, BAND.top + BAND.height + 1, right - left, (GIL_STRIP * percent) / 100);
      else pen.rect(left, BAND.top + BAND.height * (1 - below / 100) - height, right - left, height);
      filled[bin] = Math.min(below + percent, 100);
    });
    pen.fill();
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {Tracks} all
 * @param {Track["lanes"][0]} lane
 * @param {number} top
 */
function paintLane(pen, scale, all, lane, top) {
  const colours = all.labels.map((label) => coloursOf(label, scale));
  for (const [start, end, label, count] of lane.pieces) {
    const left = Math.max(scale.x(start), -9);
    const width = Math.min(scale.x(end), scale.width + 9) - left;
    pen.fillStyle = lane.marks && !isChosen(all.labels[label].color) ? scale.colour("muted") : colours[label][0];
    if (lane.marks) {
      pen.fill(new Path2D(`M${left},${top + 3} l5,9 h-10z`));
      continue;
    }
    pen.fillRect(left, top, Math.max(width - (width > 3 ? 1 : 0), 1), LANE - 1);
    if (width < 26) continue;
    const text = count > 1 ? `${format.count(count)} ranges` : all.labels[label].name;
    const letters = Math.floor((width - 6) / 6.2);
    pen.fillStyle = colours[label][1];
    pen.fillText(
      text.length > letters ? `${text.slice(0, letters - 1)}…` : text,
      Math.max(left, 0) + 4,
      top + 12,
      width - 6,
    );
  }
}

/**
 * @param {Tracks} all
 * @param {Track} track
 * @param {number} seconds
 * @returns {Found | undefined}
 */
function findState(all, track, seconds) {
  const names = /** @type {Record<string, string>} */ ({ ...STATE_NAMES, held: "Holds the GIL" });
  const wait = track.waits.find((span) => span.start_s <= seconds && seconds <= span.end_s);
  if (wait) {
    const ended = wait.releaser
      ? [`Ended by ${wait.released_by ? `${wait.released_by} on ` : ""}${wait.releasing_thread}`]
      : [];
    return {
      wait,
      lines: [
        `${names[wait.kind]}, ${format.time(wait.end_s - wait.start_s)}`,
        `${wait.kind === "sleep" ? "In" : `For ${wait.object}, in`} ${wait.function}`,
        ...ended,
      ],
    };
  }
  const bin = Math.floor((seconds - all.start_s) / all.bin_s);
  const lines = Object.keys(names).flatMap((kind) =>
    track.states[kind]?.[bin] ? [`${names[kind]}: ${track.states[kind][bin]}%`] : [],
  );
  return lines.length ? { lines: [track.thread, ...lines] } : undefined;
}

/**
 * @param {Tracks} all
 * @param {Track} track
 * @returns {TimelineRow}
 */
function threadRow(all, track) {
  return {
    name: track.thread || "(unnamed)",
    note: String(track.tid),
    track,
    height: LANES_TOP + track.lanes.length * LANE + (track.lanes.length ? 3 : 0),
    paint(pen, scale) {
      paintStates(pen, scale, all, track);
      track.lanes.forEach((lane, index) => paintLane(pen, scale, all, lane, LANES_TOP + index * LANE));
    },
    find(seconds, y, scale) {
      const lane = track.lanes[Math.floor((y - LANES_TOP) / LANE)];
      if (!lane) return findState(all, track, seconds);
      const near = (/** @type {number} */ slack) =>
        lane.pieces.find(([start, end]) => start - slack <= seconds && seconds <= end + slack);
      const range = near(0) ?? near(scale.pixel_s * (lane.marks ? 5 : 2));
      if (!range) return undefined;
      const [start, end, label, count, payload] = range;
      const { name, domain } = all.labels[label];
      if (count > 1)
        return {
          range,
          lines: [format.counted(count, lane.marks ? "mark" : "range"), `Such as ${name}. Zoom in to tell them apart.`],
        };
      const when = `${lane.marks ? "A mark at" : `${format.time(end - start)} from`} ${format.moment(start, scale.pixel_s)}`;
      return {
        range,
        lines: [name + (domain === "NVTX" ? "" : ` @${domain}`), when, ...(payload ? [`Payload ${payload}`] : [])],
      };
    },
  };
}

/**
 * @param {string} name
 * @param {string} kind Of colour.
 * @param {Row[]} bins Of a timeline view.
 * @param {(value: number) => string} text
 * @returns {TimelineRow}
 */
function curveRow(name, kind, bins, text) {
  const height = 34;
  const known = bins.filter((bin) => typeof bin.value === "number");
  const [least, most] = [Math.min, Math.max].map((pick) => pick(0, ...known.map((bin) => bin.value)));
  return {
    name,
    note: text(most),
    height,
    paint(pen, scale) {
      pen.fillStyle = scale.colour(kind);
      pen.globalAlpha = 0.7;
      pen.beginPath();
      for (const bin of known) {
        const rise = ((bin.value - least) / (most - least || 1)) * (height - 7);
        const [left, right] = [bin.start_s, bin.end_s].map((edge) => Math.max(Math.min(scale.x(edge), scale.width), 0));
        pen.rect(left, height - 2 - rise, right - left, rise);
      }
      pen.fill();
      pen.globalAlpha = 1;
    },
    find(seconds) {
      const bin = known.find((span) => span.start_s <= seconds && seconds < span.end_s);
      return bin && { lines: [name, text(bin.value)] };
    },
  };
}

/**
 * @param {Tracks} all
 * @param {{heap: Row[], resident: Row[], counters: Row[]}} curves With a `pid` if they are each a process's.
 */
export function rowsOf(all, { heap, resident, counters }) {
  const processOf = (/** @type {Row} */ { pid, host }) => (pid === undefined ? undefined : `${pid} ${host}`);
  /** @type {(process: string | undefined) => TimelineRow[]} */
  const curvesOf = (process) => {
    const own = (/** @type {Row[]} */ bins) => bins.filter((bin) => processOf(bin) === process);
    const nameOf = (/** @type {Row} */ { counter, scope }) => (scope ? `${counter} of ${scope}` : counter);
    const names = [...new Set(own(counters).map(nameOf))];
    return [
      ...(own(heap).length ? [curveRow("Heap", "heap", own(heap), format.size)] : []),
      ...(own(resident).length ? [curveRow("Resident", "resident", own(resident), format.size)] : []),
      ...names.map((name) =>
        curveRow(
          name,
          "counter",
          own(counters).filter((bin) => nameOf(bin) === name),
          (value) => String(Number(value.toPrecision(5))),
        ),
      ),
    ];
  };
  const processes = [...new Set(all.tracks.map(processOf))];
  const hasHosts = all.tracks.some(({ host }) => host !== all.tracks[0].host);
  return [
    ...processes.flatMap((process) => {
      const tracks = all.tracks.filter((track) => processOf(track) === process);
      const { process: name, pid, rank, host } = tracks[0];
      const title = `${rank === null ? name : `rank ${rank}`}${hasHosts ? ` on ${host}` : ""}`;
      const heading = processes.length > 1 ? [{ name: title, note: `pid ${pid}`, height: 22 }] : [];
      return [...heading, ...tracks.map((track) => threadRow(all, track)), ...curvesOf(process)];
    }),
    ...(processes.length > 1 && curvesOf(undefined).length ? [{ name: "All processes", note: "", height: 22 }] : []),
    ...curvesOf(undefined),
  ];
}
