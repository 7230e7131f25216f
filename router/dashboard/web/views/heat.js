// The peaks of partitions, structures, keys and topics in a period, each compared with its limit. The server has put
// the throttled ones first.
import { h, patchChildren, renderButton, renderCard, renderEmptyState, renderMeter, renderName, renderTable } from "../lib/dom.js";
import { formatCount, formatPercent, formatPlural, kinds, storeKinds } from "../lib/format.js";
import { navigate, noSelection } from "../lib/route.js";
import { computeFraction, getLimitSeverity, newRowLimiter, renderPeak, selectLimits } from "./limits.js";

const gridColumns = 8;
const peakNote = "peak in 60 seconds";

const renderThrottled = (count) => (count > 0 ? h("b.bad", {}, formatCount(count)) : h("span.muted", {}, "0"));

// Returns text, as a link to its data if the key may browse that.
function renderDataLink(view, usage, text, { kind, name, key }) {
  if (usage.isDeleted || !view.isPermitted("memory-store:browse")) return renderName(text);
  const target = kinds[kind] ? { page: "data", kind, name, item: key } : { page: "stores", storeKind: kind, store: name, entry: key };
  return Object.assign(
    renderButton("button.link.name", text, () => navigate({ ...noSelection, ...target })),
    { title: text },
  );
}

// Returns a card with a table of getRows(usage).
function newTableCard({ id, title, emptyText, headings, getRows, renderRow }) {
  const body = h("div", { id });
  let latest;
  const limitRows = newRowLimiter(5, () => update(latest));
  function update(usage) {
    latest = usage;
    const rows = getRows(usage);
    patchChildren(
      body,
      rows.length === 0
        ? renderEmptyState(emptyText)
        : limitRows(rows, (shown) =>
            renderTable(
              headings,
              shown.map((row) => renderRow(row, usage)),
            ),
          ),
    );
  }
  return { element: renderCard(title, peakNote, body), update };
}

const newStructureCard = (view, { title, emptyText, unit }) =>
  newTableCard({
    id: "hot-structures",
    title,
    emptyText,
    headings: ["Name", "Kind?", "#Partition?", `#${unit}`, "#Throttled"],
    getRows: (usage) => selectLimits(usage, "STRUCTURE_UNITS").filter((use) => use.name),
    renderRow: (use, usage) => [
      renderDataLink(view, usage, use.name, use),
      kinds[use.kind] ?? storeKinds[use.kind],
      use.partition ?? "all",
      renderPeak(use),
      renderThrottled(use.throttled),
    ],
  });

// Returns a row for each key, with the uses of its two limits.
function listKeys(usage) {
  const uses = selectLimits(usage, "KEY_READ_UNITS", "KEY_WRITE_UNITS").filter((use) => use.name);
  const keys = [...Map.groupBy(uses, (use) => JSON.stringify([use.kind, use.name, use.key])).values()];
  // A wider limit throttles calls on many keys. They must not hide a key that is at or near its own limit.
  const getRank = (key) => (key.some((use) => use.rejected > 0) ? 0 : key.some((use) => getLimitSeverity(use) !== "low") ? 1 : 2);
  return keys.filter((key) => key.some((use) => use.peak > 0 || use.rejected > 0)).sort((a, b) => getRank(a) - getRank(b));
}

function newKeyCard(view, { title, emptyText, headings }) {
  const renderLimit = (uses, cause) =>
    uses.filter((use) => use.cause === cause).map(renderPeak)[0] ?? h("span.against.muted", {}, "0", renderMeter(0));
  const renderRow = (uses, usage) => [
    renderDataLink(view, usage, uses[0].key, uses[0]),
    renderName(uses[0].name),
    uses[0].partition,
    renderLimit(uses, "KEY_READ_UNITS"),
    renderLimit(uses, "KEY_WRITE_UNITS"),
    renderThrottled(Math.max(...uses.map((use) => use.throttled))),
  ];
  return newTableCard({ id: "hot-keys", title, emptyText, headings, getRows: listKeys, renderRow });
}

