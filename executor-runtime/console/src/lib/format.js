// Numbers and times for people. Ages are counted on the executor's clock, since the browser's may be wrong.

import { locale, t } from "./i18n.js";

export const NOTHING = "–";

let skew = 0;

/** @param {string} executorTime */
export function setClock(executorTime) {
  skew = Date.parse(executorTime) - Date.now();
}

export const now = () => Date.now() + skew;

const whole = new Intl.NumberFormat(locale);
const short = new Intl.NumberFormat(locale, {
  notation: "compact",
  maximumSignificantDigits: 3,
  maximumFractionDigits: 2,
  roundingPriority: "lessPrecision",
});
const threeDigits = new Intl.NumberFormat(locale, { maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value);
/** @param {number} value */
export const compact = (value) => short.format(value);

/** @type {[number, (n: string) => string][]} */
const UNITS = [
  [86400, (n) => t("{n}d", { n })],
  [3600, (n) => t("{n}h", { n })],
  [60, (n) => t("{n}m", { n })],
  [1, (n) => t("{n}s", { n })],
  [1e-3, (n) => t("{n}ms", { n })],
  [1e-6, (n) => t("{n}µs", { n })],
];

/** As "250ms", "1.5s" or "3m 20s". @param {number | null | undefined} seconds @returns {string} */
export function duration(seconds) {
  if (seconds === null || seconds === undefined) return NOTHING;
  if (seconds <= 0) return "0";
  const index = UNITS.findIndex(([size]) => seconds >= size);
  const [size, spell] = UNITS.at(index) ?? UNITS[0];
  if (seconds < 60) return spell(threeDigits.format(seconds / size));
  const [smallerSize, spellSmaller] = UNITS[index + 1];
  const rest = Math.floor((seconds % size) / smallerSize);
  return spell(count(Math.floor(seconds / size))) + (rest ? ` ${spellSmaller(count(rest))}` : "");
}

/** A duration that is still growing, in whole seconds. @param {number} seconds */
export const age = (seconds) => duration(Math.max(1, Math.round(seconds)));

/** @param {string} time */
export const secondsSince = (time) => (now() - Date.parse(time)) / 1000;

/** @param {string} time */
export function relative(time) {
  const seconds = secondsSince(time);
  const distance = Math.abs(seconds);
  if (distance < 1) return t("now");
  const span = age(distance < 60 ? distance : Math.floor(distance / 60) * 60);
  return seconds > 0 ? t("{span} ago", { span }) : t("in {span}", { span });
}

/** @type {Intl.DateTimeFormatOptions} */
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
/** @type {Intl.DateTimeFormatOptions} */
const FULL = { ...CLOCK, weekday: "short", year: "numeric", month: "short", day: "numeric", timeZoneName: "short" };
const clockFormat = new Intl.DateTimeFormat(locale, CLOCK);
const dayFormat = new Intl.DateTimeFormat(locale, { ...CLOCK, month: "short", day: "numeric" });
const fullFormat = new Intl.DateTimeFormat(locale, FULL);

export const localZone = clockFormat.resolvedOptions().timeZone;

/** @param {string | number} time */
export const clock = (time) => clockFormat.format(new Date(time));
/** @param {string} time */
export const dayAndClock = (time) => dayFormat.format(new Date(time));

/** In `timeZone` if the browser knows it, and else in its own. The text names the zone. @param {string} time @param {string} [timeZone] */
export function fullTime(time, timeZone) {
  try {
    return (timeZone ? new Intl.DateTimeFormat(locale, { ...FULL, timeZone }) : fullFormat).format(new Date(time));
  } catch {
    return fullFormat.format(new Date(time));
  }
}

/** A setting's value, as it would be typed. @param {unknown} value @returns {string} */
export function settingText(value) {
  if (Array.isArray(value)) return value.map(settingText).join(", ");
  return typeof value === "object" && value ? JSON.stringify(value) : String(value ?? "");
}
