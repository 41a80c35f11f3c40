// What surrounds every view, and what stands in for one that is loading or cannot be loaded.

import { openFinder, openShortcuts } from "./keyboard.js";
import { h } from "./lib/dom.js";
import { clock, compact, localZone } from "./lib/format.js";
import { isChinese, t } from "./lib/i18n.js";
import { live, refresh } from "./lib/live.js";
import { language, theme, token } from "./lib/preferences.js";
import { route, to } from "./lib/router.js";
import { chip, empty, linkButton, notice, pageHead, plainCard } from "./parts/basics.js";
import { button, select } from "./parts/controls.js";
import { icon } from "./parts/icons.js";
import { overlays } from "./parts/overlays.js";
import { SECTIONS, sectionAt } from "./routes.js";
import { signIn } from "./views/sign-in.js";

/** @import {ApiError} from "./lib/api.js" */

export const focusContent = () => document.querySelector("main")?.focus({ preventScroll: true });

function navigation() {
  const here = sectionAt(route().where);
  /** @type {Record<string, number | undefined>} */
  const troubles = {
    alerts: live.overview?.alerts.total,
    jobs: live.overview?.failing_jobs.total,
    pools: live.overview?.stuck_tasks.total,
  };
  const links = SECTIONS.map(({ view, title, icon: name }) => {
    const total = troubles[view];
    return h(
      "a",
      { href: to.view(view), "aria-current": view === here ? "page" : null },
      icon(name),
      h("span.grow", title),
      !!total && h("span.count", compact(total)),
    );
  });
  return h("nav.sections", { "aria-label": t("Sections") }, links);
}

function preferences() {
  const setTheme = (/** @type {string} */ name) => {
    theme.set(name);
    document.documentElement.dataset.theme = name;
  };
  const setLanguage = (/** @type {string} */ code) => {
    language.set(code);
    location.reload();
  };
  return h(
    "div.row.tight",
    select(
      theme.get() ?? "",
      setTheme,
      [
        ["", t("System")],
        ["light", t("Light")],
        ["dark", t("Dark")],
      ],
      { "aria-label": t("Theme") },
    ),
    select(
      isChinese ? "zh" : "en",
      setLanguage,
      [
        ["en", "English"],
        ["zh", "中文"],
      ],
      { "aria-label": t("Language") },
    ),
  );
}

function signOut() {
  token.forget();
  // Nothing that the token brought stays in memory.
  location.reload();
}

/** @param {ApiError} error */
function connectionLost({ message }) {
  const since = live.heardAt > 0 && t("What you see is from {time}.", { time: clock(live.heardAt) });
  const detail = [message, since, t("The console keeps trying.")].filter(Boolean).join(" ");
  return notice("bad", t("Connection lost"), detail, button(t("Try now"), refresh));
}

/** @param {ApiError} error */
function refusal({ status, message }) {
  const isMissing = status === 404;
  const back = linkButton(t("Back to the list"), to.view(sectionAt(route().where)));
  const ways = h("div.row", !isMissing && button(t("Try now"), refresh), status < 500 && back);
  return [
    pageHead(live.view?.title),
    plainCard(empty(isMissing ? t("Not found") : t("This could not be loaded"), message, ways)),
  ];
}

function content() {
  const { view, data, error } = live;
  if (view && data !== undefined) return view.draw(data);
  if (error && error.status !== 0) return refusal(error);
  return [
    pageHead(view?.title),
    h("div.skeleton", { role: "progressbar", "aria-label": t("Loading") }, h("i"), h("i"), h("i")),
  ];
}

export function shell() {
  const { session, overview, error, view } = live;
  const firing = error ? 0 : overview?.alerts.total;
  const title = error?.status === 401 ? [t("Sign in")] : [view?.title, session?.app];
  document.title = (firing ? `(${firing}) ` : "") + title.filter(Boolean).join(" · ");
  if (error?.status === 401) return h("main.gate", signIn(error.message), preferences());
  const isLost = error?.status === 0;
  return [
    h(
      "div.shell",
      button(t("Skip to the content"), focusContent, { class: "skip" }),
      h(
        "header.side",
        h(
          "div.brand",
          h("span.dot", { class: isLost ? "bad" : session ? "good" : "quiet" }),
          h("div.grow", h("strong", session?.app ?? t("Executor")), h("small", session?.instance)),
          session?.can_write === false && chip(t("Read-only")),
        ),
        h(
          "button.finder",
          { onclick: openFinder, "aria-label": t("Find") },
          icon("search"),
          h("span.grow", t("Find")),
          h("kbd", { "aria-hidden": true }, "/"),
        ),
        navigation(),
      ),
      h(
        "main",
        { tabindex: -1 },
        h("div.lost", { role: "alert" }, isLost && connectionLost(error)),
        h("div.stack", { key: route().where, class: isLost && "stale" }, content()),
      ),
      h(
        "footer.side",
        preferences(),
        h(
          "div.row",
          h("button.link", { onclick: openShortcuts }, t("Shortcuts")),
          token.get() !== null && h("button.link", { onclick: signOut }, t("Sign out")),
        ),
        h("small", t("Times in {zone}", { zone: localZone }), session && ` · v${session.version}`),
      ),
    ),
    overlays(),
  ];
}
