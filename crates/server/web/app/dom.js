// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

/** They would show a person other words than an agent reads. */
const DIRECTION_OVERRIDES = /[\u202d\u202e]/g;

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child || child === 0
    ? [new Text(String(child).replace(DIRECTION_OVERRIDES, "\ufffd"))]
    : [];
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {string[]} classes
 * @param {Attributes} attributes
 * @param {Child} children
 */
function fill(element, classes, attributes, children) {
  if (classes.length > 0) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * @template {string} Spec
 * @param {Spec} spec A tag and its classes, such as `a.button`.
 * @param {Attributes} attributes @param {Child[]} children
 */
export function h(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  return /** @type {ElementOf<Spec>} */ (
    fill(document.createElement(tag), classes, attributes, children)
  );
}

/** @param {string} spec @param {Attributes} attributes @param {Child[]} children */
export function svg(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  return fill(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    classes,
    attributes,
    children,
  );
}

/**
 * Gives `parent` these children and keeps the elements that it can, so that focus, selection and
 * scrolling outlive a refresh. An element is never reused for another `data-key`.
 * @param {Element} parent @param {Child[]} children
 */
export function redraw(parent, ...children) {
  const [old, wanted] = [[...parent.childNodes], nodes(children)];
  wanted.forEach((node, index) => {
    const present = old[index];
    if (!present) parent.append(node);
    else if (present instanceof Element && node instanceof Element && isAlike(present, node))
      update(present, node);
    else if (!present.isEqualNode(node)) present.replaceWith(node);
  });
  for (const node of old.slice(wanted.length)) node.remove();
}

/** @param {Element} one @param {Element} other */
function isAlike(one, other) {
  return (
    one.tagName === other.tagName && one.getAttribute("data-key") === other.getAttribute("data-key")
  );
}

/** @param {Element} element @param {Element} model */
export function update(element, model) {
  for (const name of element.getAttributeNames()) {
    if (!model.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
  if (element instanceof HTMLElement && model instanceof HTMLElement)
    element.onclick = model.onclick;
  redraw(element, [...model.childNodes]);
}
