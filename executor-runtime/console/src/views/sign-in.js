// Asks for a token, in place of any view.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { refresh } from "../lib/live.js";
import { token } from "../lib/preferences.js";
import { notice } from "../parts/basics.js";
import { checkbox, field, input } from "../parts/controls.js";
import { icon } from "../parts/icons.js";

const draft = { token: "", outlastsTab: false };

function submit() {
  token.set(draft.token.trim(), draft.outlastsTab);
  draft.token = "";
  return refresh();
}

/** @type {import("../lib/dom.js").Widget} */
function focused(element) {
  element.focus();
  return {};
}

/** @param {string} refusal What the executor said to the last request. */
export function signIn(refusal) {
  // A header can carry nothing else.
  const props = {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
    widget: focused,
  };
  return h(
    "form.card.stack.padded",
    { onsubmit: submit },
    h("div.row", icon("lock"), h("h1", t("Sign in"))),
    field(
      t("Token"),
      input(draft.token, (text) => (draft.token = text), props),
      t("The executor's admin.token, or admin.read_token only to look."),
    ),
    checkbox(t("Stay signed in on this browser"), draft.outlastsTab, (checked) => (draft.outlastsTab = checked)),
    h(
      "div.results",
      { role: "alert" },
      token.get() !== null && notice("bad", t("The token was not accepted"), refusal),
    ),
    h("button.button.solid", t("Sign in")),
  );
}
