// Times the console on an executor with 10,000 jobs, a million runs and a full log, and on one with next to nothing.
// DATA_DIR keeps the million runs from one measurement to the next. docs/performance.md has the command.

import { readFile, readdir } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { CHATTY, eventually, manyJobs, show, startDemo, visit } from "./support.js";

const [JOBS, SHARDS] = [10_000, 100];
const SAMPLES = 5;
const WATCHED_MS = 6000;

const median = (values) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1]);

async function fill(demo) {
  if ((await demo.api(`runs?job=tenant-0${JOBS - 1}&limit=1`)).items.length > 0) return;
  const { items } = await demo.api(`jobs?search=tenant&limit=${JOBS}`);
  for (const [index, { name }] of items.entries()) {
    await demo.trigger(name);
    if (index % 100 === 99) await eventually(async () => (await demo.api("overview")).queued_runs === 0);
  }
}

/** Runs in the page: does one thing, and gives the time until the frame after `selector` has matched. */
async function timeUntil({ hash, typed, selector }) {
  const began = hash || typed ? performance.now() : 0;
  if (hash) location.hash = hash;
  if (typed) {
    const box = Object.assign(document.querySelector("main [type=search]"), { value: typed });
    box.dispatchEvent(new Event("input"));
  }
  do await new Promise(requestAnimationFrame);
  while (!document.querySelector(selector));
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - began;
}

async function cpuMs(pid) {
  const threads = await readdir(`/proc/${pid}/task`);
  const stats = await Promise.all(threads.map((id) => readFile(`/proc/${pid}/task/${id}/schedstat`, "utf8")));
  return stats.reduce((sum, stat) => sum + parseInt(stat) / 1e6, 0);
}

async function cpuShare({ pid }) {
  const before = await cpuMs(pid);
  await sleep(WATCHED_MS);
  return `${((100 * ((await cpuMs(pid)) - before)) / WATCHED_MS).toFixed(2)} %`;
}

test("measure", async (t) => {
  const config = `${CHATTY}\njobs.audit.cron = "0 0 2 1 1 ? 2099"\n`;
  const dataDir = process.env.DATA_DIR ? `data_dir = "${process.env.DATA_DIR}"\n` : "";
  const demos = {
    small: await startDemo(t, config + manyJobs(10, SHARDS)),
    large: await startDemo(t, config + dataDir + manyJobs(JOBS, SHARDS)),
  };
  await fill(demos.large);
  await demos.small.trigger("tenant-00007");
  const times = {};
  const note = (what, size, time) => (times[what] ??= { small: [], large: [] })[size].push(time);
  const logs = {};
  for (const [size, demo] of Object.entries(demos)) {
    [logs[size]] = await demo.trigger("chatty");
    await eventually(async () => (await demo.api(`runs/${logs[size].id}`)).ended_at);
  }

  for (let sample = 0; sample < SAMPLES; sample++) {
    for (const [size, demo] of Object.entries(demos)) {
      await visit(demo.url, {}, async (page) => {
        const time = async (what, step) => note(what, size, await page.evaluate(timeUntil, step));
        await time("Overview with its data, empty cache", { selector: ".verdict" });
        const painted = await page.waitForFunction(
          () => performance.getEntriesByName("first-contentful-paint")[0]?.startTime,
        );
        note("First paint, empty cache", size, await painted.jsonValue());
        await page.reload({ waitUntil: "commit" });
        await time("Overview with its data, reloaded", { selector: ".verdict" });
        await time("A pool with its charts", { hash: "#/pools/default", selector: ".chart:last-child canvas" });
        await time("Jobs", { hash: "#/jobs", selector: ".filters ~ .card tr" });
        await time("Searching them", { typed: "00007", selector: "tbody tr:only-child" });
        await time("The runs of an early job", { hash: "#/runs?job=tenant-00007", selector: ".fire" });
        await time("A full log", { hash: `#/runs/${logs[size].id}`, selector: ".line" });
        await time("Searching it", { typed: "line 2", selector: "mark" });
      });
    }
  }
  const rows = Object.entries(times).map(([what, { small, large }]) => [
    what,
    { small: median(small), large: median(large) },
  ]);
  console.table(Object.fromEntries(rows));

  const { large } = demos;
  const costs = { "No tab": await cpuShare(large) };
  await visit(large.url, { expected: /net::ERR_/ }, async (page) => {
    for (const where of ["#/", "#/jobs", "#/pools/default"]) {
      await show(page, where);
      costs[where] = await cpuShare(large);
    }
    const began = performance.now();
    await large.stop("SIGTERM");
    costs["Shutdown with the tab open"] = `${Math.round(performance.now() - began)} ms`;
  });
  console.table(costs);
});
