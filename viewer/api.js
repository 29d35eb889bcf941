// Fetches data from the `plait view` server, and caches the latest answers. A view is one kind of report,
// such as hotspots. An exported HTML file has no server, so there the answers are embedded in the page.

/** @import {Parameters, Report, View} from "./types.js" */
import { changed } from "./state.js";

const embedded = document.getElementById("answers");

/** The embedded answers of an exported file, or null if a server is behind the page. @type {Record<string, any> | null} */
export const exported = embedded ? JSON.parse(embedded.textContent ?? "") : null;

/** @type {View[]} */
export const exportedViews = JSON.parse(document.getElementById("views")?.textContent ?? "[]");

const MOST_CACHED = 40;

/** The most recently used entry comes last. @type {Map<string, Promise<any>>} */
const cache = new Map();

/**
 * Makes one request to the server's API, without caching.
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
 * Gets the rows of a view, as `plait report VIEW --format json` would give them.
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
  const answer = cache.get(key) ?? call(`views/${view}`, parameters);
  cache.delete(key);
  cache.set(key, answer);
  answer.catch(() => cache.delete(key));
  for (const oldest of cache.keys()) if (cache.size > MOST_CACHED) cache.delete(oldest);
  return answer;
}

/** The same, typed for the views that answer with a table. @type {(view: string, parameters: Parameters) => Promise<Report>} */
export const ask = askFor;

/** Call this when a recording that is still running has added to its result. */
export const clearCache = () => cache.clear();
