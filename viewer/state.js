// All that the user has chosen. It lives in the URL, so Back, reloading and links work.

/** @import {Parameters} from "./types.js" */

/** @type {Set<() => void>} */
const listeners = new Set();

const current = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export const get = (name) => current().get(name) ?? "";

export const filters = () => current().getAll("filter");

/** Those that apply to what belongs to a whole process. */
export const processFilters = () => filters().filter((filter) => /^(pid|process|rank|host)!?=/.test(filter));

/**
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
 * @param {{replace?: boolean}} [how] With `replace` it is no step for Back to return to.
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

/** What belongs to one tab, and means nothing on the next. */
export const TAB_OWN = { sort: null, limit: null, group: null, node: null, anchor: null, focus: null, range: null };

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
 * @param {"time" | "zoom"} name
 * @param {number} end That of the recording.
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

/** What every view is asked with. */
export const selection = () => ({ result: get("result"), filter: filters(), time: get("time"), frames: get("frames") });

/** The same for those that take a metric. */
export const measured = () => ({ ...selection(), metric: get("metric") });

/**
 * A pattern that matches that name alone.
 * @param {string} name
 */
export const exactly = (name) => name.replaceAll("*", "\\x2a").replaceAll("?", "\\x3f");
