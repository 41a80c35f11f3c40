// The page's one inline script. The page may be at /ops as well as at /ops/, and a proxy may hide that prefix from
// the executor, so only the browser can tell where the console's files are.
{
  const { version, files = "" } = document.documentElement.dataset;
  const base = `${location.origin}${location.pathname.replace(/\/?$/, "/")}console/${version}/`;
  /** @type {Record<string, string>} */
  const relations = { css: "stylesheet", js: "modulepreload", svg: "icon" };
  document.documentElement.dataset.theme = localStorage.getItem("executor.theme") ?? "";
  const styled = files.split(" ").map((file) => {
    const link = document.createElement("link");
    link.rel = relations[file.slice(file.lastIndexOf(".") + 1)];
    link.href = base + file;
    document.head.append(link);
    return link.rel === "stylesheet" && new Promise((resolve) => (link.onload = link.onerror = resolve));
  });
  addEventListener("DOMContentLoaded", () =>
    Promise.all(styled)
      .then(() => import(`${base}src/main.js`))
      .catch((error) => (document.body.textContent = `The console did not load. Reload the page. ${error}`)),
  );
}
