// The list of jobs. The executor filters and pages it.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { defineView, overview, session } from "../lib/live.js";
import { route, setFilter, to, withQuery } from "../lib/router.js";
import { badge, empty, jobLink, linkButton, pageHead, pager, plainCard, table, tabs } from "../parts/basics.js";
import { button, filter } from "../parts/controls.js";
import { historyOf, jobActions, nextFireOf, resultOf, scheduleOf } from "../parts/jobs.js";

/** @import {Job, Page} from "../types.js" */

const PAGE = 50;

/** @param {Job[]} jobs */
const jobTable = (jobs) =>
  table(jobs, (job) => ({ key: job.name }), [
    {
      title: t("Job"),
      kind: "head",
      cell: (job) => [
        jobLink(job.name),
        job.shards > 1 && !job.schedule_owner && h("span.below", t("{count} shards", { count: job.shards })),
      ],
    },
    { title: t("Schedule"), cell: scheduleOf },
    { title: t("Next fire"), cell: nextFireOf },
    {
      title: t("Last result"),
      cell: (job) => h("span.row", resultOf(job), job.runs.running > 0 && badge("busy", t("Running"))),
    },
    { title: t("Recent runs"), cell: historyOf },
    session().can_write && { title: t("Actions"), kind: "end", cell: (job) => jobActions(job, "small") },
  ]);

const noJobs = () =>
  overview().jobs > 0
    ? empty(t("No job matches"), null, linkButton(t("Clear filters"), to.view("jobs")))
    : empty(
        t("There are no jobs yet"),
        t("Put #[job_handler] on a function, or add a [jobs.NAME] section to the config."),
      );

export const jobsView = () =>
  defineView({
    title: t("Jobs"),
    /** @returns {Promise<Page<Job> & {total: number}>} */
    load(get) {
      const { search, pool, show, cursor } = route().query;
      return get("jobs", {
        search,
        pool,
        cursor,
        limit: PAGE,
        failing: show === "failing" || null,
        paused: show === "paused" || null,
      });
    },
    draw({ items, total, next_cursor }) {
      const { show = "", pool } = route().query;
      /** @param {string} text @param {string} value @returns {[string, string, boolean]} */
      const tab = (text, value) => [text, withQuery({ show: value, cursor: null }), show === value];
      return [
        pageHead(t("Jobs"), {
          actions: session().can_write && h("a.button.solid", { href: to.view("new-job") }, t("New job")),
        }),
        h(
          "div.filters",
          filter("search", t("Search by name")),
          tabs(t("Filter"), [tab(t("All"), ""), tab(t("Failing"), "failing"), tab(t("Paused"), "paused")]),
          pool && button(`${t("Pool")} ${pool} ×`, () => setFilter({ pool: null })),
        ),
        plainCard(
          items.length > 0
            ? [jobTable(items), pager(next_cursor, t("{count} job|{count} jobs", { count: total }))]
            : noJobs(),
        ),
      ];
    },
  });
