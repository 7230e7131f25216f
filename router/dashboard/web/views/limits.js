// Helpers for the rows of a summary's limits.
import { getSeverity, h, renderMeter } from "../lib/dom.js";
import { formatBytes, formatCount, formatPercent } from "../lib/format.js";

export const selectLimits = (usage, ...causes) => usage.summary.limits.filter((use) => causes.includes(use.cause));

export const computeFraction = (use) => (use.limit > 0 ? use.peak / use.limit : use.rejected > 0 ? 1 : 0);

// A limit that has rejected a call was full, even if the call was larger than what was left of it.
export const getLimitSeverity = (use) => (use.rejected > 0 ? "full" : getSeverity(computeFraction(use)));

const countsBytes = (use) => use.budget?.endsWith("BYTES") || (use.cause.startsWith("KEY_") && use.kind?.endsWith("DATA_STORE"));

export const formatAmount = (use, amount) => (countsBytes(use) ? formatBytes(amount) : formatCount(amount));

export const renderLimitMeter = (use) => renderMeter(computeFraction(use), getLimitSeverity(use));

export const describeFraction = (use) => `${formatPercent(computeFraction(use))} of ${formatAmount(use, use.limit)}`;

export const renderPeak = (use) =>
  use.limit > 0
    ? h("span.against", { title: describeFraction(use) }, formatAmount(use, use.peak), renderLimitMeter(use))
    : formatAmount(use, use.peak);

// Returns a function that limits a list to its first rows, and adds a button that shows or hides the rest.
export function newRowLimiter(rowCount, redraw) {
  let isExpanded = false;
  const onclick = () => {
    isExpanded = !isExpanded;
    redraw();
  };
  return (rows, renderRows) => [
    renderRows(isExpanded ? rows : rows.slice(0, rowCount)),
    rows.length > rowCount &&
      h("button.link.more", { ariaExpanded: isExpanded, onclick }, isExpanded ? "Show fewer" : `Show ${rows.length - rowCount} more`),
  ];
}
