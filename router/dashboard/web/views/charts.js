// Roblox's five charts of the memory stores, and the equivalent charts of data stores and messaging.
import { Chart } from "../lib/chart.js";
import { h, renderCard, setChildren } from "../lib/dom.js";
import { formatBytes, formatCompact, formatCount, formatEnumName } from "../lib/format.js";
import { selectLimits } from "./limits.js";

const countFormat = { format: formatCount, formatTick: formatCompact };
const sizeFormat = { format: formatBytes, formatTick: formatBytes, isBinary: true };

// The charts of one page. A function of drawers updates one chart from the result of alignToSteps.
class ChartSet {
  #options;
  #drawers = [];
  #usage;
  element = h("div.charts", {});

  constructor(options) {
    this.#options = options;
    this.rateLabel = options.isLive ? "a second" : "a minute";
  }

  // getSeries returns the chart's series, and optionally its quota.
  addChart(title, note, format, getSeries) {
    const chart = new Chart(this.#options.signal, { ...format, onPick: (atMs) => this.#options.pickMoment(atMs, this.#usage.stepMs) });
    this.element.append(renderCard(title, note, chart.element));
    this.#drawers.push((steps) => chart.update(steps, ...getSeries(steps, this.#usage)));
  }

  // Returns a menu whose change redraws the charts.
  newPicker(label) {
    return h("select", { ariaLabel: label, onchange: () => this.update(this.#usage) });
  }

  addCallCharts() {
    const picker = this.newPicker("Method");
    let offered;
    this.addChart("Requests by API", this.rateLabel, countFormat, ({ sumCalls }) => [sumCalls("method", "count")]);
    this.addChart("Requests by status", this.rateLabel, countFormat, ({ sumCalls }) => [sumCalls("status", "count")]);
    this.addChart("Requests by API × status", picker, countFormat, ({ sumCalls }) => {
      const methods = [...sumCalls("method", "count").keys()];
      if (offered !== methods.join()) {
        offered = methods.join();
        setChildren(
          picker,
          h("option", { value: "" }, "All methods"),
          methods.map((m) => h("option", { selected: m === picker.value }, m)),
        );
      }
      return [sumCalls("status", "count", picker.value)];
    });
    return this;
  }

  update(usage) {
    this.#usage = usage;
    const steps = alignToSteps(usage);
    for (const draw of this.#drawers) draw(steps);
  }
}

const getBytesSeries = ({ points, listQuotas }, currentQuota) => [
  new Map([["Used", points.map((point) => point?.bytes ?? 0)]]),
  listQuotas((point) => point.memoryQuota, Number(currentQuota)),
];

export function newMemoryCharts(options) {
  const charts = new ChartSet(options);
  const getQuota = (usage) => usage.universe[usage.scope.toLowerCase()];
  charts.addChart("API request units", charts.rateLabel, countFormat, ({ sumCalls, listRateQuotas }, usage) => [
    sumCalls("method", "units"),
    listRateQuotas((point) => point.requestQuota, Number(getQuota(usage)?.requestUnits)),
  ]);
  charts.addChart("Memory usage", "", sizeFormat, (steps, usage) => getBytesSeries(steps, getQuota(usage)?.memoryBytes));
  return charts.addCallCharts();
}

export function newStoreCharts(options) {
  const charts = new ChartSet(options);
  const picker = charts.newPicker("Budget");
  let isChosen = false;
  picker.oninput = () => {
    isChosen = true;
  };
  charts.addChart(`Budget used ${charts.rateLabel}`, picker, countFormat, ({ points, divisor, listRateQuotas }, usage) => {
    const budgets = selectLimits(usage, "UNIVERSE_UNITS").filter((use) => use.budget);
    if (picker.length === 0)
      setChildren(
        picker,
        budgets
          .map((use) => use.budget)
          .sort()
          .map((name) => h("option", { value: name }, formatEnumName(name))),
      );
    if (!isChosen && document.activeElement !== picker) picker.value = budgets[0].budget; // The fullest.
    const findRow = (point) => point?.budgets?.find((row) => row.name === picker.value);
    const { limit } = budgets.find((use) => use.budget === picker.value);
    return [
      new Map([["Used", points.map((point) => (findRow(point)?.used ?? 0) / divisor)]]),
      listRateQuotas((point) => findRow(point)?.limit, limit),
    ];
  });
  charts.addChart("Storage", "", sizeFormat, (steps, usage) => getBytesSeries(steps, usage.universe.storageQuotaBytes));
  return charts.addCallCharts();
}

export function newMessagingCharts(options) {
  const charts = new ChartSet(options);
  charts.addChart("Deliveries", charts.rateLabel, countFormat, ({ sumCalls, listRateQuotas }, usage) => [
    sumCalls("method", "units"),
    listRateQuotas((point) => point.requestQuota, selectLimits(usage, "UNIVERSE_MESSAGES")[0].limit),
  ]);
  charts.addChart("Dropped for slow subscribers", charts.rateLabel, countFormat, ({ points, divisor }) => [
    new Map([["Dropped", points.map((point) => (point?.dropped ?? 0) / divisor)]]),
  ]);
  return charts.addCallCharts();
}

// Returns a point, or undefined, for every step of the range. The current, incomplete second is left out.
function alignToSteps(usage) {
  const { fromMs, stepMs, isLive, summary } = usage;
  const length = Math.ceil((usage.toMs - fromMs) / stepMs) - (isLive ? 1 : 0);
  const byTime = new Map(usage.points.map((point) => [point.atMs, point]));
  const times = Array.from({ length }, (_, i) => (fromMs + i * stepMs) / 1000);
  const points = times.map((seconds) => byTime.get(seconds * 1000));
  const divisor = isLive ? 1 : stepMs / 60000;

  // Returns the rate of field for each value of groupField, over the calls of method or else all calls.
  function sumCalls(groupField, field, method) {
    const series = new Map();
    for (const [i, point] of points.entries()) {
      for (const calls of point?.calls ?? []) {
        if ((method && calls.method !== method) || calls[field] === 0) continue;
        if (!series.has(calls[groupField])) series.set(calls[groupField], new Array(length).fill(0));
        series.get(calls[groupField])[i] += calls[field] / divisor;
      }
    }
    const getRank = (name) => (name === "Success" ? "" : name);
    return new Map([...series].sort(([a], [b]) => getRank(a).localeCompare(getRank(b))));
  }

  // A step without a quota takes that of the next one, and the last steps take current.
  function listQuotas(getQuota, current) {
    let next = usage.universe.limitsOff || Number.isNaN(current) ? null : current;
    const quotas = points.toReversed().map((point) => {
      if (point) next = point.limitsOff ? null : (getQuota(point) ?? next);
      return next;
    });
    return quotas.reverse();
  }
  const listRateQuotas = (getQuota, current) => listQuotas(getQuota, current).map((quota) => quota && quota / (isLive ? 60 : 1));

  // A step's value is drawn at its start, so the shade is centred there.
  const picked = usage.isPicked && [summary.fromMs, summary.toMs].map((ms) => (ms - stepMs / 2) / 1000);
  return { times, picked, points, divisor, sumCalls, listQuotas, listRateQuotas };
}
