// Alerts that fire, those that were sent, silences and channels.

import { path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView, session } from "../lib/live.js";
import { route, to, withQuery } from "../lib/router.js";
import { alertKind, stateName } from "../lib/words.js";
import { alertList, kindOptions, openSilence, subjectOf } from "../parts/alerts.js";
import {
  ago,
  chip,
  empty,
  linkButton,
  nothing,
  pageHead,
  plainCard,
  prose,
  stateBadge,
  table,
  tabs,
  when,
} from "../parts/basics.js";
import { action, filter } from "../parts/controls.js";
import { attempt, toast } from "../parts/overlays.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Alert, Attempt, Channel, Page, Silence} from "../types.js" */

/** These lists have no pages, only a length. */
const STEP = 100;

const SECTIONS = [
  [t("Firing"), "alerts"],
  [t("History"), "alerts/history"],
  [t("Silences"), "alerts/silences"],
  [t("Channels"), "alerts/channels"],
  [t("Rules"), "alerts/rules"],
];

/** @param {Child} [tools] */
export const alertsHead = (tools) => [
  pageHead(t("Alerts")),
  h(
    "div.filters",
    tabs(
      t("Alerts"),
      SECTIONS.map(([text, view]) => [text, to.view(view), route().where === view]),
    ),
    h("div.row.pushed", tools),
  ),
];

const limit = () => Number(route().query.limit) || STEP;
const kindFilter = () => filter("kind", t("Kind"), kindOptions());

/** @param {Alert[]} alerts */
const more = (alerts) =>
  alerts.length === limit() && h("footer.pager", linkButton(t("Show more"), withQuery({ limit: limit() + STEP })));

export const firingView = () =>
  defineView({
    title: t("Alerts"),
    /** @returns {Promise<Page<Alert>>} */
    load: (get) => get("alerts", { state: "firing", kind: route().query.kind, limit: limit() }),
    draw: ({ items }) => [
      alertsHead(kindFilter()),
      plainCard(
        items.length > 0
          ? [alertList(items), more(items)]
          : empty(
              route().query.kind ? t("No alert of this kind is firing") : t("No alert is firing"),
              t("Every pool and job is being watched."),
            ),
      ),
    ],
  });

/** @param {Alert[]} alerts */
const historyTable = (alerts) =>
  table(alerts, (alert) => ({ key: `${alert.fingerprint} ${alert.at}` }), [
    {
      title: t("Alert"),
      kind: "head",
      cell: (alert) => [h("strong", alertKind(alert.kind)), h("span.below", subjectOf(alert))],
    },
    {
      title: t("State"),
      cell: (alert) =>
        h(
          "span.row",
          stateBadge(alert.state === "resolved" ? alert.state : alert.severity),
          alert.silenced && chip(t("Silenced")),
        ),
    },
    { title: t("Time"), cell: (alert) => when(alert.at) },
    { title: t("Summary"), kind: "wide", cell: (alert) => prose(alert.summary) },
  ]);

export const historyView = () =>
  defineView({
    title: t("Alerts"),
    /** @returns {Promise<Page<Alert>>} */
    load: (get) => get("alerts/history", { kind: route().query.kind, limit: limit() }),
    draw: ({ items }) => [
      alertsHead(kindFilter()),
      plainCard(
        items.length > 0
          ? [historyTable(items), more(items)]
          : empty(t("Nothing to show"), t("The history goes back to the executor's start.")),
      ),
    ],
  });

/** @param {Silence} silence */
async function endSilence({ id }) {
  await send("DELETE", path`silences/${id}`);
  toast(t("The silence has ended."));
}

/** @param {Silence[]} silences */
const silenceTable = (silences) =>
  table(silences, (silence) => ({ key: silence.id }), [
    {
      title: t("Matches"),
      kind: "head",
      cell: (silence) =>
        h(
          "span.row",
          h("strong", silence.kind ? alertKind(silence.kind) : t("Any kind")),
          subjectOf(silence),
          silence.fingerprint && chip(silence.fingerprint),
        ),
    },
    { title: t("Expiry"), cell: (silence) => ago(silence.expires_at) },
    { title: t("Reason"), kind: "wide", cell: (silence) => silence.reason ?? nothing() },
    session().can_write && {
      title: t("Actions"),
      kind: "end",
      cell: (silence) => action(t("End now"), () => attempt(() => endSilence(silence)), { class: "small" }),
    },
  ]);

export const silencesView = () =>
  defineView({
    title: t("Silences"),
    /** @returns {Promise<Page<Silence>>} */
    load: (get) => get("silences"),
    draw: ({ items }) => [
      alertsHead(action(t("New silence"), () => openSilence(), { class: "solid" })),
      plainCard(
        items.length > 0
          ? silenceTable(items)
          : empty(t("Nothing is silenced"), t("Matching alerts stay in the console, but are not sent.")),
      ),
    ],
  });

/** @param {string} channel */
async function test(channel) {
  /** @type {Page<Attempt>} */
  const { items } = await send("POST", "alerts/test", { channel });
  const [{ ok, answer }] = items;
  if (ok) toast(t("{channel} took the test alert.", { channel }));
  else toast(t("{channel} did not take the test alert: {answer}", { channel, answer }), { tone: "bad" });
}

/** @param {Channel} channel */
function routeOf({ route: { pools, jobs, kinds, min_severity } }) {
  const parts = [
    ...pools.map((name) => `${t("Pool")} ${name}`),
    ...jobs.map((name) => `${t("Job")} ${name}`),
    ...kinds.map(alertKind),
    ...(min_severity ? [`≥ ${stateName(min_severity)}`] : []),
  ];
  return parts.length > 0 ? h("span.row", parts.map(chip)) : t("All");
}

/** @param {Channel[]} channels */
const channelTable = (channels) =>
  table(channels, (channel) => ({ key: channel.name }), [
    {
      title: t("Channel"),
      kind: "head",
      cell: (channel) => [h("strong", channel.name), h("span.below", channel.kind)],
    },
    { title: t("State"), cell: (channel) => stateBadge(channel.state) },
    { title: t("Alerts"), cell: routeOf },
    { title: t("Delivered"), kind: "number", cell: (channel) => count(channel.delivered) },
    { title: t("Queued"), kind: "number", cell: (channel) => count(channel.queued) },
    {
      title: t("Dropped"),
      kind: "number",
      cell: ({ dropped }) => count(Object.values(dropped).reduce((sum, each) => sum + each, 0)),
    },
    {
      title: t("Last answer"),
      kind: "wide",
      cell: ({ last_attempt: last }) => (last ? [last.answer, h("span.below", ago(last.at))] : nothing()),
    },
    session().can_write && {
      title: t("Actions"),
      kind: "end",
      cell: ({ name }) => action(t("Send a test"), () => attempt(() => test(name)), { class: "small" }),
    },
  ]);

export const channelsView = () =>
  defineView({
    title: t("Channels"),
    /** @returns {Promise<Page<Channel>>} */
    load: (get) => get("alerts/channels"),
    draw: ({ items }) => [
      alertsHead(),
      plainCard(
        items.length > 0
          ? channelTable(items)
          : empty(
              t("Alerts are not sent anywhere"),
              t("Add an [[alerts.channels]] section to the config for a webhook, chat or e-mail."),
            ),
      ),
    ],
  });
