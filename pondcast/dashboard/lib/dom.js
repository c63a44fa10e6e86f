// Builds elements, and updates them in place. Strings become text nodes and are never parsed as markup.

const HANDLERS = ["onclick", "onchange"];
let focusFallback = null;

/** `h("p.note", {title: "…"}, "text", child)`. Attributes are optional; `key` identifies a child in `patchDom`. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : value);
  }
  element.append(...toNodes(children));
  return element;
}

export function createSvg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...toNodes(children));
  return element;
}

/** Sets the children of `parent`, reusing existing nodes to preserve focus, selection and scroll position. */
export function patchDom(parent, ...children) {
  const focused = document.activeElement;
  reconcileChildren(parent, toNodes(children));
  if (focused === document.activeElement) return;
  // Moving an element clears its focus. If the element was removed, focus the row that contained it.
  const target = focused.isConnected ? focused : focusFallback;
  const focusable = target?.matches("a, button, select") ? target : target?.querySelector("a, button");
  focusable?.focus({ preventScroll: true });
}

function toNodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

const getNodeKey = (node) => `${node.nodeName} ${node.dataset?.key ?? node.getAttribute?.("class") ?? ""}`;

function reconcileChildren(parent, newNodes) {
  const unusedNodes = new Map();
  for (const node of parent.childNodes) {
    if (!unusedNodes.has(getNodeKey(node))) unusedNodes.set(getNodeKey(node), []);
    unusedNodes.get(getNodeKey(node)).push(node);
  }
  const children = newNodes.map((node) => {
    const oldNode = unusedNodes.get(getNodeKey(node))?.shift();
    return oldNode ? updateNode(oldNode, node) : node;
  });
  for (const node of [...unusedNodes.values()].flat()) {
    if (node.contains(document.activeElement)) focusFallback = parent.closest("li, tr, section");
    node.remove();
  }
  children.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function updateNode(oldNode, newNode) {
  if (oldNode.nodeType === Node.TEXT_NODE) {
    if (oldNode.data !== newNode.data) oldNode.data = newNode.data;
    return oldNode;
  }
  for (const name of oldNode.getAttributeNames()) {
    if (!newNode.hasAttribute(name)) oldNode.removeAttribute(name);
  }
  for (const { name, value } of newNode.attributes) {
    if (oldNode.getAttribute(name) !== value) oldNode.setAttribute(name, value);
  }
  for (const name of HANDLERS) oldNode[name] = newNode[name];
  reconcileChildren(oldNode, [...newNode.childNodes]);
  return oldNode;
}
