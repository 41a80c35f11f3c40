// A view's address is in the fragment, so that it holds under any prefix and needs no route on the server.

import { path, queryString } from "./api.js";

/** @typedef {import("./api.js").Query} Query */

/** The current address. */
export function route() {
  const [, where = "", search] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  /** @type {Record<string, string | undefined>} */
  const query = Object.fromEntries(new URLSearchParams(search));
  return { where, query };
}

/** The current address with other query values. @param {Query} changes */
export function withQuery(changes) {
  const { where, query } = route();
  return `#/${where}${queryString({ ...query, ...changes })}`;
}

/** Narrows the current view, from its first page and without a new entry in the browser's history. @param {Query} changes */
export function setFilter(changes) {
  history.replaceState(null, "", withQuery({ cursor: null, ...changes }));
  dispatchEvent(new Event("hashchange"));
}

/** @param {string} address */
export function go(address) {
  location.hash = address;
}

export const to = {
  pool: (/** @type {string} */ name) => path`#/pools/${name}`,
  job: (/** @type {string} */ name) => path`#/jobs/${name}`,
  run: (/** @type {number} */ id) => path`#/runs/${id}`,
  /** @param {string} view @param {Query} [query] */
  view: (view, query = {}) => `#/${view}${queryString(query)}`,
};
