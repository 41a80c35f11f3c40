// The views that differ by backend. The XXL-JOB admin is a stand-in that accepts all; ZooKeeper is Debian's.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { PHONE, card, eventually, follow, inspect, press, see, serve, show, startDemo, visit } from "./support.js";

async function startZooKeeper(t) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  probe.close();
  const dir = await mkdtemp(join(tmpdir(), "console-"));
  const settings = [
    `dataDir=${dir}`,
    `clientPort=${port}`,
    "clientPortAddress=127.0.0.1",
    "admin.enableServer=false",
    "forceSync=no",
  ];
  await writeFile(join(dir, "zoo.cfg"), settings.join("\n"));
  const program = ["-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.ZooKeeperServerMain"];
  const server = spawn("java", ["-XX:TieredStopAtLevel=1", ...program, join(dir, "zoo.cfg")], { stdio: "ignore" });
  const exited = once(server, "exit");
  const stop = () => (server.kill("SIGKILL"), exited);
  t.after(() => stop().then(() => rm(dir, { recursive: true })));
  return { address: `127.0.0.1:${port}`, stop };
}

test("under XXL-JOB the schedules are shown as the admin's", async (t) => {
  const admin = await serve(t, (_, reply) => reply.end(`{"code": 200}`));
  const demo = await startDemo(
    t,
    `scheduler = { backend = "xxl-job", admin_addresses = ["${admin}"], listen = "127.0.0.1:0" }`,
  );
  await visit(`${demo.url}#/cluster`, {}, async (page) => {
    await see(card(page, "Admins").getByRole("row", { name: admin }), "Working");
    await inspect(page, "xxl-cluster");
    await show(page, "#/jobs");
    await see(page.getByRole("row", { name: /^audit/ }), "Set in the XXL-JOB admin");
    await inspect(page, "xxl-jobs");
    await show(page, "#/jobs/audit/edit");
    await see(page, "The schedule is set in the XXL-JOB admin");
    assert.equal(await page.getByLabel("Cron expression").count(), 0);
    await inspect(page, "xxl-job-edit");
    await show(page, "#/graph");
    await see(page, "Child jobs are set in the XXL-JOB admin.");
  });
});

test("a ZooKeeper cluster shows its members, owners and executions, and that ZooKeeper is down", async (t) => {
  const zookeeper = await startZooKeeper(t);
  const config = (label) =>
    `scheduler = { backend = "zookeeper", servers = ["${zookeeper.address}"], session_timeout = "20s", labels = ["${label}"] }`;
  const [demo] = await Promise.all([startDemo(t, config("eu")), startDemo(t, config("gpu"))]);
  await eventually(async () => (await demo.api("cluster")).members.filter((member) => member.jobs > 0).length === 2);

  await visit(`${demo.url}#/jobs/import`, { expected: /status of 503/ }, async (page) => {
    await press(page, "Trigger");
    await press(page.getByRole("dialog"), "Trigger");
    await see(page, "import was triggered.");
    await follow(page, "Dependencies");
    await see(page.locator(".node", { hasText: "settle" }), "Failed");
    await inspect(page, "zookeeper-graph");

    await show(page, "#/jobs/audit/edit");
    await card(page, "Next fires").getByRole("listitem").nth(4).waitFor();
    await page.getByLabel("Routing").selectOption("least-busy");
    await see(card(page, "Review"), "route shard → least-busy");

    await follow(page, "Cluster");
    await see(card(page, "Members").getByRole("row", { name: /This node/ }), "eu");
    await see(card(page, "Members"), "gpu");
    await card(page, "Leaders and shards")
      .getByRole("row", { name: /^settle/ })
      .getByRole("listitem")
      .nth(1)
      .waitFor();
    await see(card(page, "Latest runs on all nodes"), "the ledger is locked");
    await inspect(page, "zookeeper-cluster");
    await page.setViewportSize(PHONE);
    await inspect(page, "zookeeper-cluster-phone");

    await zookeeper.stop();
    await see(page, "The backend is down");
    await see(card(page, "Members"), "gpu");
  });
});
