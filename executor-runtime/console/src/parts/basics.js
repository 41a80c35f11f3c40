// The small pieces that every view is made of.

import { h } from "../lib/dom.js";
import { NOTHING, count, dayAndClock, fullTime, relative } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { route, to, withQuery } from "../lib/router.js";
import { runStatus, stateName, toneOf } from "../lib/words.js";
import { icon } from "./icons.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Tone} from "../lib/words.js" */
/** @import {Progress, RunStatus} from "../types.js" */

/** @param {Child} title @param {{parents?: [string, string][], badges?: Child, note?: Child, actions?: Child}} [extras] */
export function pageHead(title, { parents = [], badges, note, actions } = {}) {
  const trail = parents.map(([name, href]) => [h("a", { href }, name), icon("chevron")]);
  return h(
    "header.page-head",
    h(
      "div.page-title",
      parents.length > 0 && h("nav.trail", { "aria-label": t("Breadcrumb") }, trail),
      h("div.row", h("h1", title), badges),
      note && h("p.muted", note),
    ),
    h("div.row", actions),
  );
}

/** @param {string} title @param {Child} body @param {Child} [beside] */
export const card = (title, body, beside) =>
  h("section.card", { key: title }, h("header", h("h2", title), h("div.row", beside)), body);

/** @param {Child} body */
export const plainCard = (body) => h("div.card", body);

/** @param {Tone} tone @param {Child} text */
export const badge = (tone, text) => h("span.badge", { class: tone }, icon(tone), text);

/** @param {string} state */
export const stateBadge = (state) => badge(toneOf(state), stateName(state));

/** @param {Child} text */
export const chip = (text) => h("span.chip", text);

/** @param {Tone} tone @param {Child} title @param {Child} [detail] @param {Child} [action] */
export const notice = (tone, title, detail, action) =>
  h("div.notice", { class: tone }, icon(tone), h("div", h("strong", title), detail && h("p", detail)), action);

/** @param {string} title @param {string | null} [hint] @param {Child} [action] */
export const empty = (title, hint, action) =>
  h("div.empty", icon("empty"), h("strong", title), hint && h("p", prose(hint)), action);

/** The executor's own sentences, which put names in backticks. @param {string} text */
export const prose = (text) =>
  h(
    "span.prose",
    text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part)),
  );

export const nothing = () => h("span.muted", NOTHING);

/** @param {string | null | undefined} time */
export const ago = (time) => (time ? h("time", { datetime: time, title: fullTime(time) }, relative(time)) : nothing());

/** @param {string | null | undefined} time */
export const when = (time) =>
  time ? h("time", { datetime: time, title: fullTime(time) }, dayAndClock(time)) : nothing();

/** @param {string} name */
export const jobLink = (name) => h("a.name", { href: to.job(name) }, name);
/** @param {string} name */
export const poolLink = (name) => h("a.name", { href: to.pool(name) }, name);
/** @param {string} text @param {string} href */
export const linkButton = (text, href) => h("a.button", { href }, text);

/** A figure with its name. @param {string} label @param {Child} value @param {{note?: Child, tone?: Tone | false, href?: string}} [extras] */
export const tile = (label, value, { note, tone, href } = {}) =>
  h(href ? "a.tile" : "div.tile", { href, class: tone }, h("span", label), h("strong", value), h("small", note));

/** @param {([string, Child] | false)[]} pairs @param {string} [look] */
export const facts = (pairs, look) =>
  h(
    "dl.facts",
    { class: look },
    pairs.map((pair) => pair && h("div", { key: pair[0] }, h("dt", pair[0]), h("dd", pair[1]))),
  );

/** A card with a line of facts. @param {Parameters<typeof facts>[0]} pairs */
export const factsCard = (pairs) => plainCard(facts(pairs, "padded"));

/** @param {Progress} progress @param {string} label @param {Tone} [tone] */
export function meter({ done, total }, label, tone = "busy") {
  const percent = total > 0 ? Math.min(100, Math.floor((100 * done) / total)) : 0;
  const bar = {
    role: "progressbar",
    "aria-label": label,
    "aria-valuenow": percent,
    style: { "--done": `${percent}%` },
  };
  return h("span.meter", { class: tone }, h("span.bar", bar), h("span", `${count(done)} / ${count(total)}`));
}

/** One bar for each run, newest last. A bad one is taller as well as red. @param {RunStatus[]} statuses */
export function strip(statuses) {
  if (statuses.length === 0) return nothing();
  const groups = [...Map.groupBy(statuses, runStatus)];
  const label = groups.map(([name, runs]) => `${name} ${runs.length}`).join(", ");
  const bars = statuses.map((status) => h("i", { class: toneOf(status) }));
  return h("span.strip", { role: "img", "aria-label": label, title: label }, bars);
}

/**
 * `head` marks the cell that leads a row when a narrow table stacks them, and `end` a column of buttons.
 * @template T
 * @typedef {{title: string, cell: (row: T) => Child, kind?: "head" | "number" | "wide" | "end"}} Column
 */

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => {key: string | number, class?: string | false}} identify
 * @param {(Column<T> | false)[]} wanted
 */
export function table(rows, identify, wanted) {
  const columns = wanted.filter((column) => column !== false);
  const heads = columns.map(({ title, kind }) =>
    h("th", { class: kind, scope: "col" }, kind === "end" ? h("span.unseen", title) : title),
  );
  const cells = (/** @type {T} */ row) =>
    columns.map(({ title, kind, cell }) => h("td", { class: kind, "data-label": title }, cell(row)));
  const body = rows.map((row) => h("tr", identify(row), cells(row)));
  return h("div.table", h("table", h("thead", h("tr", heads)), h("tbody", body)));
}

/** Links, of which the one that is current is marked. @param {string} label @param {[string, string, boolean][]} links */
export const tabs = (label, links) =>
  h(
    "nav.tabs",
    { "aria-label": label },
    links.map(([text, href, isCurrent]) => h("a", { href, "aria-current": isCurrent ? "page" : null }, text)),
  );

/** @param {string | number | null | undefined} next The next page's cursor. @param {Child} [summary] */
export function pager(next, summary) {
  const isFirst = !route().query.cursor;
  const links = [
    !isFirst && linkButton(t("First page"), withQuery({ cursor: null })),
    !!next && linkButton(t("Next page"), withQuery({ cursor: next })),
  ];
  return (summary || links.some(Boolean)) && h("footer.pager", h("span.muted", summary), h("div.row", links));
}
