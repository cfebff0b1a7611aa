// Creation of elements. Strings become text nodes, so a state name is never parsed as HTML.

function getElement(id) {
  return document.getElementById(id);
}

function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

function createButton(text, onclick, properties = {}) {
  return createElement("button", { type: "button", onclick, ...properties }, text);
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

function getIndices(count) {
  return Array.from({ length: count }, (_, index) => index);
}
