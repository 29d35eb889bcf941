// Asks the server; or, in an exported file, looks up the answers that came with it.

/** @import {Parameters, Report, View} from "./types.js" */
import { changed } from "./state.js";

const embedded = document.getElementById("answers");

/** @type {Record<string, any> | null} */
export const exported = embedded ? JSON.parse(embedded.textContent ?? "") : null;

/** @type {View[]} */
export const exportedViews = JSON.parse(document.getElementById("views")?.textContent ?? "[]");

const MOST_KEPT = 40;

/** @type {Map<string, Promise<any>>} */
const kept = new Map();

/**
 * @param {string} path
 * @param {Parameters} [parameters]
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
export async function call(path, parameters = {}, options = {}) {
  const response = await fetch(`api/${path}?${changed(new URLSearchParams(), parameters)}`, options).catch(() => {
    throw new Error("The server does not answer. Is `plait view` still running?");
  });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/**
 * @param {string} view
 * @param {Parameters} parameters
 */
function keyInExport(view, parameters) {
  if (view === "source") return `source ${parameters.file}`;
  if (view === "timeline") return `timeline ${parameters.metric}`;
  return view === "hotspots" && parameters["group-by"] === "file" ? "files" : view;
}

/**
 * @param {string} view
 * @param {Parameters} parameters
 * @returns {Promise<any>}
 */
export function askFor(view, parameters) {
  if (exported) {
    const answer = exported[keyInExport(view, parameters)];
    return answer
      ? Promise.resolve(answer)
      : Promise.reject(new Error("It was left out of this file. `plait view` shows it."));
  }
  const key = JSON.stringify([view, parameters]);
  const answer = kept.get(key) ?? call(`views/${view}`, parameters);
  kept.delete(key);
  kept.set(key, answer);
  answer.catch(() => kept.delete(key));
  for (const oldest of kept.keys()) if (kept.size > MOST_KEPT) kept.delete(oldest);
  return answer;
}

/** @type {(view: string, parameters: Parameters) => Promise<Report>} */
export const ask = askFor;

/** For when a result has grown. */
export const forget = () => kept.clear();
