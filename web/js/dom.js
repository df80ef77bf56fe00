// Creates and patches DOM elements. Strings become only text nodes or attribute values, never markup.

/** @import { Child } from "./types.js" */
/** @typedef {(event: any) => void} EventHandler */
/** @typedef {Record<string, string | number | boolean | null | undefined | EventHandler>} Attributes */

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "text", "title"]);

/** @type {WeakMap<EventTarget, Record<string, EventHandler>>} */
const handlersByElement = new WeakMap();

/**
 * Creates an element from `selector` (`tag.class.class`). `content` is an optional attributes object, then children.
 * An attribute such as `onclick` is an event handler, which should access its element through `event.currentTarget`.
 * @param {string} selector
 * @param {...(Attributes | Child)} content
 */
export function createElement(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = /** @type {Attributes} */ (content[0]?.constructor === Object ? content.shift() : {});
  /** @type {Record<string, EventHandler>} */
  const handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") handlers[name.slice("on".length)] = value;
    else if (value !== false && value != null) setAttribute(element, name, value === true ? "" : String(value));
  }
  if (classes.length) element.classList.add(...classes);
  setEventHandlers(element, handlers);
  appendContent(element, /** @type {Child} */ (content));
  return element;
}

/** @param {string} id ID of an element in index.html */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Patches the children of `element` to match `content`, changing only the nodes that differ, which preserves focus,
 * selection and typed text. Children are matched by `data-key`, or else by tag, class and order.
 * @param {Element} element
 * @param {Child} content
 */
export function patchContent(element, content) {
  const focusedElement = document.activeElement;
  patchChildren(element, createElement("div", [content]));
  // Moving an element in the DOM removes its focus, so restore it.
  if (focusedElement instanceof HTMLElement && focusedElement !== document.activeElement)
    focusedElement.focus({ preventScroll: true });
}

/** @param {Element} element @param {Element} template */
function patchChildren(element, template) {
  const existingByKey = Map.groupBy(element.childNodes, getNodeKey);
  const newChildren = [...template.childNodes].map((node) => {
    const match = existingByKey.get(getNodeKey(node))?.shift();
    if (match) patchNode(match, node);
    return match ?? node;
  });
  for (const unmatched of [...existingByKey.values()].flat()) unmatched.remove();
  let nextNode = element.firstChild;
  for (const node of newChildren) {
    if (node === nextNode) nextNode = node.nextSibling;
    else element.insertBefore(node, nextNode);
  }
}

/** @param {Node} node */
function getNodeKey(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return node.getAttribute("data-key") ?? `${node.nodeName}.${node.getAttribute("class")}`;
}

/** @param {Node} node @param {Node} template */
function patchNode(node, template) {
  if (!(node instanceof Element && template instanceof Element)) {
    if (node.nodeValue !== template.nodeValue) node.nodeValue = template.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...template.getAttributeNames()])) {
    const value = template.getAttribute(name);
    // Preserve the `open` attribute of a `details` element, which the user controls.
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else setAttribute(node, name, value);
    // After user input, a form control's state no longer reflects its attributes, so set the properties too.
    if (name === "checked" || name === "selected") Object.assign(node, { [name]: value !== null });
    if (name === "value" && node instanceof HTMLInputElement && node.value !== value) node.value = value ?? "";
  }
  if (node instanceof HTMLTextAreaElement && node.textContent !== template.textContent)
    node.value = template.textContent;
  setEventHandlers(node, handlersByElement.get(template) ?? {});
  patchChildren(node, template);
}

/** @param {Element} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  // The content security policy blocks the `style` attribute but allows styles set through the CSSOM.
  if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Element} element @param {Child} child */
function appendContent(element, child) {
  if (Array.isArray(child)) child.forEach((item) => appendContent(element, item));
  else if (child instanceof Node) element.append(child);
  else if (child || child === 0) element.append(String(child));
}

/** @param {Element} element @param {Record<string, EventHandler>} handlers */
function setEventHandlers(element, handlers) {
  handlersByElement.set(element, handlers);
  for (const type of Object.keys(handlers)) element.addEventListener(type, dispatchToHandler);
}

/** @this {Element} @param {Event} event */
function dispatchToHandler(event) {
  handlersByElement.get(this)?.[event.type]?.(event);
}

/**
 * Announces `message` to screen readers through the live region.
 * @param {string} message
 */
export function announceMessage(message) {
  getElement("announcer").textContent = message;
}
