// Helpers that build the page. Whatever comes from the server goes into it as text, never as HTML.
export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const formatSecondsLeft = (time) => `${Math.max(0, Math.ceil((new Date(time) - Date.now()) / 1000))} s`;

// setClickHandler ignores the second click of a double click, and any click while handler is still running.
export function setClickHandler(button, handler) {
  button.onclick = async (event) => {
    if (event.detail > 1 || button.ariaBusy) return;
    button.ariaBusy = "true";
    await handler();
    button.ariaBusy = null;
  };
}

// updateRows makes a table's body show rows, each {key, className, cells}. A cell is text, or an array of buttons,
// each {label, disabled, onClick}. Elements are updated in place, so they keep the keyboard's focus.
// While the pointer is over the body no row moves: a new row goes last, and a removed one stays, disabled.
export function updateRows(body, rows) {
  const isFrozen = body.matches(":hover");
  const elements = new Map([...body.rows].map((element) => [element.dataset.key, element]));
  const keys = new Set(rows.map((row) => row.key));
  for (const [key, element] of elements) {
    if (keys.has(key)) continue;
    element.className = "removed";
    for (const button of element.querySelectorAll("button")) button.disabled = true;
    if (!isFrozen) element.remove();
  }
  rows.forEach(({ key, className = "", cells }, index) => {
    const element = elements.get(key) ?? body.insertRow();
    element.dataset.key = key;
    element.className = className;
    for (const [i, content] of cells.entries()) updateCell(element.cells[i] ?? element.insertCell(), content);
    if (!isFrozen && body.rows[index] !== element) body.insertBefore(element, body.rows[index]);
  });
}

function updateCell(cell, content) {
  if (!Array.isArray(content)) return setText(cell, content);
  content.forEach(({ label, disabled = false, onClick }, index) => {
    const button = cell.children[index] ?? cell.appendChild(createElement("button", { type: "button" }));
    setText(button, label);
    button.disabled = disabled;
    setClickHandler(button, onClick);
  });
}

// setText leaves unchanged text alone, so that a selection or a click in progress survives.
export function setText(element, text) {
  if (element.textContent !== String(text)) element.textContent = text;
}
