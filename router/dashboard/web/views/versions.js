// An entry's versions: compares any two, and restores one.
import { renderDiff } from "../lib/diff.js";
import { h, renderButton, renderTable, showToast } from "../lib/dom.js";
import { renderCloseButton, renderField, renderSelect, showDialog, showFormDialog } from "../lib/form.js";
import { formatBytes, formatDateTime } from "../lib/format.js";
import { indentJson } from "../lib/json.js";
import { renderListing } from "../lib/listing.js";
import { newPanel, notifyDataChange } from "../lib/panel.js";

// Returns the text by which versions are compared. entry is undefined for a removal.
export function formatEntry(entry) {
  if (!entry) return "(removed)";
  const { value, metadata, userIds } = entry;
  return [indentJson(value), metadata && `Metadata: ${metadata}`, userIds.length > 0 && `User ids: ${userIds.join(", ")}`]
    .filter(Boolean)
    .join("\n");
}

const formatWriteTime = (version) => formatDateTime(version.updatedAtMs, "medium");

// fetchEntry(signal, version) returns an EntryResponse, and save(draft, base) writes if base is the latest version.
export function renderVersions(view, { address, path, fetchEntry, save }) {
  let latest;

  async function fetchVersion(signal, { version, deleted }) {
    if (deleted) return undefined;
    const { entry } = await fetchEntry(signal, version);
    if (!entry) throw new Error(`Version ${version} is no longer kept.`);
    return entry;
  }

  function showComparison(versions, older) {
    const choices = Object.fromEntries(
      versions.map((v, i) => [
        i,
        `${formatWriteTime(v)} · ${v === latest ? "latest" : `version ${parseInt(v.version.split(".")[1], 16)}`}`,
      ]),
    );
    const renderPicker = (current) => renderSelect({ onchange: () => panel.reload() }, choices, String(versions.indexOf(current)));
    const [from, to] = [renderPicker(older), renderPicker(latest)];
    const load = (signal) => Promise.all([from, to].map((picker) => fetchVersion(signal, versions[picker.value])));
    const closed = new AbortController();
    const panel = newPanel(
      { signal: closed.signal },
      { id: "comparison", load, render: (entries) => renderDiff(...entries.map(formatEntry)) },
    );
    const dialog = showDialog(
      view,
      `Versions of “${address.key}”`,
      h("div.field-row", {}, renderField("From", from), renderField("To", to)),
      panel.element,
      h("div.actions", {}, renderCloseButton()),
    );
    dialog.classList.add("wide");
    dialog.addEventListener("close", () => closed.abort());
  }

  function confirmRestore(version) {
    const base = latest;
    async function restoreVersion() {
      const { value, metadata, userIds } = await fetchVersion(view.sessionSignal, version);
      await save({ value, metadata, userIds }, base).catch((error) => {
        throw error.status === "DataUpdateConflict"
          ? new Error("Not restored: the entry was changed after its versions were listed. Refresh them, and check again.")
          : error;
      });
    }
    showFormDialog(view, {
      title: `Restore the version of ${formatWriteTime(version)}?`,
      label: "Restore",
      submit: restoreVersion,
      fields: h(
        "p",
        {},
        "Its value, metadata and user ids are written as a new version.",
        !base.deleted && " The latest version may not be kept if it was written in this hour.",
      ),
      onSuccess() {
        showToast(`Restored “${address.key}”.`);
        notifyDataChange();
      },
    });
  }

  function renderRows(versions, _page, isFirstPage) {
    if (isFirstPage) latest = versions[0];
    const comparable = isFirstPage ? versions : [latest, ...versions];
    const renderActions = (version) =>
      version === latest
        ? h("span.pill", {}, "latest")
        : h(
            "span.links",
            {},
            renderButton("button.link", "Compare", () => showComparison(comparable, version)),
            save && !version.deleted && renderButton("button.link", "Restore…", () => confirmRestore(version)),
          );
    return renderTable(
      ["Written", "#Size", "#"],
      versions.map((version) => [
        h("span", { title: version.version }, formatWriteTime(version)),
        version.deleted ? "removed" : formatBytes(version.valueBytes),
        renderActions(version),
      ]),
    );
  }

  const getParams = () => ({ universe: address.universe, store: address.store, entry: path });
  // Only the first page has the latest version.
  return renderListing(view, {
    route: "versions",
    field: "entries",
    getParams,
    renderRows,
    emptyText: "No versions.",
    refreshesFirstPage: true,
  });
}
