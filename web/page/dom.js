// Small helpers over the document. Text only ever enters it as text.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function menu(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

/** @param {string} id */
function inputBox(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} kind A tag and its classes, as in "span.faint".
 * @param {...(string | Node)} children Strings become text, never markup.
 */
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.classList.add(...classes);
  made.append(...children);
  return made;
}

/**
 * @param {string} kind
 * @param {string} hint
 * @param {() => void} action
 * @param {...(string | Node)} children
 */
function button(kind, hint, action, ...children) {
  const made = element(`button.${kind}`, ...children);
  made.title = hint;
  made.addEventListener("click", action);
  return made;
}

/**
 * Terms and their values, without those that have none.
 * @param {string[][]} rows
 */
function definitionList(rows) {
  const filled = rows.filter(([, value]) => value);
  return element(
    "dl",
    ...filled.flatMap(([term, value]) => [element("dt", term), element("dd", value)]),
  );
}

/**
 * Shades an element from the left, as a bar.
 * @param {HTMLElement} target
 * @param {number} part
 * @param {number} whole
 */
function withBar(target, part, whole) {
  target.classList.add("bar");
  target.style.setProperty("--share", `${whole ? (100 * part) / whole : 0}%`);
  return target;
}

/**
 * Replaces the children, and leaves the keyboard's focus on the button at the same position.
 * @param {HTMLElement} parent
 * @param {(string | Node)[]} children
 */
function refill(parent, children) {
  const buttons = () => [...parent.querySelectorAll("button")];
  const position = buttons().findIndex((known) => known === document.activeElement);
  parent.replaceChildren(...children);
  if (position >= 0) (buttons()[position] ?? buttons()[0])?.focus({ preventScroll: true });
}

/** False if what had the keyboard's focus has been removed, hidden or disabled. */
function hasUsableFocus() {
  const focused = document.activeElement ?? document.body;
  return !focused.matches("body, :disabled") && focused.getClientRects().length > 0;
}

/** Reading devicePixelRatio is too slow to be done for each rectangle. */
let pixelRatio = 1;

/**
 * Sizes and clears a canvas, with one pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function prepareCanvas(canvas, width, height) {
  pixelRatio = devicePixelRatio;
  canvas.width = Math.round(width * pixelRatio);
  canvas.height = Math.round(height * pixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(pixelRatio, pixelRatio);
  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

/** @param {number} position */
function snap(position) {
  return Math.round(position * pixelRatio) / pixelRatio;
}

/**
 * Fills a rectangle whose edges are moved to the screen's pixels, so that they stay sharp.
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
function fillSharp(context, x, y, width, height) {
  context.fillRect(snap(x), snap(y), snap(x + width) - snap(x), snap(y + height) - snap(y));
}

/**
 * Shows the tooltip beside the pointer.
 * @param {MouseEvent} event
 * @param {Node[]} content
 */
function showTooltip(event, content) {
  const tooltip = byId("tooltip");
  const gap = 14;
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const left = Math.min(event.clientX + gap, innerWidth - tooltip.offsetWidth - gap);
  const fitsBelow = event.clientY + gap + tooltip.offsetHeight < innerHeight;
  const top = fitsBelow ? event.clientY + gap : event.clientY - gap - tooltip.offsetHeight;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${Math.max(top, 0)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

/** Remembers inputs, so that work is done again only when one of them has changed. */
class Inputs {
  /** @type {unknown[] | null} */
  known = null;

  /** @param {...unknown} inputs Compared by identity. */
  changed(...inputs) {
    const { known } = this;
    this.known = inputs;
    return !known || inputs.some((input, i) => input !== known[i]);
  }
}
