// A run's log: followed as it grows, searched and downloaded.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { route } from "../lib/router.js";
import { badge, card, empty } from "./basics.js";
import { button, filter } from "./controls.js";
import { attempt } from "./overlays.js";

/** @import {Tag, Widget} from "../lib/dom.js" */
/** @import {Get} from "../lib/live.js" */
/** @import {LogLine, LogPage} from "../types.js" */

const PAGE_LINES = 10_000;
/** The executor keeps a log's two ends, but a tab that follows one sees all that passes. Both are above that cap. */
const MOST_LINES = 50_000;
const MOST_CHARACTERS = 4_000_000;
/** So many are drawn at first, and so many more at each request. */
const DRAWN_LINES = 2000;
/** Lines are drawn in blocks, which are left alone until they change and are laid out only when scrolled to. */
const BLOCK_LINES = 100;
const NEAR_END_PX = 40;

/** Gives a log's pages from `cursor` to what has been written so far. @param {Get} get @param {string} run @param {number} cursor */
async function* pages(get, run, cursor) {
  for (let isFull = true; isFull;) {
    /** @type {LogPage} */
    const page = await get(path`runs/${run}/log`, { cursor, limit: PAGE_LINES });
    yield page;
    [cursor, isFull] = [page.next_cursor, page.items.length === PAGE_LINES];
  }
}

/** @param {string} run */
async function download(run) {
  const text = [];
  for await (const { items } of pages(get, run, 0)) {
    text.push(items.map(({ time, level, text }) => `${time} ${level} ${text}\n`).join(""));
  }
  const href = URL.createObjectURL(new Blob(text, { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: `run-${run}.log` }).click();
  URL.revokeObjectURL(href);
}

/** Drops a terminal's colours, and makes other control characters visible. @param {string} text */
const printable = (text) =>
  text
    .replace(/\p{Cc}\[[\d;]*m/gu, "")
    .replace(/[^\t\n -\u{10ffff}]/gu, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)));

/** @param {LogLine} line @param {RegExp | null} search */
function drawLine({ number, time, level, text }, search) {
  const parts = search ? text.split(search).map((part, index) => (index % 2 ? h("mark", part) : part)) : text;
  const label = level !== "INFO" && h("b", `${level} `);
  return h("div.line", { key: number, class: level.toLowerCase() }, h("time", clock(time)), h("span", label, parts));
}

/** Keeps to the end of the log, unless the reader has scrolled away from it. @type {Widget} */
function tail(element) {
  let [isFollowing, top] = [true, 0];
  const follow = () => isFollowing && (element.scrollTop = element.scrollHeight);
  element.addEventListener("scroll", () => {
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END_PX;
    [isFollowing, top] = [isAtEnd || (isFollowing && element.scrollTop >= top), element.scrollTop];
  });
  const growth = new ResizeObserver(follow);
  growth.observe(/** @type {Element} */ (element.firstElementChild));
  return { destroy: () => growth.disconnect() };
}

export class Log {
  /** @type {LogLine[]} */
  #lines = [];
  #characters = 0;
  #cursor = 0;
  #hasEnded = false;
  #isCut = false;
  #drawnLines = DRAWN_LINES;
  /** @type {Map<string, Tag>} */
  #blocks = new Map();

  /** @param {string} run */
  constructor(run) {
    this.run = run;
  }

  /** @param {Get} get */
  async load(get) {
    if (this.#hasEnded) return;
    for await (const { items, next_cursor, ended } of pages(get, this.run, this.#cursor)) {
      // A load that was called off may have brought them already.
      for (const line of items.filter((line) => line.number >= this.#cursor)) {
        const text = printable(line.text);
        this.#lines.push({ ...line, text });
        this.#characters += text.length;
      }
      [this.#cursor, this.#hasEnded] = [Math.max(this.#cursor, next_cursor), ended];
      this.#trim();
    }
  }

  #trim() {
    let dropped = 0;
    while (this.#lines.length - dropped > MOST_LINES || this.#characters > MOST_CHARACTERS) {
      this.#characters -= this.#lines[dropped++].text.length;
    }
    this.#lines.splice(0, dropped);
    this.#isCut ||= dropped > 0;
  }

  /** @param {LogLine[]} lines @param {RegExp | null} search */
  #drawBlocks(lines, search) {
    const before = this.#blocks;
    this.#blocks = new Map();
    for (const block of Map.groupBy(lines, (line) => Math.floor(line.number / BLOCK_LINES)).values()) {
      const key = `${block[0].number} ${block.length} ${search}`;
      const draw = () => block.map((line) => drawLine(line, search));
      this.#blocks.set(
        key,
        before.get(key) ?? h("div.block", { key: block[0].number, style: { "--lines": block.length } }, draw()),
      );
    }
    return [...this.#blocks.values()];
  }

  draw() {
    const { search: wanted } = route().query;
    const search = wanted ? new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : null;
    const lines = search ? this.#lines.filter((line) => search.test(line.text)) : this.#lines;
    const earlier = Math.max(0, lines.length - this.#drawnLines);
    const content = h(
      "div",
      earlier > 0 &&
        h(
          "div.earlier",
          t("{count} earlier line|{count} earlier lines", { count: earlier }),
          button(t("Show more"), () => (this.#drawnLines += DRAWN_LINES), { class: "small" }),
          button(t("Show all"), () => (this.#drawnLines = MOST_LINES), { class: "small" }),
        ),
      earlier === 0 &&
        this.#isCut &&
        h("div.earlier", t("Earlier lines have left this tab. The download has the log's start.")),
      this.#drawBlocks(lines.slice(earlier), search),
    );
    const silence = this.#hasEnded ? t("This run logged nothing") : t("Nothing has been logged yet");
    const hasLines = this.#lines.length > 0;
    return card(
      t("Log"),
      [
        lines.length === 0 && empty(hasLines ? t("No line matches") : silence),
        h(
          "div.log",
          {
            widget: tail,
            hidden: lines.length === 0,
            tabindex: 0,
            role: "log",
            "aria-live": "off",
            "aria-label": t("Log"),
          },
          content,
        ),
      ],
      [
        !this.#hasEnded && badge("busy", t("Live")),
        hasLines && [
          h(
            "span.muted",
            search
              ? t("{count} match|{count} matches", { count: lines.length })
              : t("{count} line|{count} lines", { count: lines.length }),
          ),
          filter("search", t("Search the log")),
          button(t("Download"), () => attempt(() => download(this.run))),
        ],
      ],
    );
  }
}
