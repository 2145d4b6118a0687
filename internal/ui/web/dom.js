// Builds elements. A string only ever becomes a text node or an attribute's value, never markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/** @param {Element} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/** @param {string} tag @param {Attributes} [attributes] @param {Child[]} children */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} [attributes] @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Nodes with the same key stand for the same thing, in their order. @param {Node} node */
const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? node.id) : ""}`;

/**
 * Makes shown look like wanted, touching only what differs, so that focus, selection and scrolling survive a refresh.
 * @param {Element} shown @param {Element} wanted
 */
export function update(shown, wanted) {
  for (const { name } of [...shown.attributes]) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  // Once a user has typed in a box, it no longer follows its attribute.
  if (shown instanceof HTMLInputElement && shown.hasAttribute("value") && shown.value !== shown.defaultValue) shown.value = shown.defaultValue;

  const unused = Map.groupBy([...shown.childNodes], keyOf);
  const children = [...wanted.childNodes].map((node) => {
    const old = unused.get(keyOf(node))?.shift();
    if (old instanceof Element && node instanceof Element) update(old, node);
    else if (old && old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return old ?? node;
  });
  for (const extra of [...unused.values()].flat()) extra.remove();
  children.forEach((node, i) => {
    if (shown.childNodes[i] !== node) shown.insertBefore(node, shown.childNodes[i] ?? null);
  });
}
