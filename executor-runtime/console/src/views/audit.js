// Every change to a setting, and how the configuration stands after them.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { defineView, session } from "../lib/live.js";
import { route, setFilter, to } from "../lib/router.js";
import { auditAction } from "../lib/words.js";
import {
  ago,
  card,
  chip,
  empty,
  facts,
  nothing,
  notice,
  pageHead,
  pager,
  plainCard,
  table,
  tabs,
  when,
} from "../parts/basics.js";
import { differences, remarks, subjectLink, undoButton } from "../parts/changes.js";
import { button } from "../parts/controls.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {AuditEntry, Config, ConfigSource, Override, Page} from "../types.js" */

const PAGE = 50;

/** @param {Child} [tools] */
function head(tools) {
  /** @param {string} text @param {string} view @returns {[string, string, boolean]} */
  const tab = (text, view) => [text, to.view(view), route().where === view];
  return [
    pageHead(t("Audit")),
    h("div.filters", tabs(t("Audit"), [tab(t("Audit trail"), "audit"), tab(t("In force"), "audit/config")]), tools),
  ];
}

/** @param {AuditEntry[]} entries */
const entryTable = (entries) =>
  table(entries, (entry) => ({ key: entry.id }), [
    {
      title: t("Subject"),
      kind: "head",
      cell: (entry) => h("span.row", subjectLink(entry.subject), chip(auditAction(entry.action))),
    },
    { title: t("Time"), cell: (entry) => when(entry.time) },
    { title: t("Source"), cell: (entry) => entry.source },
    { title: t("Change"), kind: "wide", cell: (entry) => [differences(entry.changes), remarks(entry)] },
    session().can_write && { title: t("Actions"), kind: "end", cell: undoButton },
  ]);

export const auditView = () =>
  defineView({
    title: t("Audit trail"),
    /** @returns {Promise<Page<AuditEntry>>} */
    load(get) {
      const { subject, cursor } = route().query;
      return get("audit", { subject, cursor, limit: PAGE });
    },
    draw({ items, next_cursor }) {
      const { subject } = route().query;
      const none = empty(t("Nothing has been changed"), t("Changes to pools, jobs and alert rules are recorded here."));
      return [
        head(subject && button(`${subject} ×`, () => setFilter({ subject: null }))),
        plainCard([items.length > 0 ? entryTable(items) : none, pager(next_cursor)]),
      ];
    },
  });

/** @param {string} title @param {ConfigSource | null} source */
const sourceCard = (title, source) =>
  source &&
  card(
    title,
    h(
      "div.stack.padded",
      source.error && notice("bad", t("The latest contents were refused"), source.error),
      source.restart_required.length > 0 &&
        notice("warn", t("These need a restart"), source.restart_required.join(", ")),
      facts([
        [t("Name"), h("code", source.name)],
        [t("Loaded"), ago(source.loaded_at)],
      ]),
    ),
  );

/** @param {Override[]} overrides */
const overrideTable = (overrides) =>
  table(overrides, ({ subject, time }) => ({ key: `${subject} ${time}` }), [
    { title: t("Subject"), kind: "head", cell: (layer) => subjectLink(layer.subject) },
    { title: t("Time"), cell: (layer) => when(layer.time) },
    { title: t("Expiry"), cell: (layer) => (layer.expires_at ? ago(layer.expires_at) : t("Never")) },
    {
      title: t("Settings"),
      kind: "wide",
      cell: ({ values, set_aside }) => [
        differences(Object.entries(values).map(([key, value]) => ({ key, old: null, new: value }))),
        set_aside && notice("warn", t("Set aside"), set_aside),
      ],
    },
    { title: t("Reason"), cell: (layer) => layer.reason ?? nothing() },
  ]);

export const configView = () =>
  defineView({
    title: t("Configuration"),
    /** @returns {Promise<Config>} */
    load: (get) => get("config"),
    draw: ({ file, config_centre, overrides }) => [
      head(),
      sourceCard(t("Config file"), file),
      sourceCard(t("Config centre"), config_centre),
      card(
        t("Overrides"),
        overrides.length > 0
          ? overrideTable(overrides)
          : empty(t("Nothing is overridden"), t("Every setting is as the file and the code have it.")),
      ),
    ],
  });
