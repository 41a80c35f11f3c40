import { h } from "../lib/dom.js";

/** Strokes on a grid of 20. */
const PATHS = {
  overview: "M2 10h3.5l2.5-6 4 12 2.5-6H18",
  pools: "M3 5h14M3 10h9M3 15h12",
  jobs: "M10 2.5a7.5 7.5 0 1 0 0 15 7.5 7.5 0 0 0 0-15M10 6v4l3 2",
  runs: "M6 4l10 6-10 6z",
  graph: "M2 8h5v4H2zM13 3h5v4h-5zM13 13h5v4h-5zM7 10h3M13 5h-3v10h3",
  cluster: "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.1M6 14h.1",
  alerts: "M3.5 14.5h13L15 12V8A5 5 0 0 0 5 8v4zM8.5 17.5h3",
  audit: "M5 2.5h7l3.5 3.5v11.5H5zM8 10h4.5M8 13.5h4.5",
  search: "M9 3.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11M13 13l4 4",
  good: "M4 10.5l4 4 8-9",
  bad: "M5 5l10 10M15 5L5 15",
  warn: "M10 4v7.5M10 15.5v.1",
  busy: "M10 3.5a6.5 6.5 0 1 0 6.5 6.5",
  quiet: "M5.5 10h9",
  info: "M10 9v6.5M10 4.5v.1",
  chevron: "M7.5 4.5L13 10l-5.5 5.5",
  empty: "M3 11l2.5-7h9l2.5 7v5H3zM3 11h4.5l1 2h3l1-2H17",
  lock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": true }, h("path", { d: PATHS[name] }));
