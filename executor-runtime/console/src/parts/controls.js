// Buttons and form controls.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { session } from "../lib/live.js";
import { route, setFilter } from "../lib/router.js";

/** @import {Child, Props} from "../lib/dom.js" */

/** @param {string} text @param {() => unknown} onclick @param {Props} [props] */
export const button = (text, onclick, props) =>
  h("button.button", { type: "button", key: text, onclick, ...props }, text);

/** A button that changes something, which a token that only reads does not get. @type {(...all: Parameters<typeof button>) => Child} */
export const action = (text, onclick, props) => session().can_write && button(text, onclick, props);

/** @param {(value: string) => void} set */
const typed = (set) => (/** @type {{target: HTMLInputElement}} */ event) => set(event.target.value);

/** @param {string} value @param {(value: string) => void} set @param {Props} [props] */
export const input = (value, set, props) =>
  h("input", { value, oninput: typed(set), autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });

/** @type {typeof input} */
export const textarea = (value, set, props) =>
  h("textarea", { value, oninput: typed(set), rows: 3, spellcheck: "false", ...props });

/** @param {string} value @param {(value: string) => void} set @param {[string, string][]} options Values and their texts. @param {Props} [props] */
export function select(value, set, options, props) {
  const all = options.some(([known]) => known === value) ? options : [...options, [value, value]];
  const items = all.map(([value, text]) => h("option", { key: value, value }, text));
  return h("select", { value, onchange: typed(set), ...props }, items);
}

/** @param {string} text @param {boolean} checked @param {(checked: boolean) => void} set */
export const checkbox = (text, checked, set) =>
  h("label.check", h("input", { type: "checkbox", checked, onchange: () => set(!checked) }), text);

/** @param {string} label @param {Child} control @param {Child} [hint] */
export const field = (label, control, hint) =>
  h("div.field", { key: label }, h("label", h("span", label), control), hint && h("small", hint));

/** A control whose value is one of the address's query values. @param {string} name @param {string} label @param {[string, string][]} [options] */
export function filter(name, label, options) {
  const value = route().query[name] ?? "";
  const set = (/** @type {string} */ value) => setFilter({ [name]: value });
  const props = { key: name, "aria-label": label };
  return options
    ? select(value, set, options, props)
    : input(value, set, { ...props, type: "search", placeholder: label });
}

/** @type {[string, string][]} */
export const SPANS = [
  ["15m", t("15 minutes")],
  ["1h", t("1 hour")],
  ["4h", t("4 hours")],
  ["1d", t("1 day")],
  ["7d", t("7 days")],
];
