// One run: how it went, its log, and the other runs of its fire.

import { path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { defineView, session } from "../lib/live.js";
import { to } from "../lib/router.js";
import { cause, hasEnded, runStatus, toneOf } from "../lib/words.js";
import { card, factsCard, linkButton, meter, notice, pageHead, stateBadge, table, when } from "../parts/basics.js";
import { action } from "../parts/controls.js";
import { attemptOf, durationOf, outcomeOf, runActions, shardOf } from "../parts/fires.js";
import { Log } from "../parts/log.js";
import { openDialog, toast } from "../parts/overlays.js";

/** @import {Page, Run} from "../types.js" */

/** How a message tells of sub-tasks. The first few errors follow it. */
const SUB_TASKS = /(?:^|; )(\d+) of (\d+) sub-tasks failed[^:;]*: /;

/** @param {Run} run */
function result({ status, message }) {
  const found = SUB_TASKS.exec(message);
  if (!found) return message && notice(toneOf(status), runStatus(status), h("span.text", message));
  const own = message.slice(0, found.index);
  const errors = message.slice(found.index + found[0].length).split("; ");
  const title = t("{failed} of {total} sub-tasks failed", { failed: Number(found[1]), total: Number(found[2]) });
  return [
    own && notice(toneOf(status), runStatus(status), h("span.text", own)),
    notice(
      status === "succeeded" ? "warn" : "bad",
      title,
      errors.map((error) => h("span.text", error)),
    ),
  ];
}

/** @param {Run} run */
function abandonment({ id, abandoned }) {
  const confirm = () =>
    openDialog({
      title: t("Release the shard?"),
      body: () => h("p", t("New runs of this shard will start while the abandoned code may still be working.")),
      confirm: t("Release"),
      isDestructive: true,
      async submit() {
        await send("POST", path`runs/${id}/release`);
        toast(t("The shard was released."));
      },
    });
  const detail = t("It ignored the interrupt. The shard does not start again until it returns or is released.");
  return abandoned && notice("warn", t("This run's code is still running"), detail, action(t("Release"), confirm));
}

/** @param {Run} run */
const particulars = (run) =>
  factsCard([
    [t("Fire time"), when(run.fire_time)],
    [t("Cause"), cause(run.cause)],
    run.not_before ? [t("Not before"), when(run.not_before)] : [t("Accepted"), when(run.queued_at)],
    [t("Started"), when(run.started_at)],
    [t("Took"), durationOf([run])],
    [t("Id"), h("code", run.id)],
    !!run.progress && [t("Progress"), meter(run.progress, t("Progress"), toneOf(run.status))],
    !!run.params && [t("Parameters"), h("code.text", { tabindex: 0 }, run.params)],
  ]);

/** @param {Run[]} runs @param {Run} current */
const siblings = (runs, current) =>
  table(runs, (run) => ({ key: run.id, class: run.id === current.id && "current" }), [
    {
      title: t("Run"),
      kind: "head",
      cell: (run) => [
        h("a", { href: to.run(run.id), "aria-current": run.id === current.id ? "page" : null }, shardOf(run)),
        " ",
        h("span.muted", attemptOf(run)),
      ],
    },
    { title: t("Status"), cell: (run) => stateBadge(run.status) },
    { title: t("Took"), kind: "number", cell: (run) => durationOf([run]) },
    { title: t("Result"), kind: "wide", cell: outcomeOf },
  ]);

/** @param {string} id */
export function runView(id) {
  const log = new Log(id);
  return defineView({
    title: t("Run {id}", { id }),
    /** @returns {Promise<[Run, Page<Run>, void]>} */
    load: (get) => Promise.all([get(path`runs/${id}`), get(path`runs/${id}/fire`), log.load(get)]),
    isMoving: ([run]) => !hasEnded(run.status),
    draw([run, fire]) {
      const isInExecution = session().backend === "embedded" && run.origin !== run.fire_id;
      return [
        pageHead(run.job, {
          parents: [[t("Runs"), to.view("runs")]],
          badges: stateBadge(run.status),
          note: [run.shard_total > 1 && shardOf(run), attemptOf(run)].filter(Boolean).join(" · "),
          actions: [
            runActions(run),
            run.next_run && linkButton(t("Next attempt"), to.run(run.next_run)),
            linkButton(t("Open job"), to.job(run.job)),
            isInExecution && linkButton(t("Show the graph"), to.view("graph", { job: run.job, execution: run.origin })),
          ],
        }),
        h("div.stack.results", result(run), abandonment(run)),
        particulars(run),
        log.draw(),
        fire.items.length > 1 && card(t("Shards and attempts"), siblings(fire.items, run)),
      ];
    },
  });
}
