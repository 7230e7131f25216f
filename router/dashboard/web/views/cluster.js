// Nodes, groups and their leaders.
import { pollTimeoutMs, requestJson } from "../lib/api.js";
import { h, renderCard, renderTable, renderTitle } from "../lib/dom.js";
import { formatDateTime, formatPlural, formatRanges, formatSentence } from "../lib/format.js";
import { newPanel } from "../lib/panel.js";
import { renderMoves } from "./moves.js";

const memberships = { dead: "Down past the grace period", draining: "Draining", drained: "Drained", removing: "Being removed" };
const maxClockOffsetMs = 5000;

export function renderClusterPage(view) {
  const summary = h("span", { id: "health" });
  const showSummary = (text, isHealthy) => Object.assign(summary, { textContent: text, className: isHealthy ? "" : "bad" });
  async function loadStatus(signal) {
    try {
      const status = await requestJson("cluster", {}, { signal, timeoutMs: pollTimeoutMs });
      showSummary(describeHealth(status), status.healthy);
      return status;
    } catch (error) {
      if (!signal.aborted) showSummary("Its state is unknown.", false);
      throw error;
    }
  }
  return [
    renderTitle("Cluster", summary),
    newPanel(view, { id: "cluster", intervalMs: 1000, load: loadStatus, render: renderStatus }).element,
  ];
}

function describeHealth({ healthy, balanced, nodes, unfinishedRestore }) {
  if (unfinishedRestore) return "A restore is unfinished, and its universes reject calls.";
  if (healthy) return balanced ? "Healthy and balanced." : "Healthy; leaders, replicas or partitions are moving.";
  const absent = nodes.filter((node) => node.state !== "up").map((node) => `${node.name} is ${node.state}`);
  return `Not healthy: ${absent.join(", ") || "a group has no leader or rejects writes"}.`;
}

function renderStatus(status) {
  const { nodes, groups, losses, warnings } = status;
  const problems = groups.flatMap((group) => [
    group.problem && `Group ${group.id} does not serve: ${group.problem}.`,
    group.writeRejection && `Group ${group.id} rejects writes: ${group.writeRejection}.`,
  ]);
  const renderGroup = (group) => [
    [group.id, !group.leader && h("b.bad", {}, " no leader")],
    h("span.wrapped", {}, formatRanges(group.partitions)),
    ...nodes.map((node) => renderRole(group, node)),
  ];
  const renderLoss = (loss) => [formatDateTime(loss.atMs), loss.group, loss.source || "none", h("span.wrapped", {}, loss.extent)];
  return [
    h(
      "div.stack",
      {},
      problems.filter(Boolean).map((problem) => h("p.banner.Critical", {}, problem)),
      warnings.map((warning) => h("p.banner.Warning", {}, formatSentence(warning))),
    ),
    h(
      "div.tiles.nodes",
      {},
      nodes.map((node) => renderNode(node, groups)),
    ),
    renderCard("Groups", "", renderTable(["Group", "Partitions", ...nodes.map((node) => node.name)], groups.map(renderGroup))),
    renderMoves(status),
    losses.length > 0 &&
      renderCard(
        "Losses",
        "Groups that were re-formed, latest first",
        renderTable(["Re-formed", "Group", "Source", "What may be lost"], losses.map(renderLoss).reverse()),
      ),
  ];
}

const renderNode = (node, groups) =>
  h(
    "section.card.tile",
    {},
    h("div.card-head", {}, h("strong", {}, node.name), h(node.state === "up" ? "span.pill.up" : "span.pill.away", {}, node.state)),
    node.membership !== "member" && h("b", {}, memberships[node.membership]),
    Math.abs(node.clockOffsetMs) > maxClockOffsetMs && h("span.bad", {}, describeClockOffset(node.clockOffsetMs)),
    node.shortage !== "" && h("span.bad", {}, `Short of ${node.shortage}: its groups reject writes that add data`),
    node.state !== "down" && h("span", {}, `Leads ${formatPlural(groups.filter((group) => group.leader === node.name).length, "group")}`),
    node.grpc !== "" && h("span.muted", {}, `gRPC ${node.grpc}`),
    node.http !== "" && h("span.muted", {}, `HTTP ${node.http}`),
  );

const describeClockOffset = (ms) =>
  `Its clock is ${formatPlural(Math.round(Math.abs(ms) / 1000), "second")} ${ms > 0 ? "ahead" : "behind"}, so it leads no group`;

function renderRole(group, { name, state }) {
  if (!group.replicas.includes(name)) return;
  if (state === "down") return h("span.pill.away", {}, "down");
  if (group.leader === name) return h("span.pill.leader", {}, "leader");
  return h("span.pill", {}, ["joining", "leaving"].find((role) => group[role].includes(name)) ?? (state === "up" ? "follower" : state));
}
