// Creates, edits and deletes one item of a memory store.
import { requestJson, sendCall } from "../lib/api.js";
import { h, renderEmptyState, setChildren, showToast } from "../lib/dom.js";
import { createRecord, renderEditor } from "../lib/editor.js";
import { renderCloseButton, renderField, renderInput, renderSelect, showDialog, showFormDialog } from "../lib/form.js";
import { formatDateTime, formatRelativeTime, kinds } from "../lib/format.js";
import { indentJson, newValueField } from "../lib/json.js";
import { newPanel, notifyDataChange } from "../lib/panel.js";
import { renderPane } from "../lib/panes.js";
import { navigate } from "../lib/route.js";

const writePermissions = {
  HASH_MAP: "memory-store.hash-map:write",
  SORTED_MAP: "memory-store.sorted-map:write",
  QUEUE: "memory-store.queue:add",
};
const callPrefixes = { HASH_MAP: "hashMap", SORTED_MAP: "sortedMap" };
const durationUnits = { 1000: "seconds", 60000: "minutes", 3600000: "hours", 86400000: "days" };

export const canCreate = (view, kind) => kind in kinds && view.isPermitted(writePermissions[kind]);

// Text is quoted, so that the string "1" differs from the number 1.
export const formatSortKey = (sortKey) => (sortKey?.text === undefined ? String(sortKey?.number ?? "") : JSON.stringify(sortKey.text));

// Is the inverse of formatSortKey, and also takes unquoted text.
function parseSortKey(input) {
  const text = input.trim();
  if (text === "") return undefined;
  if (text.startsWith('"')) {
    try {
      return { text: JSON.parse(text) };
    } catch {
      throw new Error(`The sort key ${text} starts with a quote, but is not a JSON string.`);
    }
  }
  return /^-?(Infinity|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)$/.test(text) ? { number: String(Number(text)) } : { text };
}

// Returns the fields of item, or of a new item if it is undefined.
function newItemFields(kind, item, options) {
  const value = newValueField(item?.value ?? "", options);
  const sortKey = renderInput("sortKey", { value: formatSortKey(item?.sortKey), placeholder: "None" });
  const priority = renderInput("priority", { type: "number", step: "any", value: 0, required: true });
  const duration = renderInput("expiration", { type: "number", step: "any", min: 0.001, placeholder: item ? "Unchanged" : "The maximum" });
  const unit = renderSelect({ name: "unit", ariaLabel: "Unit of the expiration" }, durationUnits, "3600000");
  const elements = [
    value.element,
    kind === "SORTED_MAP" && renderField("Sort key", sortKey, "A number or text. Put quotes around text that looks like a number."),
    kind === "QUEUE" && renderField("Priority", priority),
    !options?.readOnly && h("div.field-row", {}, renderField("Expires in", duration), unit),
  ];
  const readDraft = () => ({
    value: value.readValue(),
    ...(duration.value && { ttlMs: Math.round(duration.value * unit.value) }),
    ...(kind === "SORTED_MAP" && { sortKey: parseSortKey(sortKey.value) }),
    ...(kind === "QUEUE" && { priority: Number(priority.value) }),
  });
  return { elements, readDraft };
}

// Writes a map's item if base is its latest version, or if base is undefined and the key is absent.
function setItem(view, { kind, name, key }, draft, base) {
  const merge = base && { merge: true, clearSortKey: kind === "SORTED_MAP" && !draft.sortKey };
  return sendCall(view, {
    [`${callPrefixes[kind]}Set`]: { ...view.space, name, key, ...draft, ...merge, ifVersion: base?.version ?? "0" },
  });
}

const describeExpiration = (item) => `Expires ${formatRelativeTime(item.expiresAtMs)}, on ${formatDateTime(item.expiresAtMs)}.`;

