// Which view each address has, and the sections of the navigation.

import { t } from "./lib/i18n.js";
import { defineView } from "./lib/live.js";
import { to } from "./lib/router.js";
import { empty, linkButton, pageHead, plainCard } from "./parts/basics.js";
import { channelsView, firingView, historyView, silencesView } from "./views/alerts.js";
import { auditView, configView } from "./views/audit.js";
import { clusterView } from "./views/cluster.js";
import { graphView } from "./views/graph.js";
import { jobFormView } from "./views/job-form.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { overviewView } from "./views/overview.js";
import { poolView } from "./views/pool.js";
import { poolsView } from "./views/pools.js";
import { rulesView } from "./views/rules.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";

/** @type {{view: string, title: string, icon: import("./parts/icons.js").IconName, key: string}[]} */
export const SECTIONS = [
  { view: "", title: t("Overview"), icon: "overview", key: "o" },
  { view: "pools", title: t("Pools"), icon: "pools", key: "p" },
  { view: "jobs", title: t("Jobs"), icon: "jobs", key: "j" },
  { view: "runs", title: t("Runs"), icon: "runs", key: "r" },
  { view: "graph", title: t("Dependencies"), icon: "graph", key: "d" },
  { view: "alerts", title: t("Alerts"), icon: "alerts", key: "a" },
  { view: "cluster", title: t("Cluster"), icon: "cluster", key: "c" },
  { view: "audit", title: t("Audit"), icon: "audit", key: "t" },
];

/** A `*` stands for a name, which the view is given. @type {Map<string, (name: string) => import("./lib/live.js").View<any>>} */
const VIEWS = new Map(
  Object.entries({
    "": overviewView,
    pools: poolsView,
    "pools/*": poolView,
    jobs: jobsView,
    "jobs/*": jobView,
    "jobs/*/edit": jobFormView,
    "new-job": () => jobFormView(),
    runs: runsView,
    "runs/*": runView,
    graph: graphView,
    cluster: clusterView,
    alerts: firingView,
    "alerts/history": historyView,
    "alerts/silences": silencesView,
    "alerts/channels": channelsView,
    "alerts/rules": rulesView,
    audit: auditView,
    "audit/config": configView,
  }),
);

const unknownView = () =>
  defineView({
    title: t("Not found"),
    load: async () => null,
    draw: () => [
      pageHead(t("Not found")),
      plainCard(empty(t("The console has no such page"), null, linkButton(t("Overview"), to.view("")))),
    ],
  });

/** @param {string} where */
export function viewAt(where) {
  const segments = where.split("/");
  const named = segments.length > 1 ? VIEWS.get(segments.with(1, "*").join("/")) : undefined;
  // Unlike `decodeURIComponent`, this does not throw on a link that was cut short.
  const name = new URLSearchParams(`name=${segments[1]?.replace(/[+&]/g, encodeURIComponent)}`).get("name") ?? "";
  return (named ?? VIEWS.get(where) ?? unknownView)(name);
}

/** @param {string} where */
export const sectionAt = (where) => (where === "new-job" ? "jobs" : where.split("/")[0]);
