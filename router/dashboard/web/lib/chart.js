// A time chart of stacked areas, with an optional quota line and a legend that follows the cursor.
import { h, patchChildren } from "./dom.js";

const height = 190;
const palette = ["#7c6cf6", "#22b8a7", "#f2a33c", "#4b9bf5", "#e667ad", "#8bbf3f", "#b57bde", "#de7d55"];
const statusColors = {
  Success: "#22b8a7",
  NoItemFound: "#8f9bb3",
  DataUpdateConflict: "#4b9bf5",
  PartitionRequestsOverLimit: "#f0506e",
  TotalRequestsOverLimit: "#f2a33c",
  DataStructureRequestsOverLimit: "#e667ad",
  TotalMemoryOverLimit: "#b57bde",
  KeyNotFound: "#8f9bb3",
  DatastoreThrottled: "#f0506e",
  KeyThrottled: "#e667ad",
  StorageOverLimit: "#b57bde",
  Used: "#7c6cf6",
};
const assignedColors = new Map();

// A name keeps its colour from chart to chart.
function getSeriesColor(name) {
  if (name.endsWith("ExperienceThrottled")) return statusColors.TotalRequestsOverLimit;
  if (!statusColors[name] && !assignedColors.has(name)) assignedColors.set(name, palette[assignedColors.size % palette.length]);
  return statusColors[name] ?? assignedColors.get(name);
}

// A canvas does not follow the style sheet, so its colours are read each time it is drawn.
const readTheme = (name) => getComputedStyle(document.body).getPropertyValue(name);

export class Chart {
  #plot;
  #seriesKey;
  #data;
  #options;
  #canvas = h("div.canvas", {
    tabIndex: 0,
    role: "application",
    ariaLabel: "Chart. The arrow keys move the cursor, and Enter picks its moment.",
    onclick: () => this.#pickMoment(),
    onkeydown: (event) => this.#handleKey(event),
  });
  #legend = h("div.legend", {});
  element = h("div", {}, this.#canvas, this.#legend);

  // onPick gets the time in milliseconds of the step that the user picks.
  constructor(signal, options) {
    this.#options = options;
    const resizes = new ResizeObserver(() => this.#plot?.setSize({ width: this.#canvas.clientWidth, height }));
    resizes.observe(this.#canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#plot?.redraw(), { signal });
    signal.addEventListener("abort", () => {
      resizes.disconnect();
      this.#plot?.destroy();
    });
  }

  // times are in seconds, and picked is the range of them to shade, if any. series maps each name to its values.
  // quota has a value or null for each time.
  update({ times, picked }, series, quota = times.map(() => null)) {
    const names = [...series.keys()];
    this.#data = { times, picked, series, quota };
    let top = times.map(() => 0);
    const stacked = names.map((name) => {
      top = top.map((below, i) => below + series.get(name)[i]);
      return top;
    });
    // Drawn from the top down, so that the line of a series at zero does not cover the one below it.
    const data = [times, quota, ...stacked.reverse()];
    if (this.#seriesKey === names.join()) {
      this.#plot.setData(data);
    } else {
      this.#seriesKey = names.join();
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#buildOptions(names.reverse()), data, this.#canvas);
    }
    this.#showLegend();
  }

  #buildOptions(names) {
    const { formatTick, isBinary } = this.#options;
    const getMutedColor = () => readTheme("--muted");
    const axis = {
      stroke: getMutedColor,
      font: `11px ${readTheme("--sans")}`,
      grid: { stroke: () => readTheme("--line"), width: 1 },
      ticks: { show: false },
    };
    const powersOfTwo = Array.from({ length: 50 }, (_, power) => 2 ** power);
    const buildArea = (name) => ({ stroke: getSeriesColor(name), fill: `${getSeriesColor(name)}40`, width: 1.5, points: { show: false } });
    return {
      width: this.#canvas.clientWidth,
      height,
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false }, sync: { key: "usage" } },
      scales: { y: { range: (_plot, _min, max) => [0, Math.max(max ?? 0, 4) * 1.08] } },
      axes: [
        {
          ...axis,
          grid: { show: false },
          size: 26,
          space: 90,
          values: (_plot, ticks, _axis, _space, step) => ticks.map((t) => formatTimeLabel(t, step)),
        },
        { ...axis, size: 58, space: 36, values: (_plot, ticks) => ticks.map(formatTick), ...(isBinary && { incrs: powersOfTwo }) },
      ],
      series: [{}, { stroke: getMutedColor, dash: [5, 5], points: { show: false } }, ...names.map(buildArea)],
      bands: names.slice(1).map((_, i) => ({ series: [i + 2, i + 3] })),
      hooks: { setCursor: [() => this.#showLegend()], drawAxes: [(plot) => this.#shadePickedRange(plot)] },
    };
  }

  #shadePickedRange(plot) {
    if (!this.#data.picked) return;
    const { left, top, width, height } = plot.bbox;
    const [from, to] = this.#data.picked.map((time) => Math.min(Math.max(plot.valToPos(time, "x", true), left), left + width));
    plot.ctx.save();
    plot.ctx.fillStyle = `${readTheme("--accent")}30`;
    plot.ctx.fillRect(from - 2, top, to - from + 4, height);
    plot.ctx.restore();
  }

  #pickMoment() {
    const index = this.#plot?.cursor.idx;
    if (index != null) this.#options.onPick(this.#data.times[index] * 1000);
  }

  #handleKey(event) {
    if (event.key === "Enter") return this.#pickMoment();
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10 }[event.key];
    if (!step) return;
    event.preventDefault();
    const { times } = this.#data;
    const index = Math.min(Math.max((this.#plot.cursor.idx ?? times.length) + step, 0), times.length - 1);
    this.#plot.setCursor({ left: this.#plot.valToPos(times[index], "x"), top: 0 });
  }

  // Shows the values under the cursor, or else each series' peak.
  #showLegend() {
    const index = this.#plot?.cursor.idx;
    const renderEntry = (name, values, color) => {
      const swatch = h(color ? "i" : "i.dashed", {});
      swatch.style.background = color;
      return h("span", {}, swatch, name, h("b", {}, this.#options.format(index == null ? Math.max(...values) : values[index])));
    };
    const { times, series, quota } = this.#data;
    patchChildren(
      this.#legend,
      h("span.muted", {}, series.size === 0 ? "No calls" : index == null ? "Peak" : formatCursorTime(times, index)),
      [...series].map(([name, values]) => renderEntry(name, values, getSeriesColor(name))),
      quota.some((q) => q != null) && renderEntry("Quota", quota, ""),
    );
  }
}

function formatCursorTime(times, index) {
  const time = formatTimeLabel(times[index], times[1] - times[0]);
  return times.at(-1) - times[0] > 86400 ? `${formatTimeLabel(times[index], 86400)}, ${time}` : time;
}

function formatTimeLabel(seconds, step) {
  const date = new Date(seconds * 1000);
  if (step >= 86400) return date.toLocaleDateString([], { month: "short", day: "numeric" });
  return date.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", second: step < 60 ? "2-digit" : undefined, hourCycle: "h23" });
}
