// What lies over the page: one dialog, and toasts that tell how an action went.

import { ApiError } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { refresh } from "../lib/live.js";
import { notice } from "./basics.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";

/** @import {Child, Widget} from "../lib/dom.js" */

/**
 * @typedef {object} Dialog
 * @property {string} title
 * @property {() => Child} body
 * @property {string} [confirm] The text of the button that submits it.
 * @property {boolean} [isDestructive]
 * @property {() => Promise<unknown>} [submit] If this fails, the dialog stays and says why.
 * @property {string} [error]
 */
/** @typedef {{id: number, tone: "good" | "bad", text: string, undo?: () => unknown}} Toast */

const TOAST_MS = 6000;
const TOAST_WITH_CHOICE_MS = 20_000;
const MOST_TOASTS = 3;

/** @type {Dialog | undefined} */
let dialog;
/** @type {Toast[]} */
let toasts = [];
let toastsMade = 0;

/** @param {Dialog} wanted */
export function openDialog(wanted) {
  dialog = wanted;
  redraw();
}

/** The element's own `close` gives the focus back. */
export const closeDialog = () => document.querySelector("dialog")?.close();

/** @param {string} text @param {{tone?: Toast["tone"], undo?: Toast["undo"]}} [extras] */
export function toast(text, { tone = "good", undo } = {}) {
  const id = ++toastsMade;
  toasts = [...toasts, { id, tone, text, undo }].slice(-MOST_TOASTS);
  setTimeout(() => dismiss(id), undo || tone === "bad" ? TOAST_WITH_CHOICE_MS : TOAST_MS);
  redraw();
}

/** @param {number} id */
function dismiss(id) {
  toasts = toasts.filter((toast) => toast.id !== id);
  redraw();
}

/** Makes a change, and shows its effect or its refusal. @param {() => Promise<unknown>} change @param {(why: string) => void} [refused] */
export async function attempt(change, refused = (why) => toast(why, { tone: "bad" })) {
  try {
    await change();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    refused(error.message);
  }
  await refresh();
}

/** @type {Widget} */
function modal(element) {
  /** @type {HTMLDialogElement} */ (element).showModal();
  return {};
}

/** @param {Dialog} open */
function drawDialog(open) {
  const submit = () => open.submit?.().then(closeDialog) ?? Promise.resolve();
  const form = h(
    "form.stack",
    { onsubmit: () => attempt(submit, (why) => (open.error = why)) },
    h("h2", { id: "dialog-title" }, open.title),
    open.body(),
    open.error && h("div", { role: "alert" }, notice("bad", open.error)),
    h(
      "footer.row",
      button(t("Close"), closeDialog),
      open.confirm && h("button.button", { class: open.isDestructive ? "danger solid" : "solid" }, open.confirm),
    ),
  );
  const onclose = () => dialog === open && (dialog = undefined);
  return h("dialog", { key: open.title, widget: modal, onclose, "aria-labelledby": "dialog-title" }, form);
}

/** @param {Toast} toast */
function drawToast({ id, tone, text, undo }) {
  const takeBack = () => {
    dismiss(id);
    return undo?.();
  };
  return h(
    "div.toast",
    { key: id, class: tone },
    icon(tone),
    h("span", text),
    undo && button(t("Undo"), takeBack),
    h("button.bare", { onclick: () => dismiss(id), "aria-label": t("Dismiss") }, icon("bad")),
  );
}

export const overlays = () => [
  dialog && drawDialog(dialog),
  h("div.toasts", { role: "status" }, toasts.map(drawToast)),
];
