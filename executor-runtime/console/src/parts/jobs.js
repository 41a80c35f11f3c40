// What the list of jobs and a job's own page share.

import { get, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { localZone } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { go, to } from "../lib/router.js";
import { ownerName } from "../lib/words.js";
import { ago, chip, stateBadge, strip } from "./basics.js";
import { action, field, input, textarea } from "./controls.js";
import { attempt, openDialog, toast } from "./overlays.js";

/** @import {Job, JobBrief, Page, Run} from "../types.js" */

/** @param {Job} job */
export function scheduleOf(job) {
  if (job.schedule_owner) return chip(t("Set in {owner}", { owner: ownerName(job.schedule_owner) }));
  const own = [
    job.cron && h("code", job.cron),
    job.every && t("Every {span}", { span: job.every }),
    job.delay && t("{span} after the last", { span: job.delay }),
    job.at && t("Once, at {time}", { time: job.at }),
  ].find(Boolean);
  const after = job.after?.length ? t("After {jobs}", { jobs: job.after.join(", ") }) : null;
  return own ? [own, after && h("span.below", after)] : (after ?? h("span.muted", t("Only when triggered")));
}

/** @param {Job} job */
export const nextFireOf = (job) => (job.paused ? stateBadge("paused") : ago(job.next_fire));

/** One shard's success does not hide another's failure. @param {Job} job */
export function resultOf({ failing, last_status }) {
  if (failing && last_status === "succeeded") return stateBadge("failing");
  return last_status ? stateBadge(last_status) : h("span.muted", t("Not yet run"));
}

/** @param {JobBrief} job */
export const historyOf = (job) => strip(job.recent.toReversed());

/** @param {string} name */
async function openTrigger(name) {
  // A list has only the start of long parameters.
  /** @type {Job} */
  const job = await get(path`jobs/${name}`);
  const draft = { params: job.params, fireTime: "" };
  openDialog({
    title: t("Trigger {name}", { name }),
    body: () => [
      h("p.muted", t("Starts {count} run now.|Starts {count} runs now, one for each shard.", { count: job.shards })),
      field(
        t("Parameters"),
        textarea(draft.params, (text) => (draft.params = text), { rows: 4 }),
        t("For this fire only."),
      ),
      field(
        t("Fire time"),
        input(draft.fireTime, (text) => (draft.fireTime = text), { type: "datetime-local", step: 1 }),
        t("Optional: a past time to make up for, in {zone}.", { zone: localZone }),
      ),
    ],
    confirm: t("Trigger"),
    async submit() {
      const fire_time = draft.fireTime ? new Date(draft.fireTime).toISOString() : undefined;
      /** @type {Page<Run>} */
      const { items } = await send("POST", path`jobs/${name}/trigger`, { params: draft.params, fire_time });
      toast(t("{name} was triggered.", { name }));
      // In a cluster the runs may be on other nodes.
      if (items.length > 0) go(to.run(items[0].id));
    },
  });
}

/** @param {Job} job @param {string} [size] */
export function jobActions({ name, paused }, size) {
  const toggle = async () => {
    await send("POST", paused ? path`jobs/${name}/resume` : path`jobs/${name}/pause`);
    toast(paused ? t("{name} was resumed.", { name }) : t("{name} was paused.", { name }));
  };
  return [
    action(t("Trigger"), () => attempt(() => openTrigger(name)), { class: size ?? "solid" }),
    action(paused ? t("Resume") : t("Pause"), () => attempt(toggle), { key: "pause", class: size }),
  ];
}
