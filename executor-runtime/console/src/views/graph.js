// Jobs that depend on each other, coloured by how one execution went.

import { ApiError, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { relative } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { defineView, session } from "../lib/live.js";
import { go, route, to, withQuery } from "../lib/router.js";
import { ownerName, stateName, toneOf } from "../lib/words.js";
import { card, empty, jobLink, notice, pageHead, pager, plainCard, stateBadge, table, when } from "../parts/basics.js";
import { action, select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { openDialog, toast } from "../parts/overlays.js";

/** @import {Get} from "../lib/live.js" */
/** @import {Execution, GraphNode, Job, Page} from "../types.js" */

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{width: number, height: number, places: Point[], arrows: string[]}} Layout */

const NODE = { width: 148, height: 54 };
/** On a phone the graph runs downwards. */
const NARROW = matchMedia("(width < 800px)");
/** Past this a layout takes seconds and shows nothing. */
const MOST_DRAWN = 300;
const EXECUTIONS_SHOWN = 12;

/** Only the embedded backend has routes for the graph and its executions. */
const isEmbedded = () => session().backend === "embedded";

/** @param {Get} get @returns {Promise<GraphNode[]>} */
async function loadNodes(get) {
  if (isEmbedded()) return (await get("graph")).items;
  if (session().schedule_owner) return [];
  /** @type {Page<Job>} */
  const { items } = await get("jobs", { dependent: true, limit: 10_000 });
  const parents = new Map(items.flatMap((job) => job.after ?? []).map((name) => [name, /** @type {string[]} */ ([])]));
  items.forEach((job) => parents.set(job.name, job.after ?? []));
  return [...parents].map(([job, after]) => ({ job, after }));
}

/** @param {Get} get @param {string} job @returns {Promise<Page<Execution>>} */
async function loadExecutions(get, job) {
  if (isEmbedded()) return get("executions", { job, cursor: route().query.cursor, limit: EXECUTIONS_SHOWN });
  if (session().backend !== "zookeeper") return { items: [] };
  /** @type {{executions: (Execution & {fire_id: number})[]}} */
  const { executions } = await get(path`cluster/jobs/${job}`);
  return { items: executions.map((execution) => ({ ...execution, id: execution.fire_id })) };
}

/** The jobs that are linked to `job`, however remotely. @param {GraphNode[]} nodes @param {string} job */
function linkedTo(nodes, job) {
  const links = nodes.flatMap((node) =>
    node.after.flatMap((parent) => [
      [node.job, parent],
      [parent, node.job],
    ]),
  );
  const neighbours = Map.groupBy(links, ([from]) => from);
  const found = new Set([job]);
  for (const name of found) neighbours.get(name)?.forEach(([, other]) => found.add(other));
  return nodes.filter((node) => found.has(node.job));
}

/** An execution keeps the graph that it began with. @param {GraphNode[]} nodes @param {Execution} [execution] */
function asExecuted(nodes, execution) {
  const byJob = new Map(nodes.map((node) => [node.job, node]));
  for (const { job, after = [] } of execution?.steps ?? []) {
    if (after.length > 0 || !byJob.has(job)) byJob.set(job, { ...byJob.get(job), job, after });
  }
  return [...byJob.values()];
}

/** @param {GraphNode[]} nodes @returns {Promise<Layout>} */
async function layOut(nodes) {
  const { Graph, layout } = await import("../../vendor/dagre/dagre.esm.js").catch(() => {
    throw new ApiError(0, t("The executor did not answer."));
  });
  const graph = new Graph().setGraph({
    rankdir: NARROW.matches ? "TB" : "LR",
    nodesep: 16,
    ranksep: 56,
    marginx: 8,
    marginy: 12,
  });
  // By number, since the library keeps nodes in a plain object and a job may be named `constructor`.
  const numbers = new Map(nodes.map((node, index) => [node.job, String(index)]));
  numbers.forEach((number) => graph.setNode(number, { ...NODE }));
  nodes.forEach(({ after }, child) =>
    after.forEach((parent) => graph.setEdge(numbers.get(parent) ?? "", String(child), {})),
  );
  layout(graph);
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    places: nodes.map((_, index) => graph.node(String(index))),
    arrows: graph
      .edges()
      .map((edge) => arrow(graph.node(edge.v), graph.edge(edge).points.slice(2, -2), graph.node(edge.w))),
  };
}

/** A curve from one box to another, which ends in an arrow's head. @param {Point} from @param {Point[]} bends @param {Point} into */
function arrow(from, bends, into) {
  const isDown = NARROW.matches;
  const [dx, dy] = isDown ? [0, NODE.height / 2] : [NODE.width / 2, 0];
  const points = [{ x: from.x + dx, y: from.y + dy }, ...bends, { x: into.x - dx, y: into.y - dy }];
  const curves = points.slice(1).map(({ x, y }, index) => {
    const last = points[index];
    const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
    return isDown ? `C${last.x},${midY} ${x},${midY} ${x},${y}` : `C${midX},${last.y} ${midX},${y} ${x},${y}`;
  });
  return `M${points[0].x},${points[0].y} ${curves.join(" ")} ${isDown ? "m-4,-7 l4,6 l4,-6" : "m-7,-4 l6,4 l-6,4"}`;
}

