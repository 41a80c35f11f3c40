// Someone on call deals with the demo's incident, through the console alone.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { IMPATIENT, card, follow, inspect, press, see, startDemo, visit } from "./support.js";

test("from a backlog alert to a rerun shard's log", async (t) => {
  const demo = await startDemo(t, IMPATIENT);
  await visit(demo.url, {}, async (page) => {
    const [dialog, sections] = [page.getByRole("dialog"), page.getByRole("navigation", { name: "Sections" })];
    await see(page, "All is well");
    await follow(sections, "Jobs");
    await press(page.getByRole("row", { name: /^import/ }), "Trigger");
    await press(dialog, "Trigger");
    await see(page, "600 accounts imported");

    // The overview has the backlog, and the task that holds up one of the pool's two threads.
    await follow(sections, "Overview");
    const backlog = card(page, "Firing alerts").getByRole("listitem").filter({ hasText: "Backlog" });
    await see(card(page, "Stuck tasks"), /src\/billing\.rs:\d+/);
    await see(card(page, "Failing jobs"), "settle");
    await follow(backlog, "mail");
    const stuck = card(page, "Running tasks").getByRole("row", { name: /^invoice 3 / });
    await see(stuck, "Stuck");
    await see(stuck, "waiting for the mail server");
    await see(card(page, "Tune"), "More threads would help");

    // A change is shown before it is made.
    await page.getByLabel("Max threads").fill("64");
    await see(card(page, "Tune"), "max_threads 2 → 64");
    assert.equal((await demo.api("pools/mail")).max_threads, 2);
    await page.getByLabel("Reason").fill("INC-417");
    await page.getByLabel("Undo by itself after").selectOption("1 hour");
    await inspect(page, "incident-tuning");
    await press(page, "Apply");
    await see(card(page, "Recent changes"), "INC-417");
    const { max_threads, origins } = await demo.api("pools/mail");
    assert.deepEqual([max_threads, !!origins.max_threads.expires_at], [64, true]);

    await press(stuck, "Cancel");
    await inspect(page, "incident-cancel");
    await press(dialog, "Cancel task");
    await see(page, "No task is running");
    await card(page, "Firing alerts").waitFor({ state: "detached" });

    // Of the job's four shards, only the one that failed runs again.
    await follow(sections, "Overview");
    await follow(card(page, "Failing jobs"), "Runs");
    await see(page, "3 of 4 succeeded");
    await press(page.getByRole("row", { name: /the ledger is locked/ }), "Rerun");
    await press(dialog, "Rerun");
    await see(page, "Shard 2 of 4 · attempt 2");
    await see(page.getByRole("log"), "settled batch 20 of 20");
    await see(page, "20 batches settled");
    assert.equal((await demo.api("runs?job=settle")).items.length, 5);

    await page.getByLabel("Search the log").fill("BATCH 1");
    await see(page, "11 matches");
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
    assert.equal((await readFile(await download.path(), "utf8")).match(/INFO settled batch/g).length, 20);

    await follow(page, "Show the graph");
    await see(page.locator(".node", { hasText: "report" }), "Succeeded");
    await follow(sections, "Overview");
    await see(page, "All is well");
  });
});
