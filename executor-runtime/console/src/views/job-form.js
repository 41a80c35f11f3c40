// Creating and editing a job, with its next fire times beside the form.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { fullTime, now, relative } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView, lookup, session } from "../lib/live.js";
import { go, to } from "../lib/router.js";
import { card, empty, notice, pageHead, plainCard } from "../parts/basics.js";
import { field, select } from "../parts/controls.js";
import { Editor } from "../parts/editor.js";
import { AFTER, DATES, POOL, RARE, RUNNING, SCHEDULES, TIMING, ZONE, ours } from "./job-fields.js";
import { ownedElsewhere } from "./job.js";

/** @import {Field} from "../parts/editor.js" */
/** @import {Job, Page} from "../types.js" */

/** @type {Field} */
const NAME = { key: "name", label: t("Name") };
/** @type {Field} */
const HANDLER = { key: "handler", label: t("Handler"), hint: t("The job starts from this function's settings.") };
/** The backends that preview a whole schedule. Under any other, only a cron expression can be. */
const PLANNERS = ["embedded", "zookeeper"];
/** It is then asked for again, as its first times may have passed. */
const PREVIEW_LASTS_MS = 10_000;

/** @param {{schedule: Record<string, string>, round: number}} question @returns {Promise<{items: string[], warnings?: string[]}>} */
async function askForTimes({ schedule }) {
  const whole = PLANNERS.includes(session().backend) ? await get("schedule", schedule) : {};
  const cron = schedule.cron ? await get("cron", { expr: schedule.cron, zone: schedule.zone }) : {};
  return { items: [], ...cron, ...whole };
}

/** @param {string} [name] A new job has none. */
export function jobFormView(name) {
  const creates = name === undefined;
  const editor = new Editor(creates ? "jobs" : path`jobs/${name}`, { creates, applied: (job) => go(to.job(job.name)) });
  const nextTimes = lookup(askForTimes);
  /** The kind of schedule that was picked, which may have no value yet. @type {string | undefined} */
  let picked;

  const kind = () => SCHEDULES.find((field) => editor.text(field)) ?? SCHEDULES.find(({ key }) => key === picked);

  function schedule() {
    const chosen = kind();
    const pick = (/** @type {string} */ key) => {
      picked = key;
      SCHEDULES.filter((field) => field.key !== key && editor.text(field)).forEach((field) => editor.set(field, ""));
    };
    // Emptying the value must not take its field away.
    picked = chosen?.key;
    const options = SCHEDULES.map(({ key, label }) => /** @type {[string, string]} */ ([key, label]));
    return [
      field(t("Fires"), select(chosen?.key ?? "", pick, [["", t("When triggered, or after other jobs")], ...options])),
      editor.fields(chosen ? [chosen, ZONE, AFTER] : [AFTER]),
      chosen && h("details", h("summary", t("Dates and delays")), editor.fields([...DATES, ...TIMING])),
    ];
  }

  function times() {
    const chosen = kind();
    const isKnown = chosen && chosen.key !== "delay" && editor.text(chosen).trim();
    const zone = editor.text(ZONE).trim() || (session().zone ?? undefined);
    const asked = isKnown ? [chosen, ...DATES].map((field) => [field.key, editor.text(field).trim()]) : null;
    const { answer, error, isPending } = nextTimes(
      asked && { schedule: { ...Object.fromEntries(asked), zone }, round: Math.floor(now() / PREVIEW_LASTS_MS) },
    );
    if (chosen?.key === "delay") return h("p.muted", t("Each time is counted from the end of the fire before."));
    if (error) return notice("bad", error.message);
    if (!answer) return h("p.muted", isPending ? t("Checking…") : t("The times appear here as you type a schedule."));
    const row = (/** @type {string} */ time) =>
      h("li", h("time", fullTime(time, zone)), h("span.muted", relative(time)));
    return [
      answer.warnings?.map((warning) => notice("warn", warning)),
      answer.items.length > 0
        ? h("ol.times", answer.items.map(row))
        : notice("warn", t("This schedule will never fire.")),
    ];
  }

  return defineView({
    title: creates ? t("New job") : t("Edit {name}", { name }),
    /** @returns {Promise<[Job | null, Page<{name: string}>, Page<{name: string}>]>} */
    load: (get) =>
      Promise.all([creates ? null : get(path`jobs/${name}`), get("pools"), creates ? get("handlers") : { items: [] }]),
    draw([job, pools, handlers]) {
      const { can_write, schedule_owner: owner } = session();
      /** @type {[string, string][]} */
      const parents = [[t("Jobs"), to.view("jobs")]];
      if (!creates) parents.push([name, to.job(name)]);
      const head = (/** @type {import("../lib/dom.js").Child} */ actions) =>
        pageHead(creates ? t("New job") : t("Edit"), { parents, actions });
      if (!can_write)
        return [
          head(null),
          plainCard(empty(t("This token only reads"), t("Sign in with admin.token to make changes."))),
        ];

      editor.begin(job, !creates || !!(editor.text(NAME) && editor.text(HANDLER)));
      const names = (/** @type {Page<{name: string}>} */ { items }) => items.map((item) => item.name);
      const section = (/** @type {string} */ title, /** @type {import("../lib/dom.js").Child} */ body) =>
        card(title, h("div.stack.padded", body));
      return [
        head(editor.resetAll()),
        editor.form("form.split", [
          h(
            "div.stack",
            creates && section(t("Job"), editor.fields([NAME, { ...HANDLER, choices: names(handlers) }])),
            owner ? ownedElsewhere(owner) : section(t("Schedule"), schedule()),
            section(t("How it runs"), [
              editor.fields([{ ...POOL, choices: names(pools) }, ...ours(RUNNING)]),
              h("details", h("summary", t("More settings")), editor.fields(ours(RARE))),
            ]),
          ),
          h("div.stack.sticky", !owner && section(t("Next fires"), times()), section(t("Review"), editor.review())),
        ]),
      ];
    },
  });
}
