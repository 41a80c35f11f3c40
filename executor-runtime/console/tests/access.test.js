// Tokens, proxies, text that looks like markup, and an executor that goes away.

import assert from "node:assert/strict";
import { request } from "node:http";
import { test } from "node:test";

import { IMPATIENT, PHONE, card, follow, inspect, press, see, serve, show, startDemo, visit } from "./support.js";

const TOKENS = `admin = { token = "writes", read_token = "reads" }`;

async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

/** A proxy that takes `/ops` off the path, and says nothing of it. */
const proxyTo = (t, url) =>
  serve(t, (asked, reply) => {
    if (!asked.url.startsWith("/ops")) return reply.writeHead(404).end();
    const target = new URL(asked.url.replace(/^\/ops\/?/, ""), url);
    const headers = { ...asked.headers, host: target.host, "x-forwarded-for": "192.0.2.1" };
    const onward = request(target, { method: asked.method, headers }, (answer) =>
      answer.pipe(reply.writeHead(answer.statusCode, answer.headers)),
    );
    asked.pipe(onward.on("error", () => reply.writeHead(502, { "content-type": "text/html" }).end("Bad Gateway")));
  });

test("behind a proxy and under a prefix, a token signs in and lands on the view that was asked for", async (t) => {
  const demo = await startDemo(t, TOKENS, { token: "writes" });
  const proxy = await proxyTo(t, demo.url);
  await visit(`${proxy}/ops#/jobs/hang`, { expected: /status of (401|502)/ }, async (page) => {
    await signIn(page, "wrong");
    await see(page, "The token was not accepted");
    await inspect(page, "sign-in");
    await signIn(page, "writes");
    await press(page, "Pause");
    await see(page, "hang was paused.");
    assert.equal((await demo.api("jobs/hang")).paused, true);
    assert.equal(await page.evaluate(() => JSON.stringify(localStorage)), "{}");

    await page.goto(`${proxy}/ops/#/pools/mail`);
    await page.locator(".chart canvas").first().waitFor();
    await press(page, "Sign out");
    await page.getByLabel("Token").waitFor();

    await signIn(page, "writes");
    await see(page, "Busy threads");
    await demo.stop();
    await see(page, "A proxy answered 502");
  });
});

test("a token that only reads sees nothing that would change anything", async (t) => {
  const channel = `alerts.channels = [{ kind = "webhook", url = "${await serve(t, (_, reply) => reply.end())}" }]`;
  const demo = await startDemo(t, [TOKENS, IMPATIENT, channel].join("\n"), { token: "writes" });
  await demo.trigger("import");
  await demo.api("jobs", "POST", { name: "made", handler: "hang", timeout: "1h" });
  const [running] = await demo.trigger("made");
  await demo.api("pools/mail", "PATCH", { queue_capacity: 5000 });
  await demo.api("silences", "POST", { job: "hang", ttl: "1h" });
  const failed = await demo.firstRun({ job: "settle", status: "failed" });
  const views = [
    "",
    "pools/mail",
    "jobs",
    "jobs/made",
    "jobs/made/edit",
    "new-job",
    "runs",
    `runs/${running.id}`,
    `runs/${failed.id}`,
  ];
  views.push("graph", "alerts", "alerts/silences", "alerts/channels", "alerts/rules", "audit");

  await visit(demo.url, { expected: /status of 401/ }, async (page) => {
    await signIn(page, "reads");
    await see(page, "Read-only");
    for (const where of views) {
      await show(page, `#/${where}`);
      const controls = page
        .locator("main")
        .locator("button:not(.toggle), form :is(input, select), a[href$=edit], a[href$=new-job]");
      assert.deepEqual(
        (await controls.allInnerTexts()).filter((text) => text !== "Download"),
        [],
        where,
      );
    }
    await show(page, "#/pools/mail");
    await inspect(page, "pool-read-only");
  });
});

test("names, parameters, messages and logs stay text", async (t) => {
  const name = `<b class="markup">a/b?c#d%20&e+f</b> ${"long".repeat(30)}`;
  const params = `<i class="markup">x</i>`;
  const command = JSON.stringify(["/bin/sh", "-c", `echo '${params}'; printf '\\033[31mred\\033[0m \\007\\n'; exit 1`]);
  const demo = await startDemo(
    t,
    `jobs.'${name}' = { command = ${command}, params = '${params}' }\njobs.constructor = { handler = "report", after = ['${name}'] }`,
  );
  const [run] = await demo.trigger(name);
  await demo.firstRun({ job: name, status: "failed" });
  await demo.api(`jobs/${encodeURIComponent(name)}`, "PATCH", { retries: 1, reason: params });

  await visit(demo.url, { viewport: PHONE }, async (page) => {
    await follow(card(page, "Failing jobs"), name);
    await page.getByRole("heading", { name }).waitFor();
    await see(card(page, "Settings"), params);
    for (const where of ["", "jobs", "runs", "graph?job=constructor", "alerts", "audit", `runs/${run.id}`]) {
      await show(page, `#/${where}`);
      await see(page, name);
      assert.equal(await page.locator(".markup").count(), 0, where);
    }
    await see(page.getByRole("log"), params);
    await see(page.getByRole("log"), "red ␇");
    await inspect(page, "markup");
  });
});

test("an open tab holds up no shutdown, keeps what it had, and finds the executor again", async (t) => {
  const demo = await startDemo(t, `drain = "1s"\njobs.hang.timeout = "1h"`);
  const [run] = await demo.trigger("hang");
  await visit(`${demo.url}#/runs/${run.id}`, { expected: /net::ERR_|status of 404/ }, async (page) => {
    await see(page, "Live");
    assert.deepEqual(await demo.stop("SIGTERM"), [0, null]);
    await see(page, "Connection lost");
    await page.getByRole("heading", { name: "hang" }).waitFor();
    await inspect(page, "connection-lost");

    await startDemo(t, "", { port: new URL(demo.url).port });
    await see(page, `no run ${run.id}`);
    await inspect(page, "not-found");
    await follow(page, "Back to the list");
    await page.getByLabel("Job's name").waitFor();
  });
});
