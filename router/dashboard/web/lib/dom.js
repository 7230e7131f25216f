// Builds elements. Strings become text nodes and nothing is ever parsed as HTML, so keys and values stay text.

// tag may have classes, as in "p.muted". A button submits only if props says so.
export function h(tag, props, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), name === "button" && { type: "button" }, props);
  if (classes.length > 0) element.classList.add(...classes);
  element.append(...toNodes(children));
  return element;
}

const toNodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child != null && child !== false)
    .map((child) => (child instanceof Node ? child : new Text(child)));

export function setChildren(element, ...children) {
  element.replaceChildren(...toNodes(children));
  return element;
}

// Has the effect of setChildren, but edits the existing nodes, so that a refresh interrupts no click, focus,
// selection or scrolling. A form holds state, and is replaced whole.
export function patchChildren(element, ...children) {
  const [oldNodes, newNodes] = [[...element.childNodes], toNodes(children)];
  for (const [i, node] of newNodes.entries()) {
    if (i >= oldNodes.length) element.append(node);
    else if (node !== oldNodes[i]) patchNode(oldNodes[i], node);
  }
  for (const node of oldNodes.slice(newNodes.length)) node.remove();
}

function patchNode(target, source) {
  if (target.nodeName !== source.nodeName || source.nodeName === "FORM") return target.replaceWith(source);
  if (source instanceof Text) {
    if (target.data !== source.data) target.data = source.data;
    return;
  }
  for (const name of target.getAttributeNames()) {
    if (!source.hasAttribute(name)) target.removeAttribute(name);
  }
  for (const { name, value } of source.attributes) {
    if (target.getAttribute(name) === value) continue;
    // The content security policy forbids setting the attribute.
    if (name === "style") target.style.cssText = value;
    else target.setAttribute(name, value);
  }
  Object.assign(target, { onclick: source.onclick, isCurrent: source.isCurrent });
  patchChildren(target, [...source.childNodes]);
}

export const renderTitle = (title, note, ...controls) =>
  h("div.title", {}, h("div", {}, h("h2", {}, title), h("span.muted", {}, note)), controls);

export const renderCard = (title, note, ...body) =>
  h("section.card", {}, h("div.card-head", {}, h("h2", {}, title), h("span.muted", {}, note)), body);

export const renderEmptyState = (...text) => h("p.empty", {}, text);

export const renderName = (text) => h("span.name", { title: text }, text);

// A heading that starts with "#" is that of a column of numbers, and one that ends with "?" is of a column that
// a narrow card leaves out.
export function renderTable(headings, rows) {
  const renderCell = (tag, i, content) =>
    h(`${tag}${headings[i].startsWith("#") ? ".number" : ""}${headings[i].endsWith("?") ? ".optional" : ""}`, {}, content);
  const renderRow = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((content, i) => renderCell(tag, i, content)),
    );
  const head = h(
    "thead",
    {},
    renderRow(
      "th",
      headings.map((heading) => heading.replace(/^#|\?$/g, "")),
    ),
  );
  return h(
    "div.table",
    {},
    h(
      "table",
      {},
      head,
      h(
        "tbody",
        {},
        rows.map((row) => renderRow("td", row)),
      ),
    ),
  );
}

export const renderButton = (tag, label, onclick) => h(tag, { onclick }, label);

export const getSeverity = (fraction) => (fraction >= 0.95 ? "full" : fraction > 0.7 ? "high" : "low");

export function renderMeter(fraction, severity = getSeverity(fraction)) {
  const bar = h(`span.${severity}`, {});
  bar.style.width = `${Math.min(fraction, 1) * 100}%`;
  return h("span.meter", {}, bar);
}

export const renderTile = (title, value, note, meter) =>
  h("section.card.tile", {}, h("h2", {}, title), h("strong", {}, value), h("span.muted", {}, note), meter);

// Confirms an action that has succeeded.
export function showToast(text) {
  const toast = h("p.toast", { onanimationend: () => toast.remove() }, text);
  setChildren(document.querySelector("#toasts"), toast);
}
