// The history of runs. The executor filters and pages it.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { defineView, session } from "../lib/live.js";
import { route, setFilter, to } from "../lib/router.js";
import { runStatus } from "../lib/words.js";
import { empty, linkButton, pageHead, pager, plainCard } from "../parts/basics.js";
import { filter, input } from "../parts/controls.js";
import { fireTable } from "../parts/fires.js";

/** @import {JobBrief, Page, Run} from "../types.js" */

const PAGE = 100;
const SUGGESTIONS = 20;

/** The address has the instant, so that a link means the same in another zone. @param {string} name @param {string} label */
function timeFilter(name, label) {
  const time = new Date(route().query[name] ?? NaN);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? "";
  const set = (/** @type {string} */ text) => setFilter({ [name]: new Date(text).toJSON() });
  return h("label.inline", { key: name }, label, input(local, set, { type: "datetime-local" }));
}

export function runsView() {
  const fires = fireTable();
  return defineView({
    title: t("Runs"),
    /** @returns {Promise<[Page<Run>, Page<JobBrief>]>} */
    load(get) {
      const { job, status, since, until, cursor } = route().query;
      return Promise.all([
        get("runs", { job, status, since, until, cursor, limit: PAGE }),
        get("jobs", { search: job, limit: SUGGESTIONS }),
      ]);
    },
    draw([{ items, next_cursor }, jobs]) {
      const { query } = route();
      const isFiltered = Object.keys(query).length > 0;
      const jobProps = {
        type: "search",
        list: "job-names",
        placeholder: t("Job's name"),
        "aria-label": t("Job's name"),
      };
      const none = isFiltered
        ? empty(t("No run matches"), null, linkButton(t("Clear filters"), to.view("runs")))
        : empty(t("Nothing has run yet"), t("Runs appear here when a job fires or is triggered."));
      const cluster = [
        t("These are this node's runs."),
        " ",
        h("a", { href: to.view("cluster") }, t("See the cluster's")),
      ];
      return [
        pageHead(t("Runs"), { note: session().backend === "zookeeper" && cluster }),
        h(
          "div.filters",
          input(query.job ?? "", (job) => setFilter({ job }), jobProps),
          h(
            "datalist",
            { id: "job-names" },
            jobs.items.map(({ name }) => h("option", { key: name, value: name })),
          ),
          filter("status", t("Status"), [["", t("Any status")], ...Object.entries(runStatus.table)]),
          timeFilter("since", t("From")),
          timeFilter("until", t("Until")),
        ),
        plainCard([items.length > 0 ? fires(items) : none, pager(next_cursor)]),
      ];
    },
  });
}
