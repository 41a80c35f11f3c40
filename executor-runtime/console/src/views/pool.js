// One pool: how it is doing, what it is running, and the form that tunes it.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, duration } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView, session } from "../lib/live.js";
import { route, to, withQuery } from "../lib/router.js";
import { stateName } from "../lib/words.js";
import { alertList } from "../parts/alerts.js";
import { card, empty, linkButton, notice, pageHead, tabs, tile } from "../parts/basics.js";
import { recentChanges } from "../parts/changes.js";
import { COLOURS, chart } from "../parts/chart.js";
import { action, button } from "../parts/controls.js";
import { Editor } from "../parts/editor.js";
import { taskTable } from "../parts/tasks.js";
import { oldestOf, throughput } from "./pools.js";

/** @import {Field} from "../parts/editor.js" */
/** @import {Alert, AuditEntry, History, Page, Percentiles, Pool, Task} from "../types.js" */

const TASKS_SHOWN = 8;

const WINDOWS = { "5m": t("5 minutes"), "15m": t("15 minutes"), "1h": t("1 hour") };

/** @type {Record<string, string>} */
const OUTCOME_COLOURS = {
  succeeded: COLOURS.green,
  failed: COLOURS.red,
  panicked: COLOURS.pink,
  timed_out: COLOURS.amber,
  queue_timed_out: COLOURS.brown,
  rejected: COLOURS.violet,
  evicted: COLOURS.teal,
  aborted: COLOURS.blue,
};

/** The API shows `null` for a setting that is turned off, and is told `none`. @type {Partial<Field>} */
const OPTIONAL = { write: (value) => String(value ?? "none"), read: (text) => text.trim() || "none" };

/** @type {Field} */
const MAX_THREADS = { key: "max_threads", label: t("Max threads") };
/** @type {Field[]} */
const SIZE = [
  { key: "core_threads", label: t("Core threads") },
  MAX_THREADS,
  { key: "queue_capacity", label: t("Queue capacity") },
  { key: "run_timeout", label: t("Run time-out"), ...OPTIONAL },
];
/** @type {Field[]} */
const THE_REST = [
  {
    key: "rejection",
    label: t("When full"),
    suggestions: ["refuse", "caller-runs", "evict-oldest", "wait", "wait 5s"],
  },
  { key: "queue_timeout", label: t("Queue time-out"), ...OPTIONAL },
  { key: "growth", label: t("Growth"), choices: ["threads-first", "queue-first"] },
  {
    key: "auto_size",
    label: t("Automatic size"),
    hint: t("A range such as 2-64, or off."),
    write: (range) => (range?.max ? `${range.min}-${range.max}` : "off"),
    read: (text) => /^\s*(?<min>\d+)\s*-\s*(?<max>\d+)\s*$/.exec(text)?.groups ?? text,
  },
  { key: "keep_alive", label: t("Keep-alive") },
  { key: "core_timeout", label: t("Core threads expire"), choices: ["false", "true"] },
  { key: "grace", label: t("Grace"), hint: t("The time to stop once interrupted.") },
  { key: "max_abandoned", label: t("Max abandoned") },
  { key: "stack_size", label: t("Stack size"), ...OPTIONAL },
  { key: "thread_name", label: t("Thread name"), ...OPTIONAL },
];

/** @type {Record<string, string>} */
const VERDICTS = {
  more_threads: t("More threads would help"),
  cpu_bound: t("More threads would not help"),
  serial: t("More threads would not help"),
  enough: t("There are enough threads"),
  unknown: t("Not measured yet"),
};

/** The form beside it has the same advice, and fresher. @param {Alert} alert */
const withoutSizing = (alert) =>
  alert.kind === "backlog" || alert.kind === "saturation" ? { ...alert, advice: null } : alert;

function chosenWindow() {
  const { window = "" } = route().query;
  return Object.hasOwn(WINDOWS, window) ? window : "5m";
}

/** @param {Pool} pool @param {History} history */
function tiles(pool, history) {
  const { stats, max_threads, queue_capacity } = pool;
  const { succeeded, cancelled, ...bad } = stats.outcomes;
  const unsuccessful = Object.values(bad).reduce((sum, outcome) => sum + outcome, 0);
  const threads = t("{count} thread alive|{count} threads alive", { count: stats.threads });
  return h(
    "div.tiles",
    tile(t("Busy threads"), `${count(stats.active)} / ${count(max_threads)}`, {
      note: stats.abandoned > 0 ? t("{count} abandoned", { count: stats.abandoned }) : threads,
      tone: stats.abandoned > 0 ? "bad" : stats.active >= max_threads && "warn",
    }),
    tile(t("Queued"), count(stats.queue_depth), {
      note: oldestOf(pool) ?? t("room for {count}", { count: queue_capacity }),
      tone: (stats.oldest_queued_seconds ?? 0) > 1 && "warn",
    }),
    tile(t("Tasks a second"), compact(throughput(history).at(-1) ?? 0), {
      note: t("{total} succeeded in all", { total: compact(succeeded) }),
    }),
    tile(t("Failed or refused"), compact(unsuccessful), {
      note: t("{total} cancelled", { total: compact(cancelled) }),
    }),
  );
}

