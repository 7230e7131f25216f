// The partitions that are moving between groups.
import { h, renderCard, renderEmptyState, renderMeter, renderTable } from "../lib/dom.js";
import { formatBytes, formatRelativeTime } from "../lib/format.js";

function renderMove({ partition, source, target, step, startedAtMs, bytes, copiedBytes, manual }) {
  const meter = renderMeter(step === "copying" ? copiedBytes / Math.max(bytes, 1) : 1, step === "aborting" ? "high" : "low");
  const progress = h("span.against", {}, `${formatBytes(copiedBytes)} of ${formatBytes(bytes)}`, meter);
  return [
    partition,
    h("span.wrapped", {}, `${source} → ${target}`),
    step,
    manual ? "operator" : "balancer",
    formatRelativeTime(startedAtMs),
    progress,
  ];
}

export const renderMoves = ({ moves, balancerPaused }) =>
  renderCard(
    "Partition moves",
    balancerPaused ? "The balancer is paused." : "",
    h(
      "div",
      { id: "moves" },
      moves.length === 0
        ? renderEmptyState("No partition is moving.")
        : renderTable(["Partition", "Groups", "Step", "Started by?", "Started?", "#Copied"], moves.map(renderMove)),
    ),
  );
