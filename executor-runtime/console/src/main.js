// The console's start. `lib` is plumbing, `parts` are pieces that several views use, and each of `views` loads and draws a page.

import { listenForShortcuts } from "./keyboard.js";
import { mount, redraw } from "./lib/dom.js";
import { locale } from "./lib/i18n.js";
import { refresh, show } from "./lib/live.js";
import { route } from "./lib/router.js";
import { closeDialog } from "./parts/overlays.js";
import { viewAt } from "./routes.js";
import { focusContent, shell } from "./shell.js";

const CLOCK_TICK_MS = 1000;

let { where, query } = route();

// A view stays while only its query changes, so that a filter keeps its focus and the last results.
addEventListener("hashchange", () => {
  const before = { where, query };
  ({ where, query } = route());
  if (where !== before.where || query.cursor !== before.query.cursor) scrollTo(0, 0);
  if (where === before.where) {
    redraw();
    refresh();
  } else {
    closeDialog();
    show(viewAt(where));
    focusContent();
  }
});

document.documentElement.lang = locale;
document.body.replaceChildren();
mount(shell);
show(viewAt(where));
listenForShortcuts();
setInterval(() => document.hidden || redraw(), CLOCK_TICK_MS);
