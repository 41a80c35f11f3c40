// Who runs the jobs, as the backend has it: this process alone, an XXL-JOB admin's executors, or a ZooKeeper cluster.

import { h } from "../lib/dom.js";
import { age, count, duration } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView, overview, session } from "../lib/live.js";
import { route, to } from "../lib/router.js";
import { backendName } from "../lib/words.js";
import {
  ago,
  badge,
  card,
  chip,
  empty,
  factsCard,
  jobLink,
  nothing,
  notice,
  pageHead,
  pager,
  plainCard,
  stateBadge,
  table,
  when,
} from "../parts/basics.js";
import { COLOURS } from "../parts/chart.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Cluster, ClusterJob, ClusterRun, Member, Page, XxlStatus} from "../types.js" */

const JOBS_SHOWN = 50;
const RUNS_SHOWN = 20;
const MEMBER_COLOURS = [COLOURS.blue, COLOURS.amber, COLOURS.violet, COLOURS.teal, COLOURS.pink, COLOURS.brown];

/** Another node wrote the address, so only a web address becomes a link. @param {string | null} adminUrl @param {string} view @param {Child} text */
const consoleLink = (adminUrl, view, text) =>
  adminUrl && /^https?:\/\//i.test(adminUrl) ? h("a", { href: adminUrl + view, rel: "noreferrer" }, text) : text;

/** As "0–3, 7". @param {number[]} sorted */
function ranges(sorted) {
  const starts = sorted.filter((number, index) => sorted[index - 1] !== number - 1);
  const ends = sorted.filter((number, index) => sorted[index + 1] !== number + 1);
  return starts.map((start, index) => (start === ends[index] ? start : `${start}–${ends[index]}`)).join(", ");
}

/** Ids differ in a digit or two, so a member goes by its address and a colour. @param {Cluster} cluster @param {string} id */
function memberName({ members }, id) {
  const index = members.findIndex((member) => member.id === id);
  const address = members[index]?.admin_url?.replace(/^\w+:\/\/|\/$/g, "");
  const style = { "--mark": index < 0 ? COLOURS.grey : MEMBER_COLOURS[index % MEMBER_COLOURS.length] };
  return h("span.member", { title: id, style }, address ?? id);
}

/** @param {Cluster} cluster */
const memberTable = (cluster) =>
  table(cluster.members, (member) => ({ key: member.id }), [
    {
      title: t("Member"),
      kind: "head",
      cell: (/** @type {Member} */ member) => [
        h(
          "span.row",
          consoleLink(member.id === cluster.node ? null : member.admin_url, "#/", memberName(cluster, member.id)),
          member.id === cluster.node && chip(t("This node")),
          member.java && chip("Java"),
          member.reserved && chip(t("Reserved")),
        ),
        member.admin_url && h("code.below", member.id),
      ],
    },
    { title: t("Labels"), cell: ({ labels }) => (labels.length > 0 ? h("span.row", labels.map(chip)) : nothing()) },
    { title: t("Jobs"), kind: "number", cell: (member) => count(member.jobs) },
    { title: t("Leads"), kind: "number", cell: (member) => count(member.leads) },
    { title: t("Shards"), kind: "number", cell: (member) => count(member.shards) },
    { title: t("Load"), kind: "number", cell: ({ load }) => (load === null ? nothing() : count(load)) },
  ]);

/** @param {ClusterJob} job @param {Cluster} cluster */
function owners({ shards }, cluster) {
  const owned = Map.groupBy(
    shards.toSorted((a, b) => a.index - b.index),
    (shard) => (shard.disabled ? t("Disabled") : (shard.owner ?? t("No owner"))),
  );
  const line = (/** @type {[string, ClusterJob["shards"]]} */ [owner, shards]) => {
    const running = shards.filter((shard) => shard.running_on).length;
    const indices = ranges(shards.map((shard) => shard.index));
    return h(
      "li.row",
      { key: owner },
      memberName(cluster, owner),
      chip(t("Shard {indices}|Shards {indices}", { indices, count: shards.length })),
      running > 0 && badge("busy", t("{count} running", { count: running })),
    );
  };
  return owned.size > 0 ? h("ul.owners", [...owned].map(line)) : h("span.muted", t("Assigned at its first fire"));
}

/** @param {ClusterJob} job */
const jobState = (job) => [
  h(
    "span.row",
    job.paused && stateBadge("paused"),
    job.resharding && chip(t("Resharding")),
    job.shut_down && badge("warn", t("Shut down here")),
  ),
  job.problem && h("span.below", job.problem),
  job.overruled.length > 0 &&
    h(
      "span.below",
      t("The cluster overrules this node's {keys}", { keys: job.overruled.map(({ key }) => key).join(", ") }),
    ),
];

/** @param {ClusterJob[]} jobs @param {Cluster} cluster */
const ownerTable = (jobs, cluster) =>
  table(jobs, (job) => ({ key: job.name }), [
    { title: t("Job"), kind: "head", cell: (job) => [jobLink(job.name), jobState(job)] },
    { title: t("Leader"), cell: ({ leader }) => (leader ? memberName(cluster, leader) : badge("warn", t("None"))) },
    { title: t("Shard owners"), cell: (job) => owners(job, cluster) },
  ]);

