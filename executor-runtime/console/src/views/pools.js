// Every pool at a glance.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { age, compact, count } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView } from "../lib/live.js";
import { meter, nothing, pageHead, plainCard, poolLink, table } from "../parts/basics.js";
import { sparkline } from "../parts/chart.js";

/** @import {Get} from "../lib/live.js" */
/** @import {History, Page, Pool} from "../types.js" */

/** @typedef {{pool: Pool, history?: History}} Row */

const MOST_HISTORIES = 24;

/** By name, but those with a queue first. The first few come with their history. @param {Get} get @param {number} histories @returns {Promise<Row[]>} */
export async function loadPools(get, histories) {
  /** @type {Page<Pool>} */
  const { items } = await get("pools");
  const isBehind = (/** @type {Pool} */ pool) => Number((pool.stats.oldest_queued_seconds ?? 0) > 1);
  const row = async (/** @type {Pool} */ pool, /** @type {number} */ index) => ({
    pool,
    history: index < histories ? await get(path`pools/${pool.name}/history`) : undefined,
  });
  return Promise.all(items.toSorted((a, b) => isBehind(b) - isBehind(a)).map(row));
}

/** Tasks that ended each second, whatever their outcome. @param {History} history */
export const throughput = ({ time, outcomes }) =>
  time.map((_, index) => outcomes.reduce((sum, outcome) => sum + outcome.per_second[index], 0));

/** @param {Pool} pool */
export const oldestOf = ({ stats }) =>
  stats.oldest_queued_seconds === null ? null : t("oldest {span}", { span: age(stats.oldest_queued_seconds) });

/** @param {Row} row */
function traffic({ history }) {
  if (!history) return nothing();
  const rates = throughput(history);
  return h(
    "span.row.tight",
    sparkline(rates.length > 1 ? rates : [0, 0], t("The last 5 minutes")),
    compact(rates.at(-1) ?? 0),
  );
}

/** @param {Row[]} rows */
export const poolTable = (rows) =>
  table(rows, ({ pool }) => ({ key: pool.name }), [
    { title: t("Pool"), kind: "head", cell: ({ pool }) => poolLink(pool.name) },
    {
      title: t("Busy threads"),
      cell: ({ pool: { stats, max_threads } }) =>
        meter(
          { done: stats.active, total: max_threads },
          t("Busy threads"),
          stats.active >= max_threads ? "warn" : "busy",
        ),
    },
    {
      title: t("Queued"),
      kind: "number",
      cell: ({ pool }) => [count(pool.stats.queue_depth), h("span.below", oldestOf(pool))],
    },
    { title: t("Tasks a second"), cell: traffic },
  ]);

export const poolsView = () =>
  defineView({
    title: t("Pools"),
    load: (get) => loadPools(get, MOST_HISTORIES),
    draw: (rows) => [pageHead(t("Pools")), plainCard(poolTable(rows))],
  });
