// A pool's running tasks.

import { path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { age, duration } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { session } from "../lib/live.js";
import { to } from "../lib/router.js";
import { activity } from "../lib/words.js";
import { meter, poolLink, stateBadge, table } from "./basics.js";
import { action } from "./controls.js";
import { openDialog, toast } from "./overlays.js";

/** @typedef {import("../types.js").Task & {pool: string}} Task */

/** @param {Task} task */
const nameOf = (task) => task.name ?? task.job ?? t("Task {id}", { id: String(task.id) });

/** @param {Task} task */
function stateOf({ abandoned, interrupted, stuck }) {
  if (abandoned) return "abandoned";
  if (interrupted) return "stopping";
  return stuck ? "stuck" : "running";
}

/** @param {Task} task */
function cancelButton(task) {
  const confirm = () =>
    openDialog({
      title: t("Cancel {name}?", { name: nameOf(task) }),
      body: () =>
        h("p", t("The task is interrupted. If it has not stopped within the pool's grace, its thread is replaced.")),
      confirm: t("Cancel task"),
      isDestructive: true,
      async submit() {
        await send("POST", path`pools/${task.pool}/tasks/${task.id}/cancel`);
        toast(t("The task was told to stop."));
      },
    });
  return !task.interrupted && !task.abandoned && action(t("Cancel"), confirm, { class: "small danger" });
}

/** @param {Task[]} tasks @param {{namesPool?: boolean}} [options] */
export const taskTable = (tasks, { namesPool = false } = {}) =>
  table(tasks, (task) => ({ key: `${task.pool} ${task.id}` }), [
    {
      title: t("Task"),
      kind: "head",
      cell: (task) => [
        task.run === null ? h("strong", nameOf(task)) : h("a.name", { href: to.run(task.run) }, nameOf(task)),
        h("code.below", task.origin),
      ],
    },
    namesPool && { title: t("Pool"), cell: (task) => poolLink(task.pool) },
    { title: t("State"), cell: (task) => stateBadge(stateOf(task)) },
    { title: t("Age"), kind: "number", cell: (task) => (task.age_seconds < 1 ? duration : age)(task.age_seconds) },
    {
      title: t("Doing"),
      cell: (task) => [
        task.activity &&
          h("span", { title: t("Thread {id}", { id: String(task.thread_id) }) }, activity(task.activity)),
        task.checkpoint && h("span.below", task.checkpoint),
        task.progress && meter(task.progress, t("Progress")),
      ],
    },
    session().can_write && { title: t("Actions"), kind: "end", cell: cancelButton },
  ]);
