// The thresholds of alerts: the general ones, a pool's or a job's.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { settingText } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView, session } from "../lib/live.js";
import { route, to } from "../lib/router.js";
import { subjectOf } from "../parts/alerts.js";
import { card, notice } from "../parts/basics.js";
import { Editor, commaList } from "../parts/editor.js";
import { alertsHead } from "./alerts.js";

/** @import {Field} from "../parts/editor.js" */
/** @import {Settings} from "../types.js" */

/** @type {[string, Field[]][]} */
const GROUPS = [
  [
    t("Backlog and saturation"),
    [
      { key: "backlog_wait", label: t("Longest wait") },
      { key: "no_progress", label: t("No task ends for") },
      { key: "backlog_depth", label: t("Queue depth"), hint: t("A share of its capacity, or a number.") },
      { key: "backlog_depth_hold", label: t("That deep for") },
      { key: "saturation", label: t("Share of threads busy") },
      { key: "saturation_hold", label: t("That busy for") },
    ],
  ],
  [
    t("Failures"),
    [
      { key: "failures", label: t("Failures") },
      { key: "timeouts", label: t("Time-outs") },
      { key: "rejections", label: t("Rejections") },
      { key: "window", label: t("Counted over") },
      { key: "failure_rate", label: t("Failure rate") },
      { key: "failure_rate_min", label: t("Outcomes needed for a rate") },
    ],
  ],
  [
    t("Stuck and missed"),
    [
      { key: "stuck_after", label: t("Stuck after at least") },
      { key: "stuck_factor", label: t("Times its usual duration") },
      { key: "stuck_unknown", label: t("With no usual duration") },
      { key: "missed_after", label: t("Fire is late by") },
      { key: "skips", label: t("Skipped fires") },
      { key: "unreachable_after", label: t("Backend is away for") },
    ],
  ],
  [
    t("Sending"),
    [
      { key: "hold", label: t("Hold before firing") },
      { key: "resolve_after", label: t("Calm before resolving") },
      { key: "remind_after", label: t("First reminder") },
      { key: "disable", label: t("Kinds that never fire"), example: "stuck, saturation", read: commaList },
    ],
  ],
];

function rulesRoute() {
  const { pool, job } = route().query;
  if (pool) return path`alerts/rules/pools/${pool}`;
  return job ? path`alerts/rules/jobs/${job}` : "alerts/rules";
}

export function rulesView() {
  let editor = new Editor(rulesRoute());
  return defineView({
    title: t("Alert rules"),
    async load(get) {
      const { pool = null, job = null } = route().query;
      const from = rulesRoute();
      /** @type {Settings} */
      const rules = await get(from);
      return { from, rules, about: { pool, job: pool ? null : job } };
    },
    draw({ from, rules, about }) {
      if (editor.route !== from) editor = new Editor(from);
      editor.begin(rules);
      const general = h("a", { href: to.view("alerts/rules") }, t("General rules"));
      const scope =
        about.pool || about.job
          ? notice("info", subjectOf(about), [t("What is not set here follows the general rules."), " ", general])
          : notice(
              "info",
              t("General rules"),
              t("They hold for every pool and job that has none of its own. The value off turns a rule off."),
            );
      const groups = GROUPS.map(([title, fields]) =>
        card(
          title,
          h(
            "div.padded",
            editor.fields(fields.map((field) => ({ write: (value) => settingText(value ?? "off"), ...field }))),
          ),
        ),
      );
      const review = session().can_write && card(t("Review"), h("div.padded", editor.review()));
      return [
        alertsHead(editor.resetAll()),
        editor.form("form.split", [h("div.stack", groups), h("div.stack.sticky", scope, review)]),
      ];
    },
  });
}