function newPartitionCard({ unit, scenario }) {
  const grid = h("div.heat", { onkeydown: moveSelection });
  const caption = h("p.caption", { id: "hottest-partition" });
  let latest, selected;

  const describeUse = (use) =>
    `${formatCount(use.peak)} of ${formatCount(use.limit)} ${unit} (${formatPercent(computeFraction(use))})${use.throttled > 0 ? `, with ${formatPlural(use.throttled, "call")} throttled` : ""}.`;

  function selectPartition(partition) {
    selected = partition;
    update(latest);
  }

  function moveSelection(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -gridColumns, ArrowDown: gridColumns }[event.key];
    const cell = step && grid.children[[...grid.children].indexOf(event.target) + step];
    if (!cell) return;
    event.preventDefault();
    cell.focus();
    cell.click();
  }

  function renderCell(use, isTabStop) {
    const cell = h(
      `button.${use.peak > 0 || use.rejected > 0 ? getLimitSeverity(use) : "idle"}`,
      {
        title: `Partition ${use.partition}: ${describeUse(use)}`,
        tabIndex: isTabStop ? 0 : -1,
        ariaPressed: use.partition === selected,
        onclick: () => selectPartition(use.partition === selected ? undefined : use.partition),
      },
      use.partition,
    );
    cell.classList.toggle("throttled", use.throttled > 0);
    cell.style.setProperty("--strength", `${use.rejected > 0 ? 100 : 18 + 82 * Math.sqrt(Math.min(computeFraction(use), 1))}%`);
    return cell;
  }

  function update(usage) {
    latest = usage;
    const { firstPartition, partitionCount, partitionLimit } = usage.summary;
    const used = selectLimits(usage, "PARTITION_UNITS").filter((use) => use.partition != null);
    const getUse = (partition) => used.find((use) => use.partition === partition) ?? { partition, peak: 0, limit: partitionLimit };
    const tabStop = selected ?? used[0]?.partition ?? firstPartition;
    patchChildren(
      grid,
      Array.from({ length: partitionCount }, (_, i) => renderCell(getUse(firstPartition + i), firstPartition + i === tabStop)),
    );
    const [hottest] = used.toSorted((a, b) => b.peak - a.peak);
    if (selected != null) patchChildren(caption, h("b", {}, `Partition ${selected}`), `: ${describeUse(getUse(selected))}`);
    else if (hottest) patchChildren(caption, h("b", {}, `Partition ${hottest.partition}`), ` is the hottest: ${describeUse(hottest)}`);
    else patchChildren(caption, `No traffic in this period. Try “playshard load ${scenario}”.`);
  }
  return { element: renderCard("Partitions", peakNote, grid, caption), update };
}

function combineCards(partitions, ...tables) {
  const element = h(
    "div.heat-row",
    {},
    partitions.element,
    h(
      "div.stack",
      {},
      tables.map((table) => table.element),
    ),
  );
  function update(usage) {
    element.classList.toggle("limits-off", usage.universe.limitsOff);
    for (const card of [partitions, ...tables]) card.update(usage);
  }
  return { element, update };
}

export const newMemoryHeat = (view) =>
  combineCards(
    newPartitionCard({ unit: "units", scenario: "hot-partition" }),
    newStructureCard(view, { title: "Hottest structures", emptyText: "No structure was used.", unit: "Units" }),
    newKeyCard(view, {
      title: "Hottest hash-map keys",
      emptyText: "No hash-map key was used.",
      headings: ["Key", "Map?", "#Partition?", "#Reads", "#Writes", "#Throttled"],
    }),
  );

export const newStoreHeat = (view) =>
  combineCards(
    newPartitionCard({ unit: "requests", scenario: "hot-store" }),
    newStructureCard(view, { title: "Hottest stores", emptyText: "No data store was used.", unit: "Requests" }),
    newKeyCard(view, {
      title: "Hottest keys",
      emptyText: "No key was used.",
      headings: ["Scope/key", "Store?", "#Partition?", "#Read", "#Written", "#Throttled"],
    }),
  );

export const newTopicHeat = () =>
  newTableCard({
    id: "hot-topics",
    title: "Hottest topics",
    emptyText: "No message was delivered. Try “playshard message subscribe TOPIC” and “playshard message publish TOPIC MESSAGE”.",
    headings: ["Topic", "#Deliveries", "#Throttled"],
    getRows: (usage) => selectLimits(usage, "TOPIC_MESSAGES").filter((use) => use.name),
    renderRow: (use) => [renderName(use.name), renderPeak(use), renderThrottled(use.throttled)],
  });
