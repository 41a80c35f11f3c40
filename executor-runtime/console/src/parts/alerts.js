// Alerts in a list, and silencing them.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { age, secondsSince } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { alertKind, toneOf } from "../lib/words.js";
import { chip, jobLink, poolLink, prose, stateBadge } from "./basics.js";
import { SPANS, action, field, input, select } from "./controls.js";

import { openDialog, toast } from "./overlays.js";

/** @import {Alert} from "../types.js" */

/** @param {{pool: string | null, job: string | null}} about */
export const subjectOf = ({ pool, job }) => [
  job !== null && h("span.subject", t("Job"), " ", jobLink(job)),
  pool !== null && h("span.subject", t("Pool"), " ", poolLink(pool)),
];

/** @param {Alert} alert */
function item(alert) {
  const run = alert.tasks.find((task) => task.run !== null)?.run;
  // The button leads there.
  const advice = run ? alert.advice?.replace(/Its log is at \S+/, "") : alert.advice;
  return h(
    "li.alert",
    { key: alert.fingerprint, class: toneOf(alert.severity) },
    h(
      "div.grow",
      h(
        "div.row",
        stateBadge(alert.severity),
        h("strong", alertKind(alert.kind)),
        subjectOf(alert),
        h("span.muted", t("for {span}", { span: age(secondsSince(alert.started_at)) })),
        alert.silenced && chip(t("Silenced")),
      ),
      h("p", prose(alert.summary)),
      advice && h("p.muted", prose(advice)),
    ),
    h(
      "div.row",
      run && h("a.button.small", { href: to.run(run) }, t("Open run")),
      !alert.silenced && action(t("Silence"), () => openSilence(alert), { class: "small" }),
    ),
  );
}

/** @param {Alert[]} alerts */
export const alertList = (alerts) => h("ul.list", alerts.map(item));

/** @returns {[string, string][]} */
export const kindOptions = () => [["", t("Any kind")], ...Object.entries(alertKind.table)];

/** @param {Alert} [like] */
export function openSilence(like) {
  const draft = { kind: like?.kind ?? "", pool: like?.pool ?? "", job: like?.job ?? "", ttl: "1h", reason: "" };
  const set = (/** @type {keyof typeof draft} */ key) => (/** @type {string} */ text) => (draft[key] = text);
  openDialog({
    title: t("Silence alerts"),
    body: () => [
      h("p.muted", t("Matching alerts stay in the console, but are not sent.")),
      h(
        "div.fields",
        field(t("Kind"), select(draft.kind, set("kind"), kindOptions())),
        field(t("Duration"), select(draft.ttl, set("ttl"), SPANS)),
        field(t("Pool"), input(draft.pool, set("pool"), { placeholder: t("Any") })),
        field(t("Job"), input(draft.job, set("job"), { placeholder: t("Any") })),
      ),
      field(t("Reason"), input(draft.reason, set("reason"), { autofocus: true })),
    ],
    confirm: t("Silence"),
    async submit() {
      await send(
        "POST",
        "silences",
        Object.fromEntries(Object.entries(draft).map(([key, text]) => [key, text.trim() || undefined])),
      );
      toast(t("The silence is in force."));
    },
  });
}
