// What is wrong now, and then how things stand.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView, overview, session } from "../lib/live.js";
import { to } from "../lib/router.js";
import { backendName, ownerName } from "../lib/words.js";
import { alertList } from "../parts/alerts.js";
import { ago, card, empty, jobLink, linkButton, notice, table, tile } from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { historyOf } from "../parts/jobs.js";
import { taskTable } from "../parts/tasks.js";
import { loadPools, poolTable } from "./pools.js";

/** @import {JobBrief, Overview} from "../types.js" */

const POOLS_SHOWN = 8;
const ALERTS_SHOWN = 6;

/** @param {Overview} now */
function verdict({ alerts, stuck_tasks, failing_jobs, backend, problems, ready }) {
  const troubles = [
    alerts.total > 0 && t("{count} alert is firing|{count} alerts are firing", { count: alerts.total }),
    stuck_tasks.total > 0 && t("{count} task is stuck|{count} tasks are stuck", { count: stuck_tasks.total }),
    failing_jobs.total > 0 && t("{count} job is failing|{count} jobs are failing", { count: failing_jobs.total }),
    backend.problem && t("The backend is down"),
    problems.length > 0 && t("The executor is unhealthy"),
    !ready && t("The executor is taking no triggers"),
  ].filter(Boolean);
  const isWell = troubles.length === 0;
  const isGrave = backend.problem || problems.length > 0 || alerts.items.some((alert) => alert.severity === "critical");
  return h(
    "header.verdict",
    { class: isWell ? "good" : isGrave ? "bad" : "warn" },
    icon(isWell ? "good" : "warn"),
    h(
      "div",
      h("h1", isWell ? t("All is well") : t("Needs attention")),
      h("p", isWell ? t("No alert is firing, no task is stuck and no job is failing.") : troubles.join(" · ")),
    ),
  );
}

/** @param {{total: number}} sample @param {string} href */
const seeAll = ({ total }, href) => h("a", { href }, t("See all ({total})", { total }));

/** @param {JobBrief[]} jobs */
const failingJobs = (jobs) =>
  table(jobs, (job) => ({ key: job.name }), [
    { title: t("Job"), kind: "head", cell: (job) => jobLink(job.name) },
    { title: t("Recent runs"), cell: historyOf },
    { title: t("Last success"), cell: (job) => ago(job.last_success) },
    { title: t("Next fire"), cell: (job) => ago(job.next_fire) },
    {
      title: t("Actions"),
      kind: "end",
      cell: (job) => h("a.button.small", { href: to.view("runs", { job: job.name }) }, t("Runs")),
    },
  ]);

/** @param {JobBrief[]} jobs */
function upcoming(jobs) {
  const owner = session().schedule_owner;
  const row = (/** @type {JobBrief} */ job) =>
    h("li", { key: job.name }, h("span.grow", jobLink(job.name)), ago(job.next_fire));
  if (jobs.length > 0) return h("ul.list", jobs.map(row));
  if (owner)
    return empty(t("Set in {owner}", { owner: ownerName(owner) }), t("Schedules and their next times are kept there."));
  return empty(t("Nothing is scheduled"), null, linkButton(t("Jobs"), to.view("jobs")));
}

export const overviewView = () =>
  defineView({
    title: t("Overview"),
    load: (get) => loadPools(get, POOLS_SHOWN),
    draw(pools) {
      const now = overview();
      const { alerts, stuck_tasks: stuck, failing_jobs: failing, backend } = now;
      const details = linkButton(t("Details"), to.view("cluster"));
      return [
        verdict(now),
        backend.problem && notice("bad", t("The backend is down"), backend.problem, details),
        now.problems.map((problem) => notice("bad", t("The executor is unhealthy"), problem)),
        alerts.total > 0 &&
          card(t("Firing alerts"), alertList(alerts.items.slice(0, ALERTS_SHOWN)), seeAll(alerts, to.view("alerts"))),
        stuck.total > 0 &&
          card(
            t("Stuck tasks"),
            taskTable(stuck.items, { namesPool: true }),
            stuck.total > stuck.items.length && seeAll(stuck, to.view("pools")),
          ),
        failing.total > 0 &&
          card(t("Failing jobs"), failingJobs(failing.items), seeAll(failing, to.view("jobs", { show: "failing" }))),
        h(
          "div.tiles",
          tile(t("Runs under way"), count(now.running_runs), { href: to.view("runs", { status: "running" }) }),
          tile(t("Runs queued"), count(now.queued_runs), { href: to.view("runs", { status: "queued" }) }),
          tile(t("Jobs"), count(now.jobs), {
            note: t("{count} paused", { count: now.paused_jobs }),
            href: to.view("jobs"),
          }),
          tile(t("Backend"), backendName(backend.name), {
            note: backend.problem ? t("Down") : t("Working"),
            tone: !!backend.problem && "bad",
            href: to.view("cluster"),
          }),
        ),
        h(
          "div.split",
          card(t("Pools"), poolTable(pools.slice(0, POOLS_SHOWN)), seeAll({ total: pools.length }, to.view("pools"))),
          card(t("Next fires"), upcoming(now.upcoming)),
        ),
      ];
    },
  });
