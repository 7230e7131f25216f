// The usage pages of memory stores, data stores and messaging: alerts, causes of rejections, totals, heat and charts.
import { pollTimeoutMs, requestJson } from "../lib/api.js";
import { h, patchChildren, renderButton, renderEmptyState, renderTitle } from "../lib/dom.js";
import { formatPlural, formatTimeRange, getClusterTimeMs } from "../lib/format.js";
import { newPanel } from "../lib/panel.js";
import { navigate, readRoute, redirect, renderChoice, renderSlot } from "../lib/route.js";
import { newCausesRenderer } from "./causes.js";
import { newMemoryCharts, newMessagingCharts, newStoreCharts } from "./charts.js";
import { newMemoryHeat, newStoreHeat, newTopicHeat } from "./heat.js";
import { renderMemoryTiles, renderMessagingTiles, renderStoreTiles } from "./tiles.js";

const minuteMs = 60_000;
const ranges = new Map([
  ["live", "Live"],
  ["60", "1 hour"],
  ["1440", "1 day"],
  ["10080", "7 days"],
  ["43200", "30 days"],
]);

export const usagePages = {
  usage: {
    family: "MEMORY_STORES",
    route: "usage",
    noun: "memory stores",
    newHeat: newMemoryHeat,
    newCharts: newMemoryCharts,
    renderTiles: renderMemoryTiles,
  },
  "store-usage": {
    family: "DATA_STORES",
    route: "store-usage",
    noun: "data stores",
    newHeat: newStoreHeat,
    newCharts: newStoreCharts,
    renderTiles: renderStoreTiles,
  },
  messaging: {
    family: "MESSAGING",
    route: "message-usage",
    noun: "messaging",
    newHeat: newTopicHeat,
    newCharts: newMessagingCharts,
    renderTiles: renderMessagingTiles,
  },
};

// A deleted universe opens on the shortest range that shows its last traffic.
function chooseDefaultRange({ deleted, lastMs }) {
  const minutesAgo = (getClusterTimeMs() - lastMs) / minuteMs;
  return deleted ? ([...ranges.keys()].find((minutes) => minutes > minutesAgo * 1.2 + 10) ?? "43200") : "live";
}

const wholeRange = { from: "", to: "" };

export function renderUsagePage(view, page) {
  const { universe } = view;
  const getRange = (route) => route.range ?? chooseDefaultRange(universe);
  const facts = h("span", {});
  const choices = [...ranges].map(([range, label]) =>
    renderChoice("button", label, { ...wholeRange, range }, (route) => getRange(route) === range),
  );
  return [
    renderTitle(universe.label || `Universe ${universe.id}`, facts, h("div.segments", {}, choices)),
    renderAlerts(view, getRange),
    renderSlot(
      view,
      (route) => route.range,
      (rangeView, route) =>
        ranges.has(getRange(route))
          ? renderRange(rangeView, page, getRange(route), facts)
          : renderEmptyState(`There is no range “${route.range}”.`),
    ),
  ];
}

// Returns the route that explains an alert.
function findAlertDetails(name) {
  if (name.startsWith("Budget")) return { page: "costs" };
  return { ...wholeRange, page: /^(Data store|Storage)/.test(name) ? "store-usage" : "usage", range: "60" };
}

function renderAlerts(view, getRange) {
  function renderAlert({ level, name, message }) {
    const details = findAlertDetails(name);
    const isShown = (route) => details.page === (route.page ?? "usage") && getRange(route) === details.range && !route.from;
    return h(`p.banner.${level}`, {}, h("span", {}, h("b", {}, name), message), renderChoice("button.link", "Details", details, isShown));
  }
  const load = (signal) =>
    requestJson("alerts", view.space, { signal }).catch((error) => {
      throw new Error(`The alerts are unknown. ${error.message}`);
    });
  return newPanel(view, { id: "alerts", intervalMs: 5000, load, render: ({ alerts }) => alerts?.map(renderAlert) }).element;
}