/** @param {History} history */
function charts(history) {
  const base = { time: history.time };
  const counts = { ...base, spell: compact, isWhole: true };
  const percentiles = (/** @type {Percentiles} */ { p50, p90, p99 }) => ({
    ...base,
    spell: duration,
    series: [
      { label: "p50", colour: COLOURS.teal, values: p50 },
      { label: "p90", colour: COLOURS.blue, values: p90 },
      { label: "p99", colour: COLOURS.violet, values: p99 },
    ],
  });
  const idle = [{ outcome: "succeeded", per_second: history.time.map(() => 0) }];
  const outcomes = (history.outcomes.length > 0 ? history.outcomes : idle).map(({ outcome, per_second }) => ({
    label: stateName(outcome),
    colour: OUTCOME_COLOURS[outcome] ?? COLOURS.grey,
    values: per_second,
  }));
  return h(
    "div.charts",
    chart(t("Threads"), {
      ...counts,
      series: [
        { label: t("Busy"), colour: COLOURS.blue, values: history.active, look: "area" },
        { label: t("Alive"), colour: COLOURS.teal, values: history.threads },
        { label: t("Max"), colour: COLOURS.grey, values: history.max_threads, look: "limit" },
      ],
    }),
    chart(t("Queue depth"), {
      ...counts,
      series: [{ label: t("Queued"), colour: COLOURS.amber, values: history.queue_depth, look: "area" }],
    }),
    chart(t("Tasks a second"), { ...base, spell: compact, series: outcomes }),
    chart(t("Time in the queue"), percentiles(history.queue_wait_seconds)),
    chart(t("Time running"), percentiles(history.run_seconds)),
  );
}

/** @param {Pool} pool @param {Editor} editor */
function tuning(pool, editor) {
  editor.begin(pool);
  const { verdict, advice, suggested_threads: suggested } = pool.sizing;
  // The advice may begin with its verdict.
  const reasons = advice.replace(/^More threads will[^:]*: (.)/, (_, first) => first.toUpperCase());
  const take =
    suggested &&
    action(t("Try {count} threads", { count: suggested }), () => editor.set(MAX_THREADS, String(suggested)), {
      key: "take",
      class: "small",
    });
  const form = editor.form("form.stack.padded", [
    notice(suggested ? "info" : "quiet", VERDICTS[verdict] ?? verdict, [reasons, take && h("span.below", take)]),
    editor.fields(SIZE),
    h("details", h("summary", t("More settings")), editor.fields(THE_REST)),
    editor.review(),
  ]);
  return card(session().can_write ? t("Tune") : t("Settings"), form, editor.resetAll());
}

/** @param {string} name */
export function poolView(name) {
  const home = path`pools/${name}`;
  const editor = new Editor(home);
  let showsAllTasks = false;

  /** @param {Task[]} unsorted */
  function running(unsorted) {
    const tasks = unsorted.map((task) => ({ ...task, pool: name }));
    tasks.sort((a, b) => Number(b.stuck) - Number(a.stuck) || b.age_seconds - a.age_seconds);
    const toggle = showsAllTasks ? t("Show the oldest") : t("See all ({total})", { total: tasks.length });
    return card(
      t("Running tasks"),
      tasks.length > 0
        ? taskTable(showsAllTasks ? tasks : tasks.slice(0, TASKS_SHOWN))
        : empty(t("No task is running")),
      tasks.length > TASKS_SHOWN &&
        button(toggle, () => (showsAllTasks = !showsAllTasks), { key: "all", class: "small" }),
    );
  }

  return defineView({
    title: name,
    /** @returns {Promise<[Pool, History, Page<Task>, Page<Alert>, Page<AuditEntry>]>} */
    load: (get) =>
      Promise.all([
        get(home),
        get(`${home}/history`, { window: chosenWindow() }),
        get(`${home}/tasks`),
        get("alerts", { pool: name, state: "firing", limit: 5 }),
        get("audit", { subject: `pools.${name}`, limit: 3 }),
      ]),
    draw([pool, history, tasks, alerts, audit]) {
      const windows = Object.entries(WINDOWS).map(
        ([window, text]) =>
          /** @type {[string, string, boolean]} */ ([text, withQuery({ window }), window === chosenWindow()]),
      );
      const past = card(t("History"), charts(history), tabs(t("Time window"), windows));
      const isStuck = tasks.items.some((task) => task.stuck);
      return [
        pageHead(name, {
          parents: [[t("Pools"), to.view("pools")]],
          actions: [
            linkButton(t("Jobs"), to.view("jobs", { pool: name })),
            linkButton(t("Alert rules"), to.view("alerts/rules", { pool: name })),
          ],
        }),
        tiles(pool, history),
        h(
          "div.split",
          h(
            "div.stack",
            alerts.items.length > 0 && card(t("Firing alerts"), alertList(alerts.items.map(withoutSizing))),
            isStuck ? [running(tasks.items), past] : [past, running(tasks.items)],
          ),
          h("div.stack", tuning(pool, editor), recentChanges(`pools.${name}`, audit.items)),
        ),
      ];
    },
  });
}
