// Changes to settings: what differs, the audit trail's entries, and taking one back.

import { path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dayAndClock, settingText } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { auditAction } from "../lib/words.js";
import { ago, card, chip } from "./basics.js";
import { action } from "./controls.js";
import { attempt, openDialog, toast } from "./overlays.js";

/** @import {AuditEntry, Changed, Difference} from "../types.js" */

/** @param {unknown} value */
const shown = (value) => settingText(value) || t("(none)");

/** @param {Difference[]} changes */
export const differences = (changes) =>
  h(
    "ul.differences",
    changes.map(({ key, old, new: value }) =>
      h("li", { key }, h("code", key), " ", settingText(old) && [h("del", shown(old)), " → "], h("ins", shown(value))),
    ),
  );

/** @param {number} entry */
async function revert(entry) {
  await send("POST", path`audit/${entry}/revert`);
  toast(t("The change was undone."));
}

/** Says that a change was made, and offers to take it back. @param {string} text @param {Changed} reply */
export function toastChange(text, { audit_id }) {
  toast(text, { undo: audit_id === null ? undefined : () => attempt(() => revert(audit_id)) });
}

/** @param {AuditEntry} entry */
export function undoButton({ id, subject, changes }) {
  const reversed = changes.map(({ key, old, new: value }) => ({ key, old: value, new: old }));
  const confirm = () =>
    openDialog({
      title: t("Undo the change to {subject}?", { subject }),
      body: () => differences(reversed),
      confirm: t("Undo"),
      submit: () => revert(id),
    });
  return subject !== "*" && changes.length > 0 && action(t("Undo"), confirm, { class: "small" });
}

/** @param {AuditEntry} entry */
export const remarks = ({ reason, expires_at }) => [
  reason && h("p", reason),
  expires_at && h("p.muted", t("Until {time}", { time: dayAndClock(expires_at) })),
];

/** @param {string} subject @param {AuditEntry[]} entries */
export function recentChanges(subject, entries) {
  const item = (/** @type {AuditEntry} */ entry) =>
    h(
      "li",
      { key: entry.id },
      h(
        "div.grow",
        h("div.row", chip(auditAction(entry.action)), h("span.muted", ago(entry.time), " · ", entry.source)),
        entry.action !== "create" && differences(entry.changes),
        remarks(entry),
      ),
      undoButton(entry),
    );
  const all = h("a", { href: to.view("audit", { subject }) }, t("Audit trail"));
  return entries.length > 0 && card(t("Recent changes"), h("ul.list", entries.map(item)), all);
}

/** Where a subject of the audit trail, such as `alerts.pools.db`, is edited. @param {string} subject */
export function subjectLink(subject) {
  const [, rules, kind, name] = /^(alerts)?\.?(?:(pool|job)s\.(.+))?$/s.exec(subject) ?? [];
  if (rules) return h("a.name", { href: to.view("alerts/rules", kind ? { [kind]: name } : {}) }, subject);
  return name ? h("a.name", { href: kind === "pool" ? to.pool(name) : to.job(name) }, subject) : subject;
}
