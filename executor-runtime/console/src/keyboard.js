// Getting about without a pointer: shortcuts, and a box that finds a job, a pool or a run.

import { get } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { t } from "./lib/i18n.js";
import { live, lookup } from "./lib/live.js";
import { go, to } from "./lib/router.js";
import { chip, facts, notice } from "./parts/basics.js";
import { input } from "./parts/controls.js";
import { closeDialog, openDialog } from "./parts/overlays.js";
import { SECTIONS } from "./routes.js";

/** @typedef {{kind: string, name: string, href: string}} Found */

const MOST_FOUND = 8;
const CHORD_MS = 1500;

/** @param {string} name @param {string} text */
const contains = (name, text) => name.toLowerCase().includes(text.toLowerCase());

/** @param {string} text @returns {Promise<Found[]>} */
async function find(text) {
  /** @type {{items: {name: string}[]}[]} */
  const [pools, jobs] = await Promise.all([get("pools"), get("jobs", { search: text, limit: MOST_FOUND })]);
  const found = [
    ...jobs.items.map(({ name }) => ({ kind: t("Job"), name, href: to.job(name) })),
    ...pools.items
      .filter(({ name }) => contains(name, text))
      .slice(0, MOST_FOUND)
      .map(({ name }) => ({ kind: t("Pool"), name, href: to.pool(name) })),
    ...(/^\d+$/.test(text) ? [{ kind: t("Run"), name: text, href: to.run(Number(text)) }] : []),
  ];
  return found.toSorted(
    (a, b) => Number(b.name === text && b.kind !== t("Run")) - Number(a.name === text && a.kind !== t("Run")),
  );
}

/** @param {KeyboardEvent} event */
function moveWithArrows(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [.../** @type {HTMLElement} */ (event.currentTarget).querySelectorAll(/** @type {"a"} */ ("input, a"))];
  stops[stops.findIndex((stop) => stop === document.activeElement) + step]?.focus();
}

export function openFinder() {
  const results = lookup(find);
  let text = "";
  const label = t("A job, a pool or a run's id");
  const row = (/** @type {Found} */ { kind, name, href }) =>
    h("li", { key: href }, h("a", { href, onclick: closeDialog }, h("span.grow", name), chip(kind)));
  openDialog({
    title: t("Find"),
    body() {
      const { answer, error } = results(text.trim());
      // Until the next answer comes this is the last one, and the keys must not lead to what no longer matches.
      const matching = answer?.filter(({ name }) => contains(name, text.trim()));
      return h(
        "div.stack",
        { onkeydown: moveWithArrows },
        input(text, (typed) => (text = typed), { placeholder: label, "aria-label": label }),
        error ? notice("bad", error.message) : h("ul.found", matching?.map(row)),
        answer?.length === 0 && h("p.muted", t("Nothing has such a name.")),
      );
    },
    async submit() {
      const [first] = await find(text.trim());
      if (first) go(first.href);
    },
  });
}

export function openShortcuts() {
  const keys = (/** @type {string[]} */ ...keys) =>
    h(
      "span.row",
      keys.map((key) => h("kbd", key)),
    );
  const sections = SECTIONS.map(
    ({ title, key }) => /** @type {[string, import("./lib/dom.js").Tag]} */ ([title, keys("g", key)]),
  );
  openDialog({ title: t("Keyboard shortcuts"), body: () => facts([[t("Find"), keys("/")], ...sections]) });
}

export function listenForShortcuts() {
  let chordBegan = -Infinity;
  addEventListener("keydown", (event) => {
    const isTaken = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (isTaken || !live.session || event.ctrlKey || event.metaKey || event.altKey) return;
    const section = event.timeStamp - chordBegan < CHORD_MS && SECTIONS.find(({ key }) => key === event.key);
    chordBegan = event.key === "g" ? event.timeStamp : -Infinity;
    if (section) go(to.view(section.view));
    else if (event.key === "/") openFinder();
    else if (event.key === "?") openShortcuts();
    else return;
    event.preventDefault();
  });
}
