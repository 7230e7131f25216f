// The editor of data stores: stores, their entries, and one entry.
import { requestJson, sendCall } from "../lib/api.js";
import { h, renderButton, renderEmptyState, renderName, renderTable, renderTitle, showToast } from "../lib/dom.js";
import { renderInput, showFormDialog } from "../lib/form.js";
import { formatBytes, formatCount, formatDateTime, formatRelativeTime, storeKinds } from "../lib/format.js";
import { renderListing } from "../lib/listing.js";
import { newPanel, notifyDataChange } from "../lib/panel.js";
import { renderPane, renderPanes } from "../lib/panes.js";
import { redirect, renderChoice, renderRowLink, renderSlot } from "../lib/route.js";
import { canCreateEntry, renderEntryPane, showNewEntryDialog } from "./entry.js";

const listPermissions = {
  DATA_STORE: "universe-datastores.control:list",
  ORDERED_DATA_STORE: "universe.ordered-data-store.scope.entry:read",
};
const deletePermission = "universe-datastores.control:delete";
const noStore = { store: "", entry: "" };

export function renderStoresPage(view) {
  const permittedKinds = Object.keys(listPermissions).filter((kind) => view.isPermitted(listPermissions[kind]));
  const getKind = (route) => route.storeKind ?? permittedKinds[0] ?? "DATA_STORE";
  const renderKindChoice = (kind) =>
    renderChoice(
      "button",
      kind === "DATA_STORE" ? "Standard" : "Ordered",
      { ...noStore, storeKind: kind },
      (route) => getKind(route) === kind,
    );
  return [
    renderTitle(
      "Data stores",
      "Browsing spends no budget. An edit is an ordinary call.",
      permittedKinds.length > 1 && h("div.segments", {}, permittedKinds.map(renderKindChoice)),
    ),
    renderSlot(view, getKind, (kindView, route) => renderKind(kindView, getKind(route))),
  ];
}

const renderKind = (view, kind) =>
  renderPanes(
    renderStoresPane(view, kind),
    renderSlot(
      view,
      (route) => route.store,
      (storeView, { store }) => renderEntriesPane(storeView, kind, store),
    ),
    renderSlot(
      view,
      (route) => [route.store, route.entry],
      (entryView, { store, entry }) => Boolean(store && entry) && renderEntryPane(entryView, kind, store, entry),
    ),
  );

function renderStoresPane(view, kind) {
  const renderLink = ({ name }) => renderRowLink(name, { store: name }, { entry: "" });
  const renderDeleted = (store) => [
    renderName(store.name),
    h("span.muted.wrapped", {}, `deleted, purged ${formatRelativeTime(store.expiresAtMs)} `),
    view.isPermitted(deletePermission) && renderButton("button.link", "Undelete…", () => confirmUndeletion(view, store.name)),
  ];
  const renderStandard = (store) => [
    store.expiresAtMs > 0 ? renderDeleted(store) : renderLink(store),
    formatCount(store.keys),
    formatBytes(store.bytes),
  ];
  const canCreate = canCreateEntry(view, kind) && (kind !== "DATA_STORE" || view.isPermitted("universe-datastores.control:create"));
  return renderPane(
    { title: "Stores", actions: canCreate && renderButton("button", "New store…", () => showNewEntryDialog(view, kind)) },
    renderListing(view, {
      route: "stores",
      field: "stores",
      getParams: () => ({ universe: view.space.universe, kind }),
      searchLabel: "Find a store",
      emptyText: "Nothing is stored here. The first write creates a store.",
      renderRows: (stores) =>
        kind === "DATA_STORE"
          ? renderTable(["Name", "#Keys", "#Storage"], stores.map(renderStandard))
          : renderTable(
              ["Name"],
              stores.map((store) => [renderLink(store)]),
            ),
    }),
  );
}

function renderEntriesPane(view, kind, store) {
  if (!store) return h("section.card.placeholder", {}, renderEmptyState("Choose a store to see its entries."));
  const params = { universe: view.space.universe, kind, store };
  const isStandard = kind === "DATA_STORE";
  const scope = renderInput("storeScope", { ariaLabel: "Scope", placeholder: isStandard ? "All scopes" : "Scope" });
  let shownScope;

  const renderLink = (entry, entryScope) => renderRowLink(entry.key, { entry: `${entryScope}/${entry.key}` });
  const renderStandard = (entry) => [
    renderLink(entry, entry.scope),
    renderName(entry.scope),
    formatDateTime(entry.updatedAtMs),
    entry.deleted ? "removed" : formatBytes(entry.valueBytes),
  ];
  function renderRows(entries, page) {
    if (isStandard) return renderTable(["Key", "Scope", "Written?", "#Size"], entries.map(renderStandard));
    shownScope = page.scope;
    scope.placeholder = `Scope: ${shownScope}`;
    return renderTable(
      ["Key", "#Value"],
      entries.map((entry) => [renderLink(entry, page.scope), entry.value]),
    );
  }

  const actions =
    canCreateEntry(view, kind) &&
    renderButton("button", "New entry…", () => showNewEntryDialog(view, kind, store, scope.value || shownScope));
  const canDelete = isStandard && view.isPermitted(deletePermission);
  const footer =
    canDelete &&
    h(
      "div.actions.section",
      {},
      renderButton("button.danger", "Delete store…", () => confirmDeletion(view, store)),
    );
  const [search, rows] = renderListing(view, {
    route: "entries",
    field: "entries",
    getParams: () => ({ ...params, storeScope: scope.value }),
    renderRows,
    searchLabel: "Find a key",
    controls: scope,
    emptyText: "No entries.",
  });
  return renderPane(
    { title: store, note: storeKinds[kind], actions, closeChanges: noStore },
    search,
    renderScopes(view, params, scope),
    rows,
    footer,
  );
}

// Lists a store's first scopes, as buttons that fill input.
function renderScopes(view, params, input) {
  const chooseScope = (scope) => {
    input.value = input.value === scope ? "" : scope;
    input.form.requestSubmit();
  };
  const render = ({ entries, nextPageToken }) =>
    entries.length > 0 &&
    h(
      "div.chips",
      {},
      h("span.muted", {}, "Scopes"),
      entries.map(({ scope }) => renderButton("button.pill", scope, () => chooseScope(scope))),
      nextPageToken !== "" && h("span.muted", {}, "and more"),
    );
  return newPanel(view, { id: "scopes", load: (signal) => requestJson("scopes", params, { signal }), render }).element;
}

const confirmDeletion = (view, store) =>
  showFormDialog(view, {
    title: `Delete the store “${store}”?`,
    label: "Delete store",
    isDestructive: true,
    confirmText: store,
    fields: h("p", {}, "Every call on its entries will fail at once. You can undelete it for 30 days, and then it is purged."),
    submit: () => sendCall(view, { data: { deleteStore: { universe: view.space.universe, store } } }),
    onSuccess() {
      showToast(`Deleted the store “${store}”.`);
      redirect(noStore);
      notifyDataChange();
    },
  });

const confirmUndeletion = (view, store) =>
  showFormDialog(view, {
    title: `Undelete the store “${store}”?`,
    label: "Undelete",
    fields: h("p", {}, "Its entries will be as they were when it was deleted."),
    submit: () => sendCall(view, { data: { undeleteStore: { universe: view.space.universe, store } } }),
    onSuccess() {
      showToast(`Undeleted the store “${store}”.`);
      notifyDataChange();
    },
  });
