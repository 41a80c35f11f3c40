// Every view during the incident: wide and narrow, light and dark, in both languages.

import { test } from "node:test";

import { IMPATIENT, PHONE, WIDE, eventually, inspect, serve, show, startDemo, visit } from "./support.js";

/** axe takes most of the time, so it sees each theme and each width once, unless pictures are wanted. */
const LOOKS = {
  "wide-light": { viewport: WIDE, colorScheme: "light" },
  "phone-dark-zh": { viewport: PHONE, colorScheme: "dark", locale: "zh-CN" },
  ...(process.env.SCREENSHOTS && {
    "wide-dark": { viewport: WIDE, colorScheme: "dark" },
    "phone-light": { viewport: PHONE, colorScheme: "light" },
  }),
};

test("every view is accessible and fits its window", async (t) => {
  const hook = await serve(t, (_, reply) => reply.end());
  const channel = `alerts.channels = [{ name = "ops", kind = "webhook", url = "${hook}" }]`;
  const demo = await startDemo(t, `${IMPATIENT}\n${channel}`);
  await demo.trigger("import");
  await demo.trigger("half-fail");
  await demo.api("pools/mail", "PATCH", { queue_capacity: 5000, reason: "INC-417", ttl: "4h" });
  await demo.api("silences", "POST", { job: "half-fail", ttl: "2h", reason: "known, and being mended" });
  const shard = await demo.firstRun({ job: "settle", status: "failed" });
  const subTasks = await demo.firstRun({ job: "half-fail", status: "failed" });
  await eventually(async () => (await demo.api("overview")).stuck_tasks.total > 0);

  const views = {
    overview: "",
    pools: "pools",
    pool: "pools/mail",
    jobs: "jobs",
    job: "jobs/settle",
    "job-edit": "jobs/audit/edit",
    "job-new": "new-job",
    runs: "runs",
    run: `runs/${shard.id}`,
    "run-sub-tasks": `runs/${subTasks.id}`,
    graph: "graph",
    cluster: "cluster",
    alerts: "alerts",
    "alert-history": "alerts/history",
    silences: "alerts/silences",
    channels: "alerts/channels",
    rules: "alerts/rules",
    audit: "audit",
    config: "audit/config",
    unknown: "nowhere",
  };
  for (const [look, options] of Object.entries(LOOKS)) {
    await visit(demo.url, options, async (page) => {
      for (const [name, where] of Object.entries(views)) {
        await show(page, `#/${where}`);
        await inspect(page, `${name}-${look}`);
      }
    });
  }
});
