// However much the executor has, the page holds a bounded part of it. measure.js has the times.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { CHATTY, follow, manyJobs, press, see, show, startDemo, visit } from "./support.js";

test("10,000 jobs are paged and searched, and a log at its cap is searched and downloaded whole", async (t) => {
  const demo = await startDemo(t, `${CHATTY}\n${manyJobs(10_000)}`);
  const [run] = await demo.trigger("chatty");
  await visit(`${demo.url}#/jobs?search=tenant`, {}, async (page) => {
    await see(page, "10,000 jobs");
    assert.equal(await page.locator("tbody tr").count(), 50);
    await follow(page, "Next page");
    await see(page, "tenant-00050");
    await page.getByLabel("Search by name").fill("tenant-09999");
    await see(page, /^1 job$/);

    await demo.firstRun({ job: "chatty", status: "succeeded" });
    await show(page, `#/runs/${run.id}`);
    const isAtEnd = () => {
      const log = document.querySelector(".log");
      return log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2;
    };
    await page.waitForFunction(isAtEnd);
    assert.equal(await page.locator(".line").count(), 2000);
    assert.match(await page.locator(".line").last().textContent(), /line 30000$/);
    await page.getByLabel("Search the log").fill("lines omitted]");
    await see(page, /^1 match$/);
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
    assert.match(await readFile(await download.path(), "utf8"), /line 1\n.*lines omitted.*line 30000\n$/s);
  });
});
