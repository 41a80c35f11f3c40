// A form for the settings of a pool, a job or alert rules. Whatever is typed is tried as a dry run, and what
// is applied is exactly what that showed.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dayAndClock, settingText } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { lookup, session } from "../lib/live.js";
import { source } from "../lib/words.js";
import { facts, nothing, notice } from "./basics.js";
import { differences, toastChange } from "./changes.js";
import { SPANS, action, button, field, input, select, textarea } from "./controls.js";
import { attempt, openDialog } from "./overlays.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Changed, Settings} from "../types.js" */

/**
 * @typedef {object} Field
 * @property {string} key
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [example]
 * @property {string[]} [choices] The only values it can have.
 * @property {string[]} [suggestions]
 * @property {boolean} [isLong]
 * @property {(text: string) => unknown} [read] The API reads numbers and flags from text by itself.
 * @property {(value: any) => string} [write]
 */

/** @param {string} text */
export const orNull = (text) => text.trim() || null;
/** @param {string} text */
export const commaList = (text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

export class Editor {
  /** What has been typed. @type {Map<string, {field: Field, text: string}>} */
  #draft = new Map();
  /** The keys whose overrides are to go. @type {Set<string>} */
  #reset = new Set();
  #terms = { reason: "", ttl: "" };
  /** @type {Partial<Settings>} */
  #settings = {};
  #dryRun = lookup((/** @type {{body: object, etag?: string}} */ { body }) => this.#send({ ...body, dry_run: true }));
  /** @type {{answer?: Changed, error?: import("../lib/api.js").ApiError, isPending: boolean}} */
  #preview = { isPending: false };

  /** @param {string} route @param {{creates?: boolean, applied?: (reply: Changed) => void}} [options] */
  constructor(route, { creates = false, applied } = {}) {
    this.route = route;
    this.creates = creates;
    this.applied = applied;
  }

  /**
   * Comes first in each drawing. A new job has no settings but those that its dry run shows it would get.
   * @param {Settings | null} settings
   * @param {boolean} [isComplete] Whether the API has enough to go on.
   */
  begin(settings, isComplete = true) {
    const isTouched = this.#draft.size + this.#reset.size > 0;
    // With the tag in the question, somebody else's change makes for a new preview.
    this.#preview = this.#dryRun(isTouched && isComplete ? { body: this.#body(), etag: settings?.etag } : null);
    this.#settings = settings ?? this.#preview.answer ?? {};
  }

  /** @param {Field} field */
  text(field) {
    return this.#draft.get(field.key)?.text ?? this.#saved(field);
  }

  /** @param {Field} field @param {string} text */
  set(field, text) {
    this.#reset.delete(field.key);
    if (!this.creates && text === this.#saved(field)) this.#draft.delete(field.key);
    else this.#draft.set(field.key, { field, text });
  }

  /** @param {Field} field */
  #saved({ key, write = settingText }) {
    const settings = (this.#reset.has(key) && this.#preview.answer) || this.#settings;
    return write(settings[key]);
  }

  #body() {
    const values = [...this.#draft].map(([key, { field, text }]) => [key, field.read ? field.read(text) : text]);
    return { ...Object.fromEntries(values), ...(this.#reset.size > 0 && { reset: [...this.#reset] }) };
  }

  /** @param {object} body @param {string} [etag] @returns {Promise<Changed>} */
  #send(body, etag) {
    return send(this.creates ? "POST" : "PATCH", this.route, body, etag);
  }

  #clear() {
    this.#draft.clear();
    this.#reset.clear();
    this.#terms = { reason: "", ttl: "" };
  }

  /** Controls for a token that may write, and else the values. @param {Field[]} fields */
  fields(fields) {
    if (!session().can_write) return values(fields, this.#settings);
    return h(
      "div.fields",
      fields.map((field) => this.#field(field)),
    );
  }

  /** @param {Field} field */
  #field(field) {
    const { key, label, hint, example, choices, suggestions, isLong } = field;
    const [id, text, set] = [`setting-${key}`, this.text(field), (/** @type {string} */ text) => this.set(field, text)];
    const props = { id, "aria-describedby": `${id}-hint`, "aria-invalid": this.#preview.error?.field === key };
    const control = choices
      ? select(
          text,
          set,
          choices.map((choice) => [choice, choice]),
          props,
        )
      : (isLong ? textarea : input)(text, set, {
          ...props,
          placeholder: example && t("e.g. {example}", { example }),
          list: suggestions && `${id}-list`,
        });
    const drop = () => {
      this.#draft.delete(key);
      this.#reset.add(key);
    };
    const isOverridden = this.#settings.overrides?.some((layer) => !layer.creates && key in layer.values);
    return h(
      "div.field",
      { key, class: `${isLong ? "long" : ""} ${this.#draft.has(key) || this.#reset.has(key) ? "edited" : ""}` },
      h("div.label", h("label", { for: id, title: key }, label), !this.creates && origin(this.#settings, key)),
      control,
      suggestions &&
        h(
          "datalist",
          { id: `${id}-list` },
          suggestions.map((value) => h("option", { value })),
        ),
      h(
        "small",
        { id: `${id}-hint` },
        hint,
        isOverridden && h("button.link", { type: "button", onclick: drop }, t("Reset")),
      ),
    );
  }

  get #canApply() {
    const { answer, error, isPending } = this.#preview;
    return !isPending && !error && !!answer && (this.creates || answer.changes.length + this.#reset.size > 0);
  }

  /** The form around the fields. @param {string} selector @param {Child} content */
  form(selector, content) {
    const apply = async () => {
      const { reason, ttl } = this.#terms;
      const etag = this.creates ? undefined : this.#settings.etag;
      const reply = await this.#send({ ...this.#body(), reason: orNull(reason), ttl: orNull(ttl) }, etag);
      this.#clear();
      toastChange(this.creates ? t("The job was created.") : t("The change is in force."), reply);
      this.applied?.(reply);
    };
    return h(selector, { key: this.route, onsubmit: () => this.#canApply && attempt(apply) }, content);
  }

  /** What would change, and the button that makes it so. */
  review() {
    if (!session().can_write) return null;
    const { answer, error, isPending } = this.#preview;
    const isTouched = !!(answer || error || isPending);
    const terms = this.#terms;
    const waiting = this.creates ? t("Give it a name and a handler.") : t("Edit a setting to see what would change.");
    const outcome = () => {
      if (error) return notice("bad", error.message);
      if (!answer) return h("p.muted", isPending ? t("Checking…") : waiting);
      if (this.creates) return notice("good", t("These settings are valid."));
      return answer.changes.length > 0 ? differences(answer.changes) : h("p.muted", t("No value would change."));
    };
    return h(
      "div.review",
      { class: isTouched && "touched" },
      h("div", { "aria-live": "polite" }, outcome()),
      isTouched && [
        h(
          "div.fields",
          field(
            t("Reason"),
            input(terms.reason, (text) => (terms.reason = text), { placeholder: t("For the audit trail") }),
          ),
          field(
            t("Undo by itself after"),
            select(terms.ttl, (text) => (terms.ttl = text), [["", t("Never")], ...SPANS]),
          ),
        ),
        h(
          "div.row",
          h("button.button.solid", { disabled: !this.#canApply }, this.creates ? t("Create job") : t("Apply")),
          button(t("Discard"), () => this.#clear()),
        ),
      ],
    );
  }

  /** A button that drops every override, if there is one. */
  resetAll() {
    const route = `${this.route}/overrides`;
    const confirm = async () => {
      /** @type {Changed} */
      const { changes } = await send("DELETE", route, { dry_run: true });
      openDialog({
        title: t("Drop all overrides?"),
        body: () => [h("p", t("The values from the file and the code will apply again.")), differences(changes)],
        confirm: t("Drop overrides"),
        submit: async () => toastChange(t("The overrides were dropped."), await send("DELETE", route)),
      });
    };
    const hasAny = this.#settings.overrides?.some((layer) => !layer.creates);
    return hasAny && action(t("Drop overrides"), () => attempt(confirm), { class: "small" });
  }
}

/** Where a value comes from, unless that is the default. @param {Partial<Settings>} settings @param {string} key */
function origin({ origins }, key) {
  const from = origins?.[key];
  if (!from || !(from.source in source.table)) return null;
  const expiry = from.expires_at && t("Until {time}", { time: dayAndClock(from.expires_at) });
  const title = [from.detail, expiry].filter(Boolean).join(" · ");
  return h("span.origin", { class: from.source === "api" && "override", title }, source(from.source));
}

/** Settings to read. @param {Field[]} fields @param {Partial<Settings>} settings */
export const values = (fields, settings) =>
  facts(
    fields.map(({ key, label, write = settingText }) => {
      const text = write(settings[key]);
      return [label, text ? [h("code", text), " ", origin(settings, key)] : nothing()];
    }),
  );