export function renderItemPane(view, { kind, name, item: key }) {
  const load = async (signal) => (await requestJson("item", { ...view.space, kind, name, key }, { signal })).item;
  const isWritable = canCreate(view, kind);
  function saveItem(draft, base) {
    if (!base && !draft.ttlMs) throw new Error("The item's expiration ended with it. Enter a new one in “Expires in”, and save again.");
    return setItem(view, { kind, name, key }, draft, base);
  }
  const renderItem = (item) =>
    renderEditor(view, {
      name: `“${key}”`,
      record: item,
      load,
      fields: newItemFields(kind, item, { readOnly: !isWritable, fileName: key }),
      facts: `Version ${item.version}. ${describeExpiration(item)}`,
      formatRecord: ({ value, sortKey }) => indentJson(value) + (sortKey ? `\nSort key: ${formatSortKey(sortKey)}` : ""),
      save: isWritable && saveItem,
      remove:
        isWritable && (() => sendCall(view, { [`${callPrefixes[kind]}Remove`]: { ...view.space, name, key, ifVersion: item.version } })),
      removeWarning: "A memory store keeps no earlier versions, so this cannot be undone.",
      onRemoved: () => pane.querySelector(".close").click(),
    });
  const panel = newPanel(view, {
    id: "item",
    load,
    render: (item) => (item ? renderItem(item) : renderEmptyState("This key is absent, or has expired.")),
  });
  const pane = renderPane({ title: key, closeChanges: { item: "" } }, panel.element);
  return pane;
}

// Without structure, the dialog also asks for its kind and name.
export function showNewItemDialog(view, structure) {
  const kind = renderSelect(
    { name: "kind", onchange: showFields },
    Object.fromEntries(Object.entries(kinds).filter(([k]) => canCreate(view, k))),
    structure?.kind,
  );
  const name = renderInput("name", { required: true, value: structure?.name ?? "" });
  const key = renderInput("key", { required: true });
  const container = h("div.form", {});
  let fields;

  function showFields() {
    const typedValue = container.querySelector("[name=value]")?.value ?? "";
    fields = newItemFields(kind.value);
    setChildren(container, kind.value !== "QUEUE" && renderField("Key", key), fields.elements).querySelector("[name=value]").value =
      typedValue;
  }

  async function createItem() {
    const address = { kind: kind.value, name: structure?.name ?? name.value };
    if (address.kind === "QUEUE") await sendCall(view, { queueAdd: { ...view.space, name: address.name, ...fields.readDraft() } });
    else await createRecord(key.value, () => setItem(view, { ...address, key: key.value }, fields.readDraft()));
    return { ...address, item: address.kind === "QUEUE" ? "" : key.value };
  }

  showFields();
  showFormDialog(view, {
    title: structure ? `New item in “${structure.name}”` : "New structure and its first item",
    fields: [!structure && [renderField("Kind", kind), renderField("Name", name)], container],
    label: "Create",
    submit: createItem,
    onSuccess(route) {
      showToast(route.item ? `Created “${route.item}”.` : `Added an item to “${route.name}”.`);
      notifyDataChange();
      if (!view.signal.aborted) navigate(route);
    },
  });
}

// A queue's item cannot be changed, only deleted.
export function showQueueItemDialog(view, { name }, item) {
  const title = `Item of “${name}”`;
  const fields = [
    newValueField(item.value, { readOnly: true, fileName: item.key }).element,
    h("p.caption", {}, `Id ${item.key}. ${describeExpiration(item)}`),
  ];
  if (!view.isPermitted("memory-store.queue:discard")) return showDialog(view, title, fields, h("div.actions", {}, renderCloseButton()));
  showFormDialog(view, {
    title,
    fields,
    label: "Delete",
    isDestructive: true,
    submit: async () => (await sendCall(view, { queueCancel: { ...view.space, name, id: item.key } })).cancel,
    onSuccess({ removed, wasHidden }) {
      showToast(
        removed ? `Deleted the item${wasHidden ? ", which a reader had already received" : ""}.` : "The item had already left the queue.",
      );
      notifyDataChange();
    },
  });
}