/** @param {ClusterRun[]} runs @param {Cluster} cluster */
function runTable(runs, cluster) {
  const log = (/** @type {ClusterRun} */ run) => {
    if (run.id === null) return null;
    if (run.node === cluster.node) return h("a", { href: to.run(run.id) }, t("Log"));
    return run.admin_url && consoleLink(run.admin_url, to.run(run.id), t("Log"));
  };
  return table(runs, (run) => ({ key: `${run.job} ${run.fire_time} ${run.shard_index}` }), [
    {
      title: t("Run"),
      kind: "head",
      cell: (run) => [
        jobLink(run.job),
        " ",
        h("span.muted", run.hook ?? t("Shard {index}", { index: run.shard_index ?? 0 })),
      ],
    },
    { title: t("Status"), cell: (run) => stateBadge(run.status) },
    { title: t("Fire time"), cell: (run) => when(run.fire_time) },
    { title: t("Member"), cell: (run) => memberName(cluster, run.node) },
    {
      title: t("Result"),
      kind: "wide",
      cell: ({ message }) => message && h("span.message", { title: message }, message),
    },
    { title: t("Actions"), kind: "end", cell: log },
  ]);
}

/** @param {[Cluster, Page<ClusterJob>, Page<ClusterRun> | null]} data */
function zookeeper([cluster, jobs, runs]) {
  const about = factsCard([
    [t("Namespace"), h("code", cluster.namespace)],
    [t("This node"), cluster.node ? h("code", cluster.node) : nothing()],
    [t("Session time-out"), duration(cluster.session_timeout_seconds)],
  ]);
  return [
    about,
    card(t("Members"), cluster.members.length > 0 ? memberTable(cluster) : empty(t("No member is known"))),
    card(
      t("Leaders and shards"),
      jobs.items.length > 0
        ? [ownerTable(jobs.items, cluster), pager(jobs.next_cursor)]
        : empty(t("There are no jobs yet")),
    ),
    runs &&
      card(
        t("Latest runs on all nodes"),
        runs.items.length > 0 ? runTable(runs.items, cluster) : empty(t("Nothing has run yet")),
      ),
  ];
}

/** @param {XxlStatus} status */
function xxlJob(status) {
  const refusal = status.last_refused_request;
  const about = factsCard([
    [t("App name"), h("code", status.app_name)],
    [t("Registered address"), status.address ? h("code", status.address) : nothing()],
    [t("Results to report"), count(status.unreported_results)],
    [t("Results refused"), count(status.refused_results)],
  ]);
  const admins = table(status.admins, (admin) => ({ key: admin.address }), [
    { title: t("Address"), kind: "head", cell: (admin) => h("code", admin.address) },
    {
      title: t("State"),
      cell: ({ problem, last_accepted }) => stateBadge(problem ? "failing" : last_accepted ? "ok" : "untried"),
    },
    { title: t("Last accepted"), cell: (admin) => ago(admin.last_accepted) },
    { title: t("Problem"), kind: "wide", cell: (admin) => admin.problem ?? nothing() },
  ]);
  const queues = table(status.queues, (queue) => ({ key: queue.key }), [
    { title: t("Job"), kind: "head", cell: (queue) => [jobLink(queue.job), " ", chip(queue.key)] },
    { title: t("Waiting"), kind: "number", cell: (queue) => count(queue.waiting) },
    { title: t("Longest wait"), kind: "number", cell: (queue) => age(queue.oldest_wait_seconds) },
  ]);
  return [
    !status.enabled && notice("warn", t("The backend is turned off in the config")),
    status.leaving && notice("warn", t("This executor is leaving the admin's registry")),
    refusal &&
      notice("warn", t("{count} request was refused|{count} requests were refused", { count: refusal.count }), [
        [refusal.reason, refusal.from].filter(Boolean).join(" · "),
        " · ",
        ago(refusal.at),
      ]),
    about,
    card(t("Admins"), admins),
    card(t("Triggers waiting their turn"), status.queues.length > 0 ? queues : empty(t("No trigger is waiting"))),
  ];
}

/** @param {unknown} details */
function alone(details) {
  const { instance, version, backend } = session();
  const about = factsCard([
    [t("This node"), h("code", instance)],
    [t("Version"), version],
    [t("Jobs"), count(overview().jobs)],
  ]);
  const hint = t(
    "Each copy of the service runs every job. To share shards among copies, use the zookeeper or xxl-job backend.",
  );
  return [
    about,
    backend === "embedded" && plainCard(empty(t("This executor works alone"), hint)),
    !!details && card(t("Details"), h("pre.padded.text", JSON.stringify(details, null, 2))),
  ];
}

export const clusterView = () =>
  defineView({
    title: t("Cluster"),
    async load(get) {
      if (session().backend !== "zookeeper") return null;
      const jobs = get("cluster/jobs", { cursor: route().query.cursor, limit: JOBS_SHOWN });
      // The runs come from ZooKeeper itself. The rest is still known while that is away.
      const runs = get("cluster/runs", { limit: RUNS_SHOWN }).catch(() => null);
      return Promise.all([get("cluster"), jobs, runs]);
    },
    draw(cluster) {
      const { name, problem, details } = overview().backend;
      const body = cluster ? zookeeper(cluster) : name === "xxl-job" ? xxlJob(details) : alone(details);
      return [
        pageHead(t("Cluster"), { badges: badge(problem ? "bad" : "good", backendName(name)) }),
        problem && notice("bad", t("The backend is down"), problem),
        body,
      ];
    },
  });
