// The viewer's state: the result, tab, filters and selection. It lives in the URL's fragment, so that Back, reloading and
// links work.

/** @import {Parameters} from "./types.js" */

/** @type {Set<() => void>} */
const listeners = new Set();

const current = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export const get = (name) => current().get(name) ?? "";

export const filters = () => current().getAll("filter");

/** The filters that choose whole processes. Only these apply to figures such as the resident size. */
export const processFilters = () => filters().filter((filter) => /^(pid|process|rank|host)!?=/.test(filter));

/**
 * Applies the changes to `all`, and returns it. A null or empty value removes a parameter.
 * @param {URLSearchParams} all
 * @param {Parameters} changes
 */
export function changed(all, changes) {
  for (const [name, value] of Object.entries(changes)) {
    all.delete(name);
    for (const one of [value ?? ""].flat()) if (one !== "") all.append(name, String(one));
  }
  return all;
}

/** @param {Parameters} changes */
export const linkTo = (changes) => `#${changed(current(), changes)}`;

/**
 * @param {Parameters} changes
 * @param {{replace?: boolean}} [how] With `replace`, the browser's history gets no new entry.
 */
export function set(changes, { replace = false } = {}) {
  const link = linkTo(changes);
  if (link === `#${current()}`) return;
  history[replace ? "replaceState" : "pushState"](null, "", link);
  for (const listener of listeners) listener();
}

/** @param {() => void} listener */
export function watch(listener) {
  listeners.add(listener);
  addEventListener("hashchange", listener);
}

/** Changes that clear the parameters which belong to one tab, and would mean nothing on the next. */
export const CLEAR_TAB_STATE = {
  sort: null,
  limit: null,
  group: null,
  node: null,
  anchor: null,
  focus: null,
  range: null,
};

/**
 * The filters, with this one in place of any on its key.
 * @param {string} key
 * @param {string} value Empty for none.
 */
export const filtersWith = (key, value) => [
  ...filters().filter((filter) => !filter.startsWith(`${key}=`)),
  ...(value ? [`${key}=${value}`] : []),
];

/**
 * The span of time in that parameter, in seconds; null if it has none.
 * @param {"time" | "zoom"} name
 * @param {number} end The end of the recording.
 * @returns {[number, number] | null}
 */
export function span(name, end) {
  const [from, to] = get(name).split(":");
  const ends = /** @type {[number, number]} */ ([Math.max(Number(from), 0), Math.min(to ? Number(to) : end, end)]);
  return get(name) && ends[0] < ends[1] ? ends : null;
}

/**
 * @param {number} from
 * @param {number} to
 */
export const spanText = (from, to) => [from, to].map((end) => end.toFixed(9).replace(/\.?0+$/, "")).join(":");

/** The parameters that every request for a view has. */
export const selection = () => ({ result: get("result"), filter: filters(), time: get("time"), frames: get("frames") });

/** The same, for the views that take a metric. */
export const selectionWithMetric = () => ({ ...selection(), metric: get("metric") });

/**
 * Escapes the wildcards in a name, so that as a filter's pattern it matches only itself.
 * @param {string} name
 */
export const escapePattern = (name) => name.replaceAll("*", "\\x2a").replaceAll("?", "\\x3f");
