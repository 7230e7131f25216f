// What Extended Services cost: this month's use above the quotas against its budgets, and earlier months.
import { requestJson } from "../lib/api.js";
import { h, renderCard, renderMeter, renderTable, renderTile, renderTitle } from "../lib/dom.js";
import { formatCompact, formatCount, formatEnumName, formatPercent } from "../lib/format.js";
import { newPanel } from "../lib/panel.js";

const gigabyteHourInByteMinutes = 2 ** 30 * 60;
const dollarFormat = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const formatCents = (cents) => dollarFormat.format(cents / 100);
const formatMonth = (month) => new Date(`${month}-01T00:00Z`).toLocaleDateString("en", { month: "long", year: "numeric", timeZone: "UTC" });
const formatUse = ({ resource, amount }) =>
  resource.endsWith("STORAGE") ? `${formatCompact(amount / gigabyteHourInByteMinutes)} GB-hours` : formatCount(amount);

export function renderCostsPage(view) {
  const { universe } = view.space;
  const load = (signal) => requestJson("costs", { universe }, { signal });
  return [
    renderTitle("Costs", "What Roblox's Extended Services would charge for use above the quotas."),
    newPanel(view, { id: "costs", intervalMs: 5000, load, render: (costs) => renderCosts(costs, universe) }).element,
  ];
}

function renderCosts({ current, past, missingNodes }, universe) {
  const budgetCents = current.lines.reduce((sum, line) => sum + Number(line.budgetCents), 0);
  const hint = [
    "Without a budget, use above a quota is throttled. Set one with ",
    h("code", {}, `playshard universe budget ${universe} --memory-requests 5`),
    ".",
  ];
  return [
    h(
      "div.stack",
      {},
      missingNodes.length > 0 && h("p.banner.Warning", {}, `No response from ${missingNodes.join(", ")}: their latest use is left out.`),
    ),
    h(
      "div.tiles",
      {},
      renderTile("Cost", formatCents(current.totalCents), formatMonth(current.month)),
      renderTile("Budgets", formatCents(budgetCents), "a month, in total"),
    ),
    renderCard(
      formatMonth(current.month),
      "so far",
      renderTable(
        ["Resource", "#Above quota?", "#Cost", "#Budget", "#State"],
        current.lines.map((line) => [...renderLine(line), ...renderBudget(line)]),
      ),
      h("p.caption", {}, hint),
    ),
    past.map((month) =>
      renderCard(
        formatMonth(month.month),
        formatCents(month.totalCents),
        renderTable(["Resource", "#Above quota", "#Cost"], month.lines.map(renderLine)),
      ),
    ),
  ];
}

const renderLine = (line) => [formatEnumName(line.resource), formatUse(line), formatCents(line.costCents)];

function renderBudget({ costUsd, budgetCents, throttled }) {
  if (Number(budgetCents) === 0) return [h("span.muted", {}, "none"), ""];
  const fraction = (costUsd * 100) / budgetCents;
  return [
    h("span.against", {}, formatCents(budgetCents), renderMeter(fraction)),
    throttled ? h("b.bad", {}, "throttled") : `${formatPercent(fraction)} spent`,
  ];
}
