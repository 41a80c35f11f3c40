// Runs, grouped by the fire that made them.

import { path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NOTHING, age, duration, relative, secondsSince } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { session } from "../lib/live.js";
import { go, to } from "../lib/router.js";
import { cause, hasEnded } from "../lib/words.js";
import { meter, stateBadge, strip, table, when } from "./basics.js";
import { action } from "./controls.js";
import { icon } from "./icons.js";
import { openDialog, toast } from "./overlays.js";

/** @import {Page, Run, RunStatus} from "../types.js" */

/** A fire stands as the first of these that the last attempt of any shard has. @type {RunStatus[]} */
const PRECEDENCE = ["running", "queued", "failed", "timed_out", "lost", "cancelled", "skipped", "succeeded"];
/** A fire with trouble opens by itself, unless it has more runs than this. */
const MOST_OPENED = 16;
const MOST_BARS = 32;

/** @param {Run} run */
export const shardOf = (run) => t("Shard {index} of {total}", { index: run.shard_index, total: run.shard_total });

/** @param {Run} run */
export const attemptOf = (run) => ((run.attempt ?? 1) > 1 ? t("attempt {number}", { number: run.attempt ?? 1 }) : null);

/** From the first start to the last end. @param {Run[]} runs */
export function durationOf(runs) {
  const [first] = runs.flatMap((run) => run.started_at ?? []).sort((a, b) => Date.parse(a) - Date.parse(b));
  if (!first) return NOTHING;
  if (runs.some((run) => !run.ended_at)) return age(secondsSince(first));
  const last = Math.max(...runs.map((run) => Date.parse(run.ended_at ?? first)));
  return last > Date.parse(first) ? duration((last - Date.parse(first)) / 1000) : `<${duration(0.001)}`;
}

/** @param {Run} run */
export function outcomeOf({ status, progress, message, not_before }) {
  if (status === "running" && progress) return meter(progress, t("Progress"));
  if (status === "queued" && not_before) return t("Starts {when}", { when: relative(not_before) });
  return message && h("span.message", { title: message }, message);
}

/** @param {Run} run @param {string} [size] */
export function runActions(run, size = "") {
  const cancel = () =>
    openDialog({
      title: t("Cancel this run of {job}?", { job: run.job }),
      body: () => h("p", t("It is interrupted, with its sub-tasks, and is not retried. Other shards go on.")),
      confirm: t("Cancel run"),
      isDestructive: true,
      async submit() {
        await send("POST", path`runs/${run.id}/cancel`);
        toast(t("The run was told to stop."));
      },
    });
  const rerun = () =>
    openDialog({
      title: t("Rerun {job}?", { job: run.job }),
      body: () =>
        h("p", t("Each shard of this fire that did not succeed runs again, with the same fire time and parameters.")),
      confirm: t("Rerun"),
      async submit() {
        /** @type {Page<Run>} */
        const { items } = await send("POST", path`runs/${run.id}/rerun`);
        toast(t("The rerun was accepted."));
        const next = items.find((other) => other.shard_index === run.shard_index);
        if (next) go(to.run(next.id));
      },
    });
  if (!hasEnded(run.status)) return action(t("Cancel"), cancel, { class: `danger ${size}` });
  return run.status !== "succeeded" && !run.next_run && action(t("Rerun"), rerun, { class: size || "solid" });
}

/** @typedef {{key: string, runs: Run[], latest: Run[], status: RunStatus, isOpen: boolean}} Fire */
/** A fire's own row, or that of one run. A fire with a single run has one row that is both. @typedef {{fire?: Fire, run?: Run}} Row */

/** Makes a table, which remembers the fires that were opened and closed in it. */
export function fireTable() {
  /** @type {Map<string, boolean>} */
  const toggled = new Map();

  /** @param {[string, Run[]]} group @returns {Row[]} */
  function rowsOf([key, unsorted]) {
    const runs = unsorted.toSorted((a, b) => a.shard_index - b.shard_index || a.id - b.id);
    const latest = runs.filter((run, index) => runs[index + 1]?.shard_index !== run.shard_index);
    const status = PRECEDENCE.find((status) => latest.some((run) => run.status === status)) ?? "succeeded";
    const isTroubled = hasEnded(status) && status !== "succeeded";
    const fire = { key, runs, latest, status, isOpen: toggled.get(key) ?? (isTroubled && runs.length <= MOST_OPENED) };
    if (runs.length === 1) return [{ fire, run: runs[0] }];
    return [{ fire }, ...(fire.isOpen ? runs.map((run) => ({ run })) : [])];
  }

  /** @param {Row} row */
  function title({ fire, run }) {
    if (!fire)
      return (
        run && h("span.indented", h("a", { href: to.run(run.id) }, shardOf(run)), " ", h("span.muted", attemptOf(run)))
      );
    const telling = fire.latest.find((run) => run.status === fire.status) ?? fire.runs[0];
    const onclick = () => toggled.set(fire.key, !fire.isOpen);
    const toggle = { onclick, "aria-expanded": fire.isOpen, "aria-label": t("Shards and attempts") };
    return h(
      "span.fire",
      run ? h("span.toggle") : h("button.bare.toggle", toggle, icon("chevron")),
      h("a.name", { href: to.run(telling.id) }, telling.job),
      run && run.shard_total > 1 && h("span.muted", shardOf(run)),
      run && attemptOf(run) && h("span.muted", attemptOf(run)),
    );
  }

  /** @param {Fire} fire */
  function shards({ latest }) {
    const total = latest[0].shard_total;
    const [shown, done] = [latest.length, latest.filter((run) => run.status === "succeeded").length];
    const text =
      shown < total
        ? t("{shown} of {total} shards listed", { shown, total })
        : t("{done} of {total} succeeded", { done, total });
    return h("span.row", shown <= MOST_BARS && strip(latest.map((run) => run.status)), h("span.muted", text));
  }

  return (/** @type {Run[]} */ runs) => {
    const rows = [...Map.groupBy(runs, (run) => `${run.fire_id} ${run.fire_time} ${run.job}`)].flatMap(rowsOf);
    return table(rows, ({ fire, run }) => ({ key: fire?.key ?? run?.id ?? "", class: !fire && "inner" }), [
      { title: t("Run"), kind: "head", cell: title },
      { title: t("Status"), cell: ({ fire, run }) => stateBadge(fire?.status ?? run?.status ?? "") },
      {
        title: t("Fire time"),
        cell: ({ fire }) => fire && [when(fire.runs[0].fire_time), h("span.below", cause(fire.runs[0].cause))],
      },
      { title: t("Took"), kind: "number", cell: ({ fire, run }) => durationOf(run ? [run] : (fire?.runs ?? [])) },
      { title: t("Result"), kind: "wide", cell: ({ fire, run }) => (run ? outcomeOf(run) : fire && shards(fire)) },
      session().can_write && { title: t("Actions"), kind: "end", cell: ({ run }) => run && runActions(run, "small") },
    ]);
  };
}
