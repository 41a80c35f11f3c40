// Keeps the current view's data fresh. It polls, so an open tab holds no request that a shutdown would wait for.

import { ApiError, get } from "./api.js";
import { redraw } from "./dom.js";
import { setClock } from "./format.js";

/** @import {Child} from "./dom.js" */
/** @import {Overview, Session} from "../types.js" */

/** @typedef {(route: string, query?: import("./api.js").Query) => Promise<any>} Get */
/**
 * @template T
 * @typedef {object} View
 * @property {string} title
 * @property {(get: Get) => Promise<T>} load
 * @property {(data: T) => Child} draw
 * @property {(data: T) => boolean} [isMoving] Whether it is worth loading more often for now.
 */

const INTERVAL_MS = 2000;
const MOVING_INTERVAL_MS = 700;
/** After a load, the page rests this many times as long as that took, so that a struggling executor is asked less. */
const REST_FACTOR = 5;
const LONGEST_REST_MS = 15_000;

export const live = {
  /** @type {Session | undefined} */
  session: undefined,
  /** @type {Overview | undefined} */
  overview: undefined,
  /** @type {View<any> | undefined} */
  view: undefined,
  /** @type {unknown} */
  data: undefined,
  /** Why the view has no data, or only old data. @type {ApiError | undefined} */
  error: undefined,
  /** When the executor last answered. */
  heardAt: 0,
};

export const session = () => /** @type {Session} */ (live.session);
export const overview = () => /** @type {Overview} */ (live.overview);

/** Gives a view its type. @template T @param {View<T>} view */
export const defineView = (view) => view;

let loading = new AbortController();
let timer = 0;

/** @param {View<any>} view */
export function show(view) {
  Object.assign(live, { view, data: undefined, error: live.error?.status === 0 ? live.error : undefined });
  redraw();
  return refresh();
}

/** Loads now, and goes on doing so while the tab can be seen. */
export async function refresh() {
  clearTimeout(timer);
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  const began = performance.now();
  const news = await load((route, query) => get(route, query, signal));
  if (signal.aborted) return;
  Object.assign(live, news);
  redraw();
  if (live.error?.status === 401) return;
  const isMoving = !live.error && live.view?.isMoving?.(live.data);
  const rest = Math.min(REST_FACTOR * (performance.now() - began), LONGEST_REST_MS);
  timer = window.setTimeout(refreshIfSeen, Math.max(isMoving ? MOVING_INTERVAL_MS : INTERVAL_MS, rest));
}

function refreshIfSeen() {
  if (!document.hidden && live.error?.status !== 401) refresh();
}

document.addEventListener("visibilitychange", refreshIfSeen);

/** @param {Get} get @returns {Promise<Partial<typeof live>>} */
async function load(get) {
  try {
    // An executor that was away may have come back with other tokens or another backend.
    if (!live.session || live.error) live.session = await get("session");
    const summary = get("overview").then((/** @type {Overview} */ overview) => {
      setClock(overview.now);
      Object.assign(live, { overview, heardAt: Date.now() });
    });
    const [data] = await Promise.all([live.view?.load(get), summary]);
    return { data: data ?? null, error: undefined };
  } catch (error) {
    if (!(error instanceof ApiError)) {
      // A fault of the console's own must not end the polling, and leave a page that only looks alive.
      reportError(error);
      return { error: new ApiError(500, String(error)), data: undefined };
    }
    // Old data is better than none while the executor is away, but not once it has said no.
    return error.status === 0 ? { error } : { error, data: undefined };
  }
}

const TYPING_PAUSE_MS = 200;

/**
 * Asks the API about what is being typed. Call the result while drawing: it asks once the question has stopped changing.
 * @template Q, A
 * @param {(question: Q) => Promise<A>} ask
 */
export function lookup(ask) {
  /** The last answer stays while the next is pending. @type {{answer?: A, error?: ApiError, isPending: boolean}} */
  const state = { isPending: false };
  let asked = "";
  let pause = 0;
  return (/** @type {Q | null} */ question) => {
    const text = JSON.stringify(question);
    if (text === asked) return state;
    const delay = asked ? TYPING_PAUSE_MS : 0;
    asked = text;
    clearTimeout(pause);
    state.isPending = question !== null;
    if (question === null) return Object.assign(state, { answer: undefined, error: undefined });
    pause = window.setTimeout(async () => {
      const outcome = await ask(question).then(
        (answer) => ({ answer, error: undefined }),
        (error) => ({ error }),
      );
      if (text === asked) Object.assign(state, outcome, { isPending: false });
      redraw();
    }, delay);
    return state;
  };
}
