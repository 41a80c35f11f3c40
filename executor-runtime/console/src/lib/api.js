// The admin API.

import { t } from "./i18n.js";
import { ROOT, token } from "./preferences.js";

const READ_TIMEOUT_MS = 10_000;
/** A test of the alert channels waits for each to answer. */
const WRITE_TIMEOUT_MS = 60_000;

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export class ApiError extends Error {
  /** @param {number} status 0 if the executor was not reached @param {string} detail @param {string} [field] */
  constructor(status, detail, field) {
    super(detail);
    this.status = status;
    this.field = field;
  }
}

/** A template whose values become single path segments. @param {TemplateStringsArray} parts @param {(string | number)[]} values */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** With its `?`, and without empty values. @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/** @param {string} route @param {Query} [query] @param {AbortSignal} [signal] */
export function get(route, query = {}, signal) {
  const signals = [AbortSignal.timeout(READ_TIMEOUT_MS), ...(signal ? [signal] : [])];
  return call(route + queryString(query), { signal: AbortSignal.any(signals) });
}

/** @param {"POST" | "PATCH" | "DELETE"} method @param {string} route @param {object} [body] @param {string} [etag] */
export function send(method, route, body = {}, etag) {
  const headers = { "Content-Type": "application/json", ...(etag && { "If-Match": etag }) };
  return call(route, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(WRITE_TIMEOUT_MS) });
}

/** @param {string} route @param {RequestInit} request @returns {Promise<any>} */
async function call(route, request) {
  const bearer = token.get();
  const headers = { ...request.headers, ...(bearer && { Authorization: `Bearer ${bearer}` }) };
  const unreached = () => {
    const doubt = t("The executor did not answer. Check whether the change was made before you try again.");
    throw new ApiError(0, request.method ? doubt : t("The executor did not answer."));
  };
  const reply = await fetch(new URL(`api/v1/${route}`, ROOT), { ...request, headers }).catch(unreached);
  if (reply.status === 204) return null;
  // Anything else is a proxy's own page.
  if (!reply.headers.get("Content-Type")?.includes("json")) {
    throw new ApiError(0, t("A proxy answered {status} in the executor's place.", { status: String(reply.status) }));
  }
  const body = await reply.json().catch(unreached);
  if (!reply.ok) throw new ApiError(reply.status, body.detail ?? reply.statusText, body.field);
  return body;
}
