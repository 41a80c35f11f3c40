// Charts of a pool's history. uPlot is loaded when the first one is shown.

import { h } from "../lib/dom.js";
import { NOTHING, clock } from "../lib/format.js";
import { locale } from "../lib/i18n.js";

/** @import uPlot from "../../vendor/uplot/uPlot.esm.js" */
/** @import {Widget} from "../lib/dom.js" */

/** @typedef {{label: string, colour: string, values: (number | null)[], look?: "area" | "limit"}} Series */
/** @typedef {{time: number[], series: Series[], spell: (value: number) => string, isWhole?: boolean}} Chart */

/** Each stands out on the light page and on the dark one. */
export const COLOURS = {
  blue: "#3f7cf0",
  green: "#1f9d63",
  red: "#e5484d",
  amber: "#cf8600",
  violet: "#9466e8",
  pink: "#d6519f",
  teal: "#159aa8",
  brown: "#a9754d",
  grey: "#848c9a",
};

const HEIGHT = 140;
const SHORTEST_SECONDS = 60;
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));

function loadLibrary() {
  // uPlot formats by this as it loads, and throws on what a browser without a locale has there ("en-US@posix").
  Object.defineProperty(navigator, "language", { value: locale, configurable: true });
  return import("../../vendor/uplot/uPlot.esm.js");
}

/** @param {string} title @param {Chart} data */
export function chart(title, data) {
  const latest = (/** @type {Series} */ { label, values }) => `${label} ${spell(data, values.at(-1))}`;
  const summary = `${title}: ${data.series.map(latest).join(", ")}`;
  return h(
    "figure.chart",
    h("figcaption", title),
    h("div", { widget: plot, data, role: "img", "aria-label": summary }),
  );
}

/** @param {Chart} chart @param {number | null | undefined} value */
const spell = (chart, value) => (value === null || value === undefined ? NOTHING : chart.spell(value));

/** @type {Widget} */
function plot(element) {
  /** @type {uPlot | undefined} */
  let drawn;
  /** @type {Chart} */
  let chart;
  let shape = "";
  const size = () => ({ width: element.clientWidth, height: HEIGHT });
  const resizes = new ResizeObserver(() => drawn && drawn.width !== element.clientWidth && drawn.setSize(size()));
  resizes.observe(element);
  return {
    async update(/** @type {Chart} */ latest) {
      chart = latest;
      const { default: Plot } = await loadLibrary();
      if (!element.isConnected) return;
      /** @type {uPlot.AlignedData} */
      const columns = [chart.time, ...chart.series.map((series) => series.values)];
      const wanted = chart.series.map((series) => series.label).join();
      if (drawn && shape === wanted) return drawn.setData(columns);
      drawn?.destroy();
      shape = wanted;
      drawn = new Plot({ ...size(), ...options(chart, element) }, columns, element);
    },
    destroy() {
      resizes.disconnect();
      drawn?.destroy();
    },
  };
}

/** @param {Chart} chart @param {HTMLElement} element @returns {Omit<uPlot.Options, "width" | "height">} */
function options(chart, element) {
  const style = getComputedStyle(element);
  const axis = {
    stroke: () => style.color,
    font: `11px ${style.fontFamily}`,
    grid: { stroke: "#848c9a26", width: 1 },
    ticks: { show: false },
  };
  /** The legend has the value under the pointer, or else the latest. @param {uPlot} plot @param {number} series @param {number | null} index */
  const pointed = (plot, series, index) => plot.data[series].at(index ?? -1);
  return {
    padding: [10, 24, 0, 0],
    cursor: { y: false, drag: { x: false }, sync: { key: "pool" } },
    scales: {
      x: { range: (_, first, last) => (last ? [Math.min(first, last - SHORTEST_SECONDS), last] : [null, null]) },
      y: { range: (_, __, most) => [0, most ? most * 1.1 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 64,
        incrs: [15, 30, 60, 120, 300, 600, 900, 1800],
        values: (_, times, __, ___, step) => times.map((time) => clock(time * 1000).slice(0, step < 60 ? 8 : 5)),
      },
      {
        ...axis,
        size: 52,
        space: 28,
        values: (_, ticks) => ticks.map(chart.spell),
        ...(chart.isWhole && { incrs: WHOLE_STEPS }),
      },
    ],
    series: [
      { label: " ", value: (_, time) => (time ? clock(time * 1000) : "") },
      ...chart.series.map(
        ({ label, colour, look }) =>
          /** @type {uPlot.Series} */ ({
            label,
            stroke: colour,
            width: 1.5,
            fill: look === "area" ? `${colour}26` : undefined,
            dash: look === "limit" ? [5, 5] : undefined,
            points: { show: false, size: 4, fill: colour, filter: alone },
            value: (plot, _, series, index) => spell(chart, pointed(plot, series, index)),
          }),
      ),
    ],
  };
}

/** The points that no line reaches. @param {uPlot} plot @param {number} series */
function alone(plot, series) {
  const values = plot.data[series];
  const has = (/** @type {number} */ index) => typeof values[index] === "number";
  return [...values.keys()].filter((index) => has(index) && !has(index - 1) && !has(index + 1));
}

/** A line with no axes, of two values or more. @param {number[]} values @param {string} label */
export function sparkline(values, label) {
  const most = Math.max(1, ...values);
  const step = 100 / (values.length - 1);
  const line = values.map((value, index) => `${(index * step).toFixed(1)},${(23 - (21 * value) / most).toFixed(1)}`);
  return h(
    "svg.sparkline",
    { viewBox: "0 0 100 24", preserveAspectRatio: "none", role: "img", "aria-label": label },
    h("polygon", { points: ["0,24", ...line, "100,24"].join(" ") }),
    h("polyline", { points: line.join(" ") }),
  );
}
