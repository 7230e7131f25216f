// The editor of memory stores: structures, their items, and one item.
import { h, renderButton, renderEmptyState, renderTable, renderTitle } from "../lib/dom.js";
import { formatBytes, formatCount, formatPlural, formatRanges, formatRelativeTime, kinds } from "../lib/format.js";
import { renderListing } from "../lib/listing.js";
import { renderPane, renderPanes } from "../lib/panes.js";
import { renderRowLink, renderSlot } from "../lib/route.js";
import { showFlushDialog } from "./flush.js";
import { canCreate, formatSortKey, renderItemPane, showNewItemDialog, showQueueItemDialog } from "./item.js";

export function renderDataPage(view) {
  const actions = h(
    "div.actions",
    {},
    view.isPermitted("memory-store:flush") && renderButton("button.danger", "Flush…", () => showFlushDialog(view)),
    Object.keys(kinds).some((kind) => canCreate(view, kind)) &&
      renderButton("button.primary", "New structure…", () => showNewItemDialog(view)),
  );
  return [
    renderTitle("Data", "Browsing spends no quota and hides no queue item. An edit is an ordinary call.", actions),
    renderPanes(
      renderStructuresPane(view),
      renderSlot(view, (route) => [route.kind, route.name], renderItemsPane),
      renderSlot(
        view,
        (route) => [route.kind, route.name, route.item],
        (itemView, route) => Boolean(route.item && route.name) && renderItemPane(itemView, route),
      ),
    ),
  ];
}

function renderStructuresPane(view) {
  const renderPartitions = (partitions) =>
    h("span", { title: formatRanges(partitions) }, partitions.length === 1 ? partitions[0] : formatPlural(partitions.length, "partition"));
  const renderRow = ({ kind, name, items, bytes, partitions }) => [
    renderRowLink(name, { kind, name }, { item: "" }),
    kinds[kind],
    formatCount(items),
    formatBytes(bytes),
    renderPartitions(partitions),
  ];
  return renderPane(
    { title: "Structures" },
    renderListing(view, {
      route: "structures",
      field: "structures",
      getParams: () => view.space,
      searchLabel: "Find a structure",
      emptyText: "Nothing is stored here. The first write creates a structure.",
      renderRows: (structures) => renderTable(["Name", "Kind", "#Items?", "#Size", "#Partition?"], structures.map(renderRow)),
    }),
  );
}

function renderItemsPane(view, { kind, name }) {
  if (!name) return h("section.card.placeholder", {}, renderEmptyState("Choose a structure to see its items."));
  const actions = canCreate(view, kind) && renderButton("button", "New item…", () => showNewItemDialog(view, { kind, name }));
  return renderPane(
    { title: name, note: kinds[kind], actions, closeChanges: { kind: "", name: "", item: "" } },
    renderListing(view, {
      route: "items",
      field: "items",
      getParams: () => ({ ...view.space, kind, name }),
      emptyText: "No items.",
      searchLabel: kind === "QUEUE" ? "Find a value" : "Find a key",
      renderRows: (items) => renderItemTable(view, { kind, name }, items),
    }),
  );
}

const previewChars = 200;

function renderItemTable(view, structure, items) {
  const key = ["Key", (item) => renderRowLink(item.key, { item: item.key })];
  const value = ["Value", (item) => h("code.preview", {}, item.value.slice(0, previewChars))];
  const expires = ["#Expires?", (item) => formatRelativeTime(item.expiresAtMs)];
  const renderQueueLink = (item) =>
    renderButton("button.link.preview", item.value.slice(0, previewChars), () => showQueueItemDialog(view, structure, item));
  const columns = {
    HASH_MAP: [key, value, expires],
    SORTED_MAP: [key, ["Sort key", (item) => h("code.name", {}, formatSortKey(item.sortKey))], value, expires],
    QUEUE: [
      ["Value", renderQueueLink],
      ["#Priority", (item) => item.priority],
      ["State", (item) => (item.hiddenUntilMs > 0 ? `hidden, back ${formatRelativeTime(item.hiddenUntilMs)}` : "visible")],
      expires,
    ],
  }[structure.kind];
  return renderTable(
    columns.map(([heading]) => heading),
    items.map((item) => columns.map(([, renderCell]) => renderCell(item))),
  );
}