/** @param {GraphNode[]} nodes @param {Layout} layout @param {Execution} [execution] */
function drawing(nodes, { width, height, places, arrows }, execution) {
  const steps = new Map(execution?.steps.map((step) => [step.job, step]));
  const box = (/** @type {GraphNode} */ { job }, /** @type {number} */ index) => {
    const step = steps.get(job);
    const { x, y } = places[index];
    const style = {
      left: `${x - NODE.width / 2}px`,
      top: `${y - NODE.height / 2}px`,
      width: `${NODE.width}px`,
      height: `${NODE.height}px`,
    };
    const state = step ? [icon(toneOf(step.state)), stateName(step.state)] : execution && t("Not in this execution");
    const href = step?.run ? to.run(step.run) : to.job(job);
    return h(
      "a.node",
      { key: job, href, style, title: job, class: toneOf(step?.state ?? "") },
      h("strong", job),
      h("small", state),
    );
  };
  const lines = arrows.map((d) => h("path", { d }));
  const size = { width: `${width}px`, height: `${height}px` };
  return h(
    "div.graph",
    h("div", { style: size }, h("svg", { width, height, "aria-hidden": true }, lines), nodes.map(box)),
  );
}

/** @param {GraphNode} node */
function gateNotice({ job, gate }) {
  const detail = gate?.deadline && t("It gives up {when}.", { when: relative(gate.deadline) });
  return (
    gate && detail && notice("warn", t("{job} is waiting for {jobs}", { job, jobs: gate.missing.join(", ") }), detail)
  );
}

/** @param {Execution} execution */
function rerunButton({ id, steps }) {
  const confirm = () =>
    openDialog({
      title: t("Rerun the failed steps?"),
      body: () => h("p", t("Their failed shards run again. If those succeed, the jobs after them follow.")),
      confirm: t("Rerun"),
      async submit() {
        await send("POST", path`executions/${id}/rerun`);
        toast(t("The rerun was accepted."));
      },
    });
  return (
    isEmbedded() &&
    steps.some((step) => step.state === "failed") &&
    action(t("Rerun failed steps"), confirm, { class: "solid" })
  );
}

/** @param {GraphNode[]} nodes @param {Execution} execution */
function stepTable(nodes, { steps }) {
  const parents = new Map(nodes.map((node) => [node.job, node.after]));
  return table(steps, (step) => ({ key: step.job }), [
    { title: t("Job"), kind: "head", cell: (step) => jobLink(step.job) },
    { title: t("Status"), cell: (step) => stateBadge(step.state) },
    { title: t("After these jobs"), cell: (step) => parents.get(step.job)?.join(", ") },
    {
      title: t("Cause"),
      kind: "wide",
      cell: ({ cause, state }) => state !== "running" && cause && h("span.message", { title: cause }, cause),
    },
  ]);
}

/** @param {Page<Execution>} page @param {Execution} [chosen] */
function executionList({ items, next_cursor }, chosen) {
  const row = (/** @type {Execution} */ { id, fire_time, state }) =>
    h(
      "li",
      { key: id, class: id === chosen?.id && "current" },
      h(
        "a.grow",
        { href: withQuery({ execution: id }), "aria-current": id === chosen?.id ? "true" : null },
        when(fire_time),
      ),
      stateBadge(state),
    );
  return [
    items.length > 0
      ? h("ul.list", items.map(row))
      : empty(t("No executions yet"), t("One begins when the first job fires.")),
    pager(next_cursor),
  ];
}

export function graphView() {
  /** @type {{of: string, layout?: Layout}} */
  let drawn = { of: "" };
  return defineView({
    title: t("Dependencies"),
    async load(get) {
      const { query } = route();
      const all = await loadNodes(get);
      const roots = all.filter((node) => node.after.length === 0 || node.gate).map((node) => node.job);
      const linked = linkedTo(all, query.job ?? roots[0]);
      // A cluster keeps an execution with the job that began it.
      const job =
        (isEmbedded() ? query.job : undefined) ??
        [query.job, ...linked.map((node) => node.job)].find((name) => name && roots.includes(name));
      if (!job || linked.length === 0) return null;
      const executions = await loadExecutions(get, job);
      const listed = executions.items.find(({ id }) => !query.execution || String(id) === query.execution);
      /** @type {Execution | undefined} */
      const execution =
        listed ?? (query.execution && isEmbedded() ? await get(path`executions/${query.execution}`) : undefined);
      const nodes = asExecuted(linked, execution);
      const of = JSON.stringify([NARROW.matches, nodes.map(({ job, after }) => [job, after])]);
      if (of !== drawn.of) drawn = { of, layout: nodes.length <= MOST_DRAWN ? await layOut(nodes) : undefined };
      return { roots, job, executions, execution, nodes, layout: drawn.layout };
    },
    isMoving: (data) => data?.execution?.state === "running",
    draw(data) {
      const owner = session().schedule_owner;
      if (!data) {
        const hint = owner
          ? t("Child jobs are set in {owner}.", { owner: ownerName(owner) })
          : t("Give a job `after` to have it follow others.");
        return [pageHead(t("Dependencies")), plainCard(empty(t("No dependencies here"), hint))];
      }
      const { roots, job, executions, execution, nodes, layout } = data;
      const options = roots.map((root) => /** @type {[string, string]} */ ([root, root]));
      const chooser = h(
        "label.inline",
        t("Job"),
        select(job, (job) => go(to.view("graph", { job })), options),
      );
      const tooLarge = empty(t("Too large to draw"), t("The limit is {count} linked jobs.", { count: MOST_DRAWN }));
      return [
        pageHead(t("Dependencies"), { actions: chooser }),
        nodes.map(gateNotice),
        card(
          t("Graph"),
          layout ? drawing(nodes, layout, execution) : tooLarge,
          execution && [when(execution.fire_time), stateBadge(execution.state), rerunButton(execution)],
        ),
        h(
          "div.split",
          execution && card(t("Steps"), stepTable(nodes, execution)),
          card(t("Executions"), executionList(executions, execution)),
        ),
      ];
    },
  });
}
