// Starts the demo and Chromium. DEMO_APP and CHROMIUM name the programs.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import axe from "axe-core";
import { chromium } from "playwright-core";

/** Only a hang takes this long. */
const PATIENCE_MS = 60_000;

export const WIDE = { width: 1360, height: 900 };
export const PHONE = { width: 375, height: 740 };

/** With these the incident's alerts come and go in seconds. */
export const IMPATIENT = `
  alerts.resolve_after = "1s"
  alerts.pools.mail = { backlog_wait = "1s", stuck_after = "3s" }
`;

export async function eventually(probe) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const value = await probe();
    if (value) return value;
    assert.ok(Date.now() < deadline, `gave up waiting for ${probe}`);
    await sleep(50);
  }
}

/** `t` is a test, or anything else whose `after` takes the cleaning up. */
export async function startDemo(t, config = "", { port = 0, token } = {}) {
  const dir = await mkdtemp(join(tmpdir(), "console-"));
  await writeFile(join(dir, "demo.toml"), `app = "billing"\n${config}`);
  const env = { EXECUTOR_ADMIN__LISTEN: `127.0.0.1:${port}`, EXECUTOR_ALERTS__INSTANCE: "billing-1" };
  const child = spawn(process.env.DEMO_APP, ["--config", "demo.toml"], { cwd: dir, env });
  let complaints = "";
  child.stderr.on("data", (text) => (complaints = (complaints + text).slice(-4000)));
  const exited = once(child, "close");
  const stop = (signal = "SIGKILL") => (child.kill(signal), exited);
  t.after(() => stop().then(() => rm(dir, { recursive: true })));

  let url;
  for await (const line of createInterface(child.stdout)) {
    if ((url = /^The admin port is (\S+)/.exec(line)?.[1])) break;
  }
  if (!url) await exited.then(() => assert.fail(`the demo did not start: ${complaints}`));

  async function api(route, method = "GET", body = undefined) {
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const reply = await fetch(`${url}api/v1/${route}`, { method, headers, body: JSON.stringify(body) });
    const text = await reply.text();
    assert.ok(reply.ok, `${method} ${route}: ${text}`);
    return text && JSON.parse(text);
  }
  const trigger = async (job, body) => (await api(`jobs/${encodeURIComponent(job)}/trigger`, "POST", body)).items;
  const firstRun = (query) => eventually(async () => (await api(`runs?${new URLSearchParams(query)}`)).items[0]);
  return { url, pid: child.pid, api, trigger, firstRun, stop };
}

/** Serves `answer` on loopback, and gives the address. */
export async function serve(t, answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

let launched;
const browser = () => (launched ??= chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] }));
after(async () => (await launched)?.close());

/**
 * Runs `steps` in a tab with a profile of its own, and fails if the browser reports an error that `expected` does
 * not match. It reports each 4xx reply, also one that the page has a use for.
 */
export async function visit(url, { expected = /^$/, ...options }, steps) {
  const context = await (
    await browser()
  ).newContext({ viewport: WIDE, locale: "en-US", timezoneId: "UTC", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("console", (message) => {
    const isError = ["error", "warning"].includes(message.type());
    const report = `${message.text()} ${message.location().url}`;
    if (isError && !expected.test(report)) errors.push(report);
  });
  try {
    await page.goto(url);
    await steps(page);
  } catch (cause) {
    throw new Error(`${errors.join("\n")}\nThe page had: ${await page.locator("body").innerText()}`, { cause });
  } finally {
    await context.close();
  }
  assert.deepEqual(errors, []);
}

/** Goes to a view, and waits until it has been drawn from its data. */
export async function show(page, address) {
  const changed = (address) =>
    new Promise((resolve) => {
      if (location.hash === address) resolve();
      addEventListener("hashchange", resolve, { once: true });
      location.hash = address;
    });
  await page.evaluate(changed, address);
  await page.locator("main h1").waitFor();
  await page.locator(".skeleton, .chart > div:empty").first().waitFor({ state: "detached" });
}

export const card = (page, title) =>
  page.locator("section.card", { has: page.getByRole("heading", { name: title, exact: true }) });

export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const follow = (within, name) => within.getByRole("link", { name, exact: true }).first().click();
export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** The page passes axe and fits its window. With SCREENSHOTS set, a picture of it goes to that directory. */
export async function inspect(page, name) {
  if (process.env.SCREENSHOTS) {
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
  }
  const tooWide = () =>
    [document.documentElement, ...document.querySelectorAll(".table, .tabs")]
      .filter((element) => element.scrollWidth > element.clientWidth)
      .map((element) => element.className || "the page");
  assert.deepEqual(await page.evaluate(tooWide), [], `${name} scrolls sideways`);
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
  const faults = violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  assert.deepEqual(faults, [], `${name} is not accessible`);
}

/** A job that logs more than a run's log keeps. */
export const CHATTY = `jobs.chatty.command = ["/usr/bin/seq", "-f", "line %.0f", "30000"]`;

export function manyJobs(count, shards = 1) {
  const job = (_, number) =>
    `jobs.tenant-${String(number).padStart(5, "0")} = { handler = "import", cron = "0 0 2 1 1 ? 2099", shards = ${shards} }`;
  return Array.from({ length: count }, job).join("\n");
}
