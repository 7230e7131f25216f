// The form that edits one stored record, with a version check on each save and deletion.
import { renderDiff } from "./diff.js";
import { h, renderButton, setChildren, showToast } from "./dom.js";
import { renderForm, showFormDialog } from "./form.js";
import { notifyDataChange } from "./panel.js";

const isConflict = (error) => ["DataUpdateConflict", "NoItemFound", "KeyNotFound"].includes(error.status);

// record is as it was loaded, and fields has its elements and readDraft(). Of the other options, load() returns the
// latest record or nothing, and formatRecord(record) the text to compare. save(draft, base) writes if base is still
// the latest, or if there is still none. save and remove are absent if the key may not call them.
export function renderEditor(view, { name, record, fields, facts, load, formatRecord, save, remove, removeWarning, onRemoved }) {
  let base = record;

  function discardDraft() {
    delete form.dataset.dirty;
    notifyDataChange();
  }

  async function saveDraft(status) {
    if (!save) return;
    const draft = fields.readDraft();
    const editable = form.querySelectorAll("input:read-write, textarea:read-write");
    for (const control of editable) control.readOnly = true; // The reload after a save would discard what is typed meanwhile.
    try {
      await save(draft, base);
    } catch (error) {
      for (const control of editable) control.readOnly = false;
      if (!isConflict(error)) throw error;
      return setChildren(status, renderConflict(await load(view.sessionSignal), draft));
    }
    showToast(`Saved ${name}.`);
    discardDraft();
  }

  function renderConflict(latest, draft) {
    const overwrite = () => {
      base = latest;
      form.querySelector("[type=submit]").focus();
      form.requestSubmit();
    };
    return [
      h("p.banner.Critical", { role: "alert" }, `Not saved: it was ${latest ? "changed" : "removed"} after you opened it.`),
      latest && [
        h("p.muted", {}, "Saving over the latest version would change this:"),
        renderDiff(formatRecord(latest), formatRecord({ ...latest, ...draft })),
      ],
      h(
        "div.actions",
        {},
        renderButton("button", "Discard my changes", discardDraft),
        renderButton("button.danger", latest ? "Save over it" : "Create it again", overwrite),
      ),
    ];
  }

  async function removeRecord() {
    try {
      await remove(record);
    } catch (error) {
      throw isConflict(error) ? new Error("Not deleted: it was changed after you opened it. Reload it, and check it again.") : error;
    }
  }

  const confirmRemoval = () =>
    showFormDialog(view, {
      title: `Delete ${name}?`,
      fields: h("p", {}, removeWarning),
      label: "Delete",
      isDestructive: true,
      submit: removeRecord,
      onSuccess() {
        showToast(`Deleted ${name}.`);
        discardDraft();
        onRemoved?.();
      },
    });

  const reload = () => (!form.dataset.dirty || confirm("Discard your unsaved changes?")) && discardDraft();
  const form = renderForm(
    saveDraft,
    [fields.elements, h("p.caption", {}, facts)],
    [
      h("button.quiet.leading", { name: "reload", onclick: reload }, "Reload"),
      remove && h("button.danger", { name: "delete", onclick: confirmRemoval }, "Delete…"),
      save && h("button.primary", { type: "submit", name: "save", title: "Ctrl+Enter" }, "Save"),
    ],
  );
  form.oninput = () => {
    form.dataset.dirty = true;
  };
  if (!save) for (const control of form.querySelectorAll("input, select")) control.disabled = true;
  return form;
}

// Returns the result of create, with a clearer error if the key is taken.
export async function createRecord(key, create) {
  try {
    return await create();
  } catch (error) {
    throw isConflict(error) ? new Error(`The key “${key}” already exists. Open it to edit it.`) : error;
  }
}