function renderRange(view, page, range, facts) {
  const isLive = range === "live";
  const readMoment = () => ({ from: readRoute().from ?? "", to: readRoute().to ?? "" });
  const pickMoment = (atMs, stepMs) => {
    const from = atMs - (atMs % minuteMs);
    navigate({ from, to: from + Math.max(stepMs, minuteMs) });
    overview.scrollIntoView({ block: "nearest" });
  };
  const overview = h("div.stack", {});
  const [heat, charts] = [page.newHeat(view), page.newCharts({ signal: view.signal, isLive, pickMoment })];
  const renderCauses = newCausesRenderer(view, page.family, pickMoment);

  async function loadUsage(signal) {
    const moment = readMoment();
    const params = { ...view.space, ...moment, minutes: isLive ? "" : range };
    const usage = await requestJson(page.route, params, { signal, timeoutMs: isLive && !moment.from ? pollTimeoutMs : 45_000 });
    return { ...usage, isLive, isPicked: Boolean(moment.from), scope: view.space.scope };
  }

  function showUsage(usage) {
    facts.textContent = describeUniverse(usage.universe, view.space.scope, usage.isDeleted);
    patchChildren(
      overview,
      h("div.stack", {}, renderMissingNodes(usage), renderOtherTraffic(usage, page)),
      renderPeriod(usage),
      renderCauses(usage),
      h("div.tiles", {}, page.renderTiles(usage)),
    );
    heat.update(usage);
    charts.update(usage);
    queueMicrotask(() => followTraffic(usage, page));
    return [overview, heat.element, charts.element];
  }

  const panel = newPanel(view, {
    id: "usage",
    intervalMs: isLive ? 1000 : range === "60" ? 10_000 : minuteMs,
    load: loadUsage,
    render: showUsage,
  });
  let shownMoment = JSON.stringify(readMoment());
  const reloadForMoment = () => {
    if (shownMoment !== JSON.stringify(readMoment())) panel.reload();
    shownMoment = JSON.stringify(readMoment());
  };
  addEventListener("routechange", reloadForMoment, { signal: view.signal });
  return panel.element;
}

// Returns the other usage pages that have calls in the range, each with its counts.
const listOtherTraffic = (usage, page) =>
  Object.entries(usagePages)
    .map(([name, other]) => ({ name, ...other, ...usage.families[other.family] }))
    .filter((other) => other.family !== page.family && other.calls > 0)
    .sort((a, b) => b.rejected - a.rejected || b.calls - a.calls);

// An address that names no page opens the one that has the traffic.
function followTraffic(usage, page) {
  const [busiest] = listOtherTraffic(usage, page);
  if (busiest && !readRoute().page && usage.families[page.family].calls === 0) redirect({ page: busiest.name });
}

function renderOtherTraffic(usage, page) {
  const renderBanner = ({ name, noun, calls, rejected }) =>
    h(
      rejected > 0 ? "p.banner.Warning" : "p.banner",
      {},
      h(
        "span",
        {},
        rejected > 0
          ? `A limit rejected ${formatPlural(rejected, "call")} to ${noun} in this range.`
          : `This range has ${formatPlural(calls, "call")} to ${noun}.`,
      ),
      renderButton("button.link", `Show ${noun}`, () => navigate({ page: name })),
    );
  return listOtherTraffic(usage, page)
    .filter((other) => other.rejected > 0 || usage.families[page.family].calls === 0)
    .map(renderBanner);
}

const renderMissingNodes = ({ missing }) =>
  missing?.length > 0 && h("p.banner.Warning", {}, `No response from ${missing.join(", ")}: what was counted there is left out.`);

function renderPeriod({ summary, isLive, isPicked }) {
  const period = isLive && !isPicked ? "The last 2 minutes" : formatTimeRange(summary.fromMs, summary.toMs);
  return h(
    "p.period",
    { id: "period" },
    h("b", {}, period),
    isPicked
      ? renderButton("button.link", "Show the whole range", () => navigate(wholeRange))
      : h("span.muted", {}, "Click a chart to pick a moment."),
  );
}

function describeUniverse(settings, scope, isDeleted) {
  const userCount = scope === "TEST" ? 1 : Number(settings.users) + Number(settings.reportedUsers);
  return [
    settings.label && `Universe ${settings.id}`,
    formatPlural(userCount, "concurrent user"),
    settings.limitsOff && "limits off",
    isDeleted && "deleted",
  ]
    .filter(Boolean)
    .join(" · ");
}
