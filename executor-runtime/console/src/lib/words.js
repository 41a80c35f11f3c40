// The API's enumerations in the reader's language, and the colour of each.

import { t } from "./i18n.js";

/** @typedef {"good" | "bad" | "warn" | "busy" | "info" | "quiet"} Tone */

/** A later executor may know values that this table does not. @param {Record<string, string>} table */
const words = (table) => Object.assign((/** @type {string} */ value) => table[value] ?? value, { table });

export const runStatus = words({
  queued: t("Queued"),
  running: t("Running"),
  succeeded: t("Succeeded"),
  failed: t("Failed"),
  timed_out: t("Timed out"),
  cancelled: t("Cancelled"),
  skipped: t("Skipped"),
  lost: t("Lost"),
});

export const stateName = words({
  ...runStatus.table,
  waiting: t("Waiting"),
  panicked: t("Panicked"),
  queue_timed_out: t("Timed out in the queue"),
  evicted: t("Evicted"),
  rejected: t("Rejected"),
  aborted: t("Aborted"),
  critical: t("Critical"),
  warning: t("Warning"),
  info: t("Notice"),
  resolved: t("Resolved"),
  untried: t("Untried"),
  ok: t("Working"),
  failing: t("Failing"),
  paused: t("Paused"),
  stuck: t("Stuck"),
  stopping: t("Stopping"),
  abandoned: t("Abandoned"),
});

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["succeeded", "resolved", "ok"]],
  ["bad", ["failed", "timed_out", "lost", "critical", "failing", "stuck", "abandoned"]],
  ["warn", ["warning", "paused", "stopping", "cancelled"]],
  ["busy", ["running"]],
  ["info", ["info"]],
];

/** @param {string} state @returns {Tone} */
export const toneOf = (state) => TONES.find(([, states]) => states.includes(state))?.[0] ?? "quiet";

/** @param {string} status */
export const hasEnded = (status) => status !== "queued" && status !== "running";

export const alertKind = words({
  backlog: t("Backlog"),
  rejection: t("Rejections"),
  saturation: t("Saturation"),
  timeout: t("Time-outs"),
  stuck: t("Stuck"),
  no_progress: t("No progress"),
  spawn_failure: t("Thread refused"),
  failure: t("Failures"),
  failure_rate: t("Failure rate"),
  missed: t("Missed fires"),
  dependency: t("Dependency"),
  backend: t("Backend"),
  store: t("Store"),
  config: t("Configuration"),
  change: t("Change"),
  test: t("Test"),
});

export const cause = words({
  schedule: t("Scheduled"),
  manual: t("By hand"),
  retry: t("Retry"),
  rerun: t("After an interruption"),
  dependency: t("Dependency"),
});

export const activity = words({
  spinning: t("Computing"),
  waiting_on_lock: t("Waiting on a lock"),
  waiting_on_socket: t("Waiting on a socket"),
  waiting_on_io: t("Waiting on I/O"),
  waiting_on_child: t("Waiting on a child process"),
  sleeping: t("Sleeping"),
});

export const auditAction = words({
  change: t("Changed"),
  create: t("Created"),
  remove: t("Removed"),
  revert: t("Undone"),
  expire: t("Expired"),
  supersede: t("Superseded"),
  set_aside: t("Set aside"),
});

export const source = words({
  code: t("code"),
  file: t("file"),
  environment: t("environment"),
  config_centre: t("config centre"),
  api: t("override"),
  auto_size: t("automatic"),
});

export const backendName = words({ embedded: t("Embedded"), "xxl-job": "XXL-JOB", zookeeper: "ZooKeeper" });

export const ownerName = words({ "the XXL-JOB admin": t("the XXL-JOB admin") });
