// One job: its schedule, its latest fires and its settings.

import { path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, fullTime, settingText } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView, session } from "../lib/live.js";
import { go, to } from "../lib/router.js";
import { ownerName } from "../lib/words.js";
import { alertList } from "../parts/alerts.js";
import {
  ago,
  card,
  empty,
  facts,
  jobLink,
  linkButton,
  notice,
  pageHead,
  poolLink,
  stateBadge,
  tile,
} from "../parts/basics.js";
import { recentChanges, toastChange } from "../parts/changes.js";
import { action } from "../parts/controls.js";
import { values } from "../parts/editor.js";
import { fireTable } from "../parts/fires.js";
import { historyOf, jobActions, resultOf, scheduleOf } from "../parts/jobs.js";
import { openDialog } from "../parts/overlays.js";
import { DATES, RARE, RUNNING, SCHEDULES, TIMING, ZONE, ours } from "./job-fields.js";

/** @import {Alert, AuditEntry, Job, Page, Run} from "../types.js" */

const FIRES_SHOWN = 10;
const MOST_RUNS = 200;

/** @param {string} owner */
export const ownedElsewhere = (owner) =>
  notice(
    "info",
    t("The schedule is set in {owner}", { owner: ownerName(owner) }),
    t("So are its shards and retries. What a trigger from there brings takes the place of the settings here."),
  );

/** @param {Job} job */
function removeButton({ name, overrides }) {
  const confirm = () =>
    openDialog({
      title: t("Remove {name}?", { name }),
      body: () => h("p", t("It will not fire again. Runs that have begun go on, and its history stays.")),
      confirm: t("Remove job"),
      isDestructive: true,
      async submit() {
        toastChange(t("{name} was removed.", { name }), await send("DELETE", path`jobs/${name}`));
        go(to.view("jobs"));
      },
    });
  return overrides.some((layer) => layer.creates) && action(t("Remove"), confirm, { class: "danger" });
}

/** @param {Job} job */
function settings(job) {
  const timing = job.schedule_owner ? [] : [...SCHEDULES, ZONE, ...DATES, ...TIMING];
  const isSet = (/** @type {{key: string}} */ { key }) => settingText(job[key]) !== "";
  const after = (!job.schedule_owner && job.after) || [];
  const rules = h("a", { href: to.view("alerts/rules", { job: job.name }) }, t("Alert rules"));
  const graph = h("a", { href: to.view("graph", { job: job.name }) }, t("Show the graph"));
  return card(
    t("Settings"),
    h(
      "div.padded.stack",
      facts([
        [t("Handler"), h("code", job.handler)],
        [t("Pool"), poolLink(job.pool)],
        after.length > 0 && [t("After these jobs"), h("span.row", after.map(jobLink))],
      ]),
      values(ours([...timing, ...RUNNING, ...RARE]).filter(isSet), job),
    ),
    [after.length > 0 && [graph, "·"], rules],
  );
}

/** @param {string} name */
export function jobView(name) {
  const fires = fireTable();
  return defineView({
    title: name,
    async load(get) {
      /** @type {[Job, Page<Alert>, Page<AuditEntry>]} */
      const [job, alerts, audit] = await Promise.all([
        get(path`jobs/${name}`),
        get("alerts", { job: name, state: "firing", limit: 5 }),
        get("audit", { subject: `jobs.${name}`, limit: 3 }),
      ]);
      /** @type {Page<Run>} */
      const runs = await get("runs", { job: name, limit: Math.min(FIRES_SHOWN * job.shards, MOST_RUNS) });
      return { job, alerts: alerts.items, audit: audit.items, runs: runs.items };
    },
    draw: ({ job, alerts, audit, runs }) => [
      pageHead(name, {
        parents: [[t("Jobs"), to.view("jobs")]],
        badges: job.paused && stateBadge("paused"),
        note: !job.schedule_owner && scheduleOf(job),
        actions: [
          jobActions(job),
          session().can_write && linkButton(t("Edit"), `${to.job(name)}/edit`),
          removeButton(job),
        ],
      }),
      job.schedule_owner && ownedElsewhere(job.schedule_owner),
      h(
        "div.tiles",
        tile(t("Last result"), resultOf(job), { note: historyOf(job) }),
        tile(t("Next fire"), ago(job.paused ? null : job.next_fire), {
          note: !job.paused && job.next_fire && fullTime(job.next_fire),
        }),
        tile(t("Last success"), ago(job.last_success), { note: job.last_success && fullTime(job.last_success) }),
        tile(t("Running"), count(job.runs.running), { note: t("{count} queued", { count: job.runs.queued }) }),
      ),
      alerts.length > 0 && card(t("Firing alerts"), alertList(alerts)),
      card(
        t("Latest fires"),
        runs.length > 0 ? fires(runs) : empty(t("This job has no runs here yet")),
        h("a", { href: to.view("runs", { job: name }) }, t("All runs")),
      ),
      settings(job),
      recentChanges(`jobs.${name}`, audit),
    ],
  });
}
