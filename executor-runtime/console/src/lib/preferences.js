// What the browser remembers. Several executors can share an origin under different prefixes, each with its token.

/** The executor's root, wherever a proxy or a service has put it. This file is in console/{version}/src/lib/. */
export const ROOT = new URL("../../../../", import.meta.url);

const TOKEN = `executor.token ${ROOT.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN),
  /** @param {string} value @param {boolean} outlastsTab */
  set(value, outlastsTab) {
    token.forget();
    (outlastsTab ? localStorage : sessionStorage).setItem(TOKEN, value);
  },
  forget() {
    sessionStorage.removeItem(TOKEN);
    localStorage.removeItem(TOKEN);
  },
};

/** @param {string} name */
function preference(name) {
  const key = `executor.${name}`;
  return {
    get: () => localStorage.getItem(key),
    set: (/** @type {string} */ value) => localStorage.setItem(key, value),
  };
}

export const theme = preference("theme");
export const language = preference("language");
