// The totals of a usage page.
import { h, renderMeter, renderTile } from "../lib/dom.js";
import { formatBytes, formatCount, formatEnumName, formatPercent } from "../lib/format.js";
import { describeFraction, formatAmount, renderLimitMeter, selectLimits } from "./limits.js";

const countCalls = (calls) => calls.reduce((sum, row) => sum + row.count, 0);

function renderLimitTile(usage, title, use) {
  const value = formatAmount(use, use.peak);
  if (usage.universe.limitsOff && use.rejected === 0) return renderTile(title, value, "peak in 60 seconds");
  return renderTile(title, value, `${describeFraction(use)} · peak in 60 seconds`, renderLimitMeter(use));
}

function renderBytesTile({ summary, points, toMs, stepMs, isLive, isPicked, universe }, title, currentQuota) {
  const isNow = isLive && !isPicked;
  const bytes = isNow ? Math.max(0, ...points.filter((p) => p.atMs >= toMs - 2 * stepMs).map((p) => p.bytes)) : summary.total.bytes;
  const quota = isNow ? Number(currentQuota) : summary.total.memoryQuota || Number(currentQuota);
  const period = isNow ? "now" : "peak";
  if (universe.limitsOff || !quota) return renderTile(title, formatBytes(bytes), period);
  return renderTile(
    title,
    formatBytes(bytes),
    `${formatPercent(bytes / quota)} of ${formatBytes(quota)} · ${period}`,
    renderMeter(bytes / quota),
  );
}

function renderCallTiles({ summary }) {
  const { calls } = summary.total;
  const throttledCount = countCalls(calls.filter((row) => /(RequestsOverLimit|Throttled)$/.test(row.status)));
  const fraction = throttledCount / countCalls(calls);
  return [
    renderTile("Calls", formatCount(countCalls(calls)), "in this period"),
    throttledCount > 0
      ? renderTile(
          "Throttled",
          h("span.bad", {}, formatCount(throttledCount)),
          `${fraction < 0.01 ? "under 1%" : formatPercent(fraction)} of calls`,
        )
      : renderTile("Throttled", "0", "in this period"),
  ];
}

export const renderMemoryTiles = (usage) => [
  renderLimitTile(usage, "Request units", selectLimits(usage, "UNIVERSE_UNITS")[0]),
  renderBytesTile(usage, "Memory", usage.universe[usage.scope.toLowerCase()]?.memoryBytes),
  renderCallTiles(usage),
];

const budgetOrder = ["STANDARD", "ORDERED"].flatMap((kind) => ["READ", "WRITE", "LIST", "REMOVE"].map((call) => `${kind}_${call}`));

// The eight experience budgets are always shown, in a fixed order, and the others once they are used.
export function renderStoreTiles(usage) {
  const budgets = selectLimits(usage, "UNIVERSE_UNITS").filter((use) => use.budget);
  const others = budgets.filter((use) => !budgetOrder.includes(use.budget) && use.peak + use.rejected > 0);
  const shown = [
    ...budgetOrder.map((name) => budgets.find((use) => use.budget === name)),
    ...others.sort((a, b) => a.budget.localeCompare(b.budget)),
  ];
  return [
    renderBytesTile(usage, "Storage", usage.universe.storageQuotaBytes),
    renderCallTiles(usage),
    h(
      "div.budgets",
      {},
      shown.map((use) => renderLimitTile(usage, formatEnumName(use.budget), use)),
    ),
  ];
}

export const renderMessagingTiles = (usage) => [
  renderLimitTile(usage, "Deliveries", selectLimits(usage, "UNIVERSE_MESSAGES")[0]),
  renderTile("Dropped", formatCount(usage.summary.total.dropped ?? 0), "for slow subscribers"),
  renderCallTiles(usage),
];
