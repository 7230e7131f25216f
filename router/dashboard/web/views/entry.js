// Creates, edits and deletes one entry of a standard or an ordered data store.
import { requestJson, sendCall } from "../lib/api.js";
import { h, renderEmptyState, showToast } from "../lib/dom.js";
import { createRecord, renderEditor } from "../lib/editor.js";
import { renderField, renderInput, showFormDialog } from "../lib/form.js";
import { formatBytes, formatDateTime } from "../lib/format.js";
import { newValueField, requireJson } from "../lib/json.js";
import { newPanel, notifyDataChange } from "../lib/panel.js";
import { renderPane } from "../lib/panes.js";
import { navigate } from "../lib/route.js";
import { formatEntry, renderVersions } from "./versions.js";

const orderedWrite = "universe.ordered-data-store.scope.entry:write";

// Returns text without spaces around it, or throws an error that names label if it is not a 64-bit integer.
function requireInteger(label, text) {
  const digits = text.trim();
  if (!/^-?\d+$/.test(digits) || BigInt.asIntN(64, BigInt(digits)) !== BigInt(digits))
    throw new Error(`${label} must be a 64-bit integer, not “${digits}”.`);
  return String(BigInt(digits));
}

function newStandardFields(entry, options) {
  const value = newValueField(entry?.value ?? "", options);
  const metadata = renderInput("metadata", { value: entry?.metadata ?? "", placeholder: "None, or a JSON object" });
  const userIds = renderInput("userIds", { value: entry?.userIds.join(", ") ?? "", placeholder: "None" });
  const readDraft = () => ({
    value: value.readValue(),
    metadata: metadata.value.trim() && requireJson("The metadata", metadata.value),
    userIds: (userIds.value.match(/[^\s,]+/g) ?? []).map((id) => requireInteger("A user id", id)),
  });
  return { elements: [value.element, renderField("Metadata", metadata), renderField("User ids", userIds)], readDraft };
}

function newOrderedFields(entry) {
  const value = renderInput("value", { value: entry?.value ?? "", required: true });
  return { elements: renderField("Value", value), readDraft: () => ({ value: requireInteger("The value", value.value) }) };
}

// What differs between the kinds of store. buildSet's call succeeds if base is the latest version, or if base is
// undefined and the key is absent.
const entryKinds = {
  DATA_STORE: {
    permissions: {
      create: "universe-datastores.objects:create",
      update: "universe-datastores.objects:update",
      remove: "universe-datastores.objects:delete",
    },
    newFields: newStandardFields,
    formatRecord: formatEntry,
    describeEntry: (entry) =>
      `${formatBytes(entry.valueBytes)}. Created ${formatDateTime(entry.createdAtMs)}, and written ${formatDateTime(entry.updatedAtMs)}.`,
    buildSet: (request, base) => ({ set: { ...request, ...(base ? { ifVersion: base.version } : { mustNotExist: true }) } }),
    buildRemove: (request) => ({ remove: { ...request, omitValue: true } }),
    removeWarning: "This version is kept for 30 days, and you can restore it.",
  },
  ORDERED_DATA_STORE: {
    permissions: { create: orderedWrite, update: orderedWrite, remove: orderedWrite },
    newFields: newOrderedFields,
    formatRecord: (entry) => entry.value,
    describeEntry: (entry) => `Version ${entry.version}.`,
    buildSet: (request, base) => ({ orderedSet: { ...request, ifVersion: base?.version ?? "0" } }),
    buildRemove: (request) => ({ orderedRemove: request }),
    removeWarning: "An ordered store keeps no earlier versions, so this cannot be undone.",
  },
};

export const canCreateEntry = (view, kind) => kind in entryKinds && view.isPermitted(entryKinds[kind].permissions.create);

// path is "scope/key".
export function renderEntryPane(view, kind, store, path) {
  if (!(kind in entryKinds)) return;
  const { permissions, newFields, formatRecord, describeEntry, buildSet, buildRemove, removeWarning } = entryKinds[kind];
  const [scope] = path.split("/", 1);
  const address = { universe: view.space.universe, store, scope, key: path.slice(scope.length + 1) };
  const fetchEntry = (signal, version = "") =>
    requestJson("entry", { universe: address.universe, kind, store, entry: path, version }, { signal });
  const save =
    view.isPermitted(permissions.update) && ((draft, base) => sendCall(view, { data: buildSet({ ...address, ...draft }, base) }));

  const renderEntry = (entry) =>
    renderEditor(view, {
      name: `“${address.key}”`,
      record: entry,
      fields: newFields(entry, { readOnly: !save, fileName: address.key }),
      facts: describeEntry(entry),
      load: async (signal) => (await fetchEntry(signal)).entry,
      formatRecord,
      save,
      removeWarning,
      remove:
        view.isPermitted(permissions.remove) && (() => sendCall(view, { data: buildRemove({ ...address, ifVersion: entry.version }) })),
      onRemoved: () => kind === "DATA_STORE" || pane.querySelector(".close").click(),
    });
  const render = ({ entry, tombstoneVersion }) =>
    entry ? renderEntry(entry) : renderEmptyState(tombstoneVersion ? "This key has been removed." : "This key does not exist.");

  const hasVersions = kind === "DATA_STORE" && view.isPermitted("universe-datastores.versions:list");
  const pane = renderPane(
    { title: address.key, note: `scope ${scope}`, closeChanges: { entry: "" } },
    newPanel(view, { id: "entry", load: fetchEntry, render }).element,
    hasVersions && [h("h2.section", {}, "Versions"), renderVersions(view, { address, path, fetchEntry, save })],
  );
  return pane;
}

// Without store, the dialog also asks for its name.
export function showNewEntryDialog(view, kind, store, initialScope) {
  const { newFields, buildSet } = entryKinds[kind];
  const name = renderInput("store", { required: true });
  const scope = renderInput("scope", { placeholder: "global", value: initialScope ?? "" });
  const key = renderInput("key", { required: true });
  const fields = newFields();

  async function createEntry() {
    const address = { universe: view.space.universe, store: store ?? name.value, scope: scope.value || "global", key: key.value };
    await createRecord(key.value, () => sendCall(view, { data: buildSet({ ...address, ...fields.readDraft() }) }));
    return { store: address.store, entry: `${address.scope}/${address.key}` };
  }

  showFormDialog(view, {
    title: store ? `New entry in “${store}”` : "New store and its first entry",
    label: "Create",
    submit: createEntry,
    fields: [
      !store && renderField("Store", name),
      h("div.field-row", {}, renderField("Key", key), renderField("Scope", scope)),
      fields.elements,
    ],
    onSuccess(route) {
      showToast(`Created “${key.value}”.`);
      notifyDataChange();
      if (!view.signal.aborted) navigate(route);
    },
  });
}
