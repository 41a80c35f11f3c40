// A job's settings, as its page shows them and its form edits them.

import { t } from "../lib/i18n.js";
import { session } from "../lib/live.js";
import { commaList, orNull } from "../parts/editor.js";

/** @import {Field} from "../parts/editor.js" */

/** A job has at most one of these. @type {Field[]} */
export const SCHEDULES = [
  { key: "cron", label: t("Cron expression"), example: "0 0 2 * * ?", read: orNull },
  { key: "every", label: t("Fixed rate"), example: "15m", read: orNull },
  { key: "delay", label: t("Fixed delay"), example: "30s", read: orNull },
  { key: "at", label: t("Once"), example: "2030-03-01 02:30", read: orNull },
];

/** @type {Field} */
export const ZONE = {
  key: "zone",
  label: t("Time zone"),
  read: orNull,
  suggestions: ["UTC", ...Intl.supportedValuesOf("timeZone")],
};

/** @type {Field} */
export const AFTER = {
  key: "after",
  label: t("After these jobs"),
  hint: t("Names, with commas between them."),
  read: commaList,
};

/** What else decides the fire times. @type {Field[]} */
export const DATES = [
  { key: "start", label: t("First day"), example: "2030-03-01", read: orNull },
  { key: "end", label: t("Last day"), example: "2030-12-31", read: orNull },
  { key: "exclude", label: t("Excluded days"), example: "SAT..SUN, 12-25", read: commaList },
];

/** @type {Field[]} */
export const TIMING = [
  { key: "jitter", label: t("Random delay"), example: "5m", read: orNull },
  { key: "misfire", label: t("After missed fires"), choices: ["fire-once", "skip"] },
  { key: "wait_limit", label: t("Longest wait for other jobs"), example: "3h", read: orNull },
];

/** @type {Field} */
export const POOL = { key: "pool", label: t("Pool") };

/** @type {Field[]} */
export const RUNNING = [
  { key: "shards", label: t("Shards") },
  { key: "timeout", label: t("Time-out"), example: "20m", read: orNull },
  { key: "overlap", label: t("If still running"), choices: ["skip", "queue", "replace", "allow"] },
  { key: "retries", label: t("Retries") },
  {
    key: "route",
    label: t("Routing"),
    choices: ["shard", "broadcast", "round-robin", "random", "consistent-hash", "least-busy"],
  },
  { key: "labels", label: t("Labels"), example: "gpu", read: commaList },
  { key: "params", label: t("Parameters"), isLong: true },
];

/** @type {Field[]} */
export const RARE = [
  { key: "retry_backoff", label: t("First retry after") },
  { key: "retry_max_backoff", label: t("Longest retry wait") },
  { key: "retry_jitter", label: t("Retry jitter"), hint: t("From 0 to 1.") },
  { key: "interrupted", label: t("If cut off by a restart"), choices: ["rerun", "fail"] },
  { key: "isolation", label: t("Isolation"), choices: ["thread", "process"] },
  {
    key: "shard_params",
    label: t("Shard parameters"),
    hint: t("One line for each shard."),
    isLong: true,
    write: (lines) => lines?.join("\n") ?? "",
    read: (text) => (text.trim() ? text.trimEnd().split("\n") : []),
  },
];

const WITH_THE_SCHEDULE = [
  "shards",
  "shard_params",
  "retries",
  "retry_backoff",
  "retry_max_backoff",
  "retry_jitter",
  "interrupted",
];
const OF_A_CLUSTER = ["route", "labels"];

/** Those that have an effect here. Whoever owns the schedules also deals out the shards and retries them. @param {Field[]} fields */
export function ours(fields) {
  const { schedule_owner, backend } = session();
  const idle = [...(schedule_owner ? WITH_THE_SCHEDULE : []), ...(backend === "zookeeper" ? [] : OF_A_CLUSTER)];
  return fields.filter(({ key }) => !idle.includes(key));
}
