// What the console can change, other than in the incident.

import assert from "node:assert/strict";
import { test } from "node:test";

import { card, eventually, follow, inspect, press, see, serve, show, startDemo, visit } from "./support.js";

const REFUSALS = { expected: /status of (400|412)/ };

test("a job is created with a preview of its times, edited, triggered and removed", async (t) => {
  const demo = await startDemo(t, `zone = "Asia/Tokyo"`);
  // The job's page may be refreshing at the moment of the removal.
  const expected = new RegExp(`${REFUSALS.expected.source}|status of 404 .*/jobs/nightly$`);
  await visit(`${demo.url}#/jobs`, { expected }, async (page) => {
    const dialog = page.getByRole("dialog");
    await follow(page, "New job");

    await page.getByRole("combobox", { name: /^Fires/ }).selectOption("cron");
    const cron = page.getByRole("textbox", { name: "Cron expression" });
    await cron.fill("0 61 2 * * ?");
    await see(card(page, "Next fires"), "61");

    await cron.fill("0 30 2 1 3 ? 2099");
    await see(card(page, "Next fires"), /Mar 1, 2099, 02:30:00 GMT\+9/);
    await page.getByLabel("Name", { exact: true }).fill("nightly");
    await page.getByLabel("Handler").selectOption("hang");
    await page.getByLabel("Time zone").fill("Asia/Shanghai");
    await see(card(page, "Next fires"), /Mar 1, 2099, 02:30:00 GMT\+8/);
    await see(page, "These settings are valid.");
    await inspect(page, "job-new-filled");
    await press(page, "Create job");
    await page.getByRole("heading", { name: "nightly" }).waitFor();
    assert.equal((await demo.api("jobs/nightly")).next_fire, "2099-02-28T18:30:00Z");

    await follow(page, "Edit");
    await page.getByRole("combobox", { name: /^Fires/ }).selectOption("every");
    await page.getByRole("textbox", { name: "Fixed rate" }).fill("12h");
    await page.getByLabel("Time-out").fill("");
    await see(card(page, "Review"), "timeout 10s → (none)");
    await press(page, "Apply");
    await see(page, "Every 12h");
    const { cron: was, every, timeout } = await demo.api("jobs/nightly");
    assert.deepEqual([was, every, timeout], [null, "12h", null]);

    await press(page, "Trigger");
    await dialog.getByLabel("Parameters").fill("socket");
    await inspect(page, "trigger");
    await press(dialog, "Trigger");
    await press(page, "Cancel");
    await press(dialog, "Cancel run");
    assert.equal((await demo.firstRun({ job: "nightly", status: "cancelled" })).params, "socket");

    await follow(page, "Open job");
    await press(page, "Remove");
    await press(dialog, "Remove job");
    await see(page, "nightly was removed.");
    assert.equal((await demo.api("jobs?search=nightly")).total, 0);
  });
});

test("tuning shows a refusal, follows somebody else's change, and can be undone and reset", async (t) => {
  const demo = await startDemo(t);
  const maxIs = (threads) => eventually(async () => (await demo.api("pools/mail")).max_threads === threads);
  await visit(`${demo.url}#/pools/mail`, REFUSALS, async (page) => {
    const [form, max] = [card(page, "Tune"), page.getByLabel("Max threads")];
    await max.fill("many");
    await form.locator("[aria-invalid=true]").waitFor();
    await max.fill("8");
    await see(form, "max_threads 2 → 8");
    await demo.api("pools/mail", "PATCH", { max_threads: 3 });
    await see(form, "max_threads 3 → 8");
    await press(form, "Apply");
    await maxIs(8);
    await press(page.getByRole("status"), "Undo");
    await maxIs(3);
    await press(form, "Reset");
    await see(form, "max_threads 3 → 2");
    await form.getByText("More settings").click();
    await page.getByLabel("Automatic size").fill("2-2");
    await see(form, "auto_size");
    await press(form, "Apply");
    await eventually(async () => (await demo.api("pools/mail")).auto_size?.max === 2);
    await press(form, "Drop overrides");
    await press(page.getByRole("dialog"), "Drop overrides");
    await eventually(async () => (await demo.api("pools/mail")).overrides.length === 0);

    await follow(page, "Alert rules");
    await page.getByLabel("Longest wait").fill("off");
    await see(page, "backlog_wait 30s →");
    await press(page, "Apply");
    await see(page, "override");
    await show(page, "#/audit");
    await press(page.getByRole("row", { name: /^alerts\.pools\.mail/ }), "Undo");
    await press(page.getByRole("dialog"), "Undo");
    await eventually(async () => (await demo.api("alerts/rules/pools/mail")).backlog_wait === "30s");
  });
});

test("an alert is silenced, a channel tested, and an abandoned run released", async (t) => {
  const kinds = [];
  const hook = await serve(t, async (asked, reply) => {
    kinds.push(JSON.parse(Buffer.concat(await asked.toArray())).kind);
    reply.end();
  });
  const channel = `alerts.channels = [{ name = "ops", kind = "webhook", url = "${hook}" }]`;
  const demo = await startDemo(t, `${channel}\njobs.hang.timeout = "200ms"\npools.default.grace = "100ms"`);
  const [run] = await demo.trigger("hang", { params: "lock" });
  await visit(`${demo.url}#/runs/${run.id}`, {}, async (page) => {
    const dialog = page.getByRole("dialog");
    await press(page, "Release");
    await press(dialog, "Release");
    await see(page, "The shard was released.");

    await show(page, "#/alerts?kind=timeout");
    await press(page, "Silence");
    await dialog.getByLabel("Reason").fill("looking into it");
    await dialog.getByLabel("Pool").fill("");
    await inspect(page, "silence");
    await press(dialog, "Silence");
    await see(page, "Silenced");
    await follow(page, "Silences");
    await press(page.getByRole("row", { name: /looking into it/ }), "End now");
    await see(page, "Nothing is silenced");

    await follow(page, "Channels");
    await press(page, "Send a test");
    await see(page, "ops took the test alert.");
    assert.ok(kinds.includes("test"));
  });
});

test("the keyboard finds a job, and the theme and the language are remembered", async (t) => {
  const demo = await startDemo(t);
  await visit(demo.url, {}, async (page) => {
    await see(page, "All is well");
    await inspect(page, "overview-calm");
    await page.keyboard.type("gj");
    await page.getByLabel("Search by name").pressSequentially("half", { delay: 30 });
    await see(page, /^1 job$/);
    assert.equal(new URL(page.url()).hash, "#/jobs?search=half");

    await page.locator("main").focus();
    await page.keyboard.type("/");
    await page.getByRole("dialog").getByRole("link", { name: "settle" }).waitFor();
    // The search gets no answer, as when someone types faster than it comes.
    await page.route(/\/jobs\?search=s/, () => {});
    await page.keyboard.type("sett");
    await page.getByRole("dialog").getByRole("link", { name: "audit" }).waitFor({ state: "detached" });
    await inspect(page, "find");
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "settle" }).waitFor();
    const trigger = page.getByRole("button", { name: "Trigger" });
    await trigger.press("Enter");
    await page.getByRole("dialog").press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await trigger.and(page.locator(":focus")).waitFor();

    await page.getByLabel("Theme").selectOption("dark");
    await page.getByLabel("Language").selectOption("zh");
    await see(page, "最近结果");
    assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "dark");
  });
});
