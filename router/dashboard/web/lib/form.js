// Forms and dialogs. An action's error stays in its form until the user acts again.
import { h, renderButton, setChildren, showToast } from "./dom.js";

export const renderField = (label, control, hint) =>
  h("div.field", {}, h("label", {}, h("span", {}, label), control), hint && h("span.muted", {}, hint));

export const renderInput = (name, props) => h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: false, ...props });

// choices maps each value to its label.
export const renderSelect = (props, choices, current) =>
  h(
    "select",
    props,
    Object.entries(choices).map(([value, label]) => h("option", { value, selected: value === current }, label)),
  );

// Returns a form that runs submit, one call at a time. Ctrl+Enter submits it from any field, unless that deletes something.
export function renderForm(submit, fields, actions) {
  const status = h("div.form-status", {});
  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = true;
    setChildren(status);
    try {
      await submit(status);
    } catch (error) {
      setChildren(status, h("p.banner.Critical", { role: "alert" }, error.message));
      if (!form.isConnected) showToast(`Failed: ${error.message}`);
    }
    form.ariaBusy = null;
    if (status.hasChildNodes()) status.scrollIntoView({ block: "nearest" });
  }
  function onkeydown({ key, ctrlKey, metaKey }) {
    if (key === "Enter" && (ctrlKey || metaKey)) form.querySelector("[type=submit]:not(.destructive)")?.click();
  }
  const form = h("form.form", { onsubmit, onkeydown }, fields, status, h("div.actions", {}, actions));
  return form;
}

// Opens a dialog, which is removed when it closes or view ends, so that no state is left for the next one.
export function showDialog(view, title, ...body) {
  const dialog = h("dialog.card", { ariaLabel: title, onclose: () => dialog.remove() }, h("h2", {}, title), body);
  view.signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const renderCloseButton = (label = "Close") => renderButton("button", label, ({ target }) => target.closest("dialog").close());

// Opens a dialog that closes once submit has succeeded, and then passes its result to onSuccess. It cannot be closed
// while submit runs, because the outcome would go unseen. With confirmText, the user must first type that text.
export function showFormDialog(view, { title, fields, label, isDestructive, confirmText, submit, onSuccess }) {
  const button = h(isDestructive ? "button.destructive" : "button.primary", { type: "submit", disabled: Boolean(confirmText) }, label);
  const oninput = ({ target }) => {
    button.disabled = target.value.trim() !== confirmText.trim();
  };
  const confirmation = confirmText && renderField(`Type ${confirmText} to confirm`, renderInput("confirmation", { oninput }));
  const runAction = async () => {
    const result = await submit();
    dialog.close();
    onSuccess(result);
  };
  const form = renderForm(runAction, [fields, confirmation], [renderButton("button", "Cancel", () => dialog.requestClose()), button]);
  const dialog = showDialog(view, title, form);
  dialog.oncancel = () => !form.ariaBusy;
}
