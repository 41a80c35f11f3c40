// Texts are written in English where they are used, and zh.js maps each to Chinese.

import { language } from "./preferences.js";

export const isChinese = (language.get() ?? navigator.language).startsWith("zh");
export const locale = isChinese ? "zh-CN" : "en";

/** @type {Record<string, string>} */
const translations = isChinese ? (await import("../zh.js")).default : {};

/**
 * `{name}` stands for one of the values. In "one|many", `count` chooses.
 * @param {string} english
 * @param {Record<string, string | number>} [values]
 */
export function t(english, values = {}) {
  const [one, many = one] = (translations[english] ?? english).split("|");
  return (values.count === 1 ? one : many).replace(/\{(\w+)\}/g, (_, name) => {
    const value = values[name];
    return typeof value === "number" ? value.toLocaleString(locale) : value;
  });
}
