// Formats times, sizes and counts in the same way as the command line does.

/** @param {number} seconds */
export function time(seconds) {
  if (!seconds) return "0 s";
  if (seconds < 0.9995e-6) return `${(seconds * 1e9).toFixed(0)} ns`;
  if (seconds < 0.9995e-3) return `${(seconds * 1e6).toFixed(seconds < 9.95e-6 ? 1 : 0)} µs`;
  if (seconds < 0.9995) return `${(seconds * 1e3).toFixed(seconds < 9.95e-3 ? 1 : 0)} ms`;
  return `${seconds.toFixed(seconds < 99.995 ? 2 : 0)} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
  const value = bytes / 1024 ** unit;
  return `${value.toFixed(unit && value < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][unit]}`;
}

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) =>
  `${count(number)} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

/**
 * @param {number} part
 * @param {number} whole
 */
export const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

/** @param {{unit: string}} report */
export const amountOf = (report) => (report.unit === "bytes" ? size : time);

/**
 * Seconds from the start, with the digits that it takes to tell steps of that length apart.
 * @param {number} seconds
 * @param {number} step
 */
export const moment = (seconds, step) =>
  `${seconds.toFixed(Math.min(Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0), 9))} s`;

/** @param {string} path */
export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
