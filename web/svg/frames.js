// The frames of the image that src/formats/flame/image.c writes, which is whole without any script.

/**
 * @typedef {object} SvgFrame
 * @property {SVGGElement} group
 * @property {SvgFrame | null} parent
 * @property {string} key Stands for the names on the way to it, and is the same in another run.
 * @property {Subject} subject
 * @property {string} figures The first line of its tooltip.
 * @property {number} start
 * @property {number} total
 * @property {number} depth
 * @property {number[]} amounts Its total or, in a comparison, that before and that after.
 * @property {string[]} [forms] Its text, ever shorter.
 */

/**
 * FNV-1a, in base 36.
 * @param {string} text
 */
function hashOfText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

/**
 * Gives an element the variable --dark: the same hue as a fill, the darker the paler that is.
 * @param {ElementCSSInlineStyle} target
 * @param {string} fill "#rrggbb"
 */
function setDarkFill(target, fill) {
  const channels = [1, 3, 5].map((at) => parseInt(fill.slice(at, at + 2), 16));
  const shift = 255 - Math.max(...channels) - Math.min(...channels);
  const dark = channels.map((channel) => Math.round(0.75 * (channel + shift)) + 24);
  target.style.setProperty("--dark", `rgb(${dark.join(" ")})`);
}

class SvgFrames {
  /** @param {SVGSVGElement} image */
  constructor(image) {
    this.image = image;
    this.margin = Number(image.dataset.margin);
    this.characterWidth = Number(image.dataset.characterWidth);
    this.scale = 0;
    /** @type {SvgFrame[]} In preorder. */
    this.all = [];
    /** @type {Map<string, SvgFrame>} */
    this.byKey = new Map();
    /** @type {Map<Element | null, SvgFrame>} */
    this.byGroup = new Map();
    this.read();
    this.root = this.all[0];
    this.zoomed = this.root;
  }

  read() {
    const groups = /** @type {NodeListOf<SVGGElement>} */ (
      document.querySelectorAll("#frames > g")
    );
    const places = [...document.querySelectorAll("#places > *")].map((at) => at.textContent ?? "");
    /** @type {SvgFrame[]} */
    const path = [];
    for (const group of groups) {
      const [start, total, depth, ...sides] = (group.dataset.place ?? "").split(" ").map(Number);
      const [caption, figures] = (group.firstChild?.textContent ?? "").split("\n");
      const own = group.dataset.in?.split(" ").map((id) => places[Number(id)]) ?? null;
      const parent = path[depth - 1] ?? null;
      let key = parent ? hashOfText(`${parent.key} ${caption}`) : "";
      while (this.byKey.has(key)) key += "-";
      const subject = new Subject(caption, own);
      const amounts = sides.length ? sides : [total];
      path[depth] = { group, parent, key, subject, figures, start, total, depth, amounts };
      setDarkFill(group, group.children[1].getAttribute("fill") ?? "");
      this.all.push(path[depth]);
      this.byKey.set(key, path[depth]);
      this.byGroup.set(group, path[depth]);
    }
  }

  /** @param {SvgFrame} frame */
  spanOf({ start, total }) {
    const { zoomed, scale } = this;
    const left = Math.max(start - zoomed.start, 0);
    return [left * scale, (Math.min(start + total - zoomed.start, zoomed.total) - left) * scale];
  }

  /** @param {SvgFrame} frame */
  isInSight(frame) {
    return this.spanOf(frame)[1] >= 1;
  }

  /** @param {SvgFrame} zoomed */
  zoomTo(zoomed) {
    const scale = (this.image.getBoundingClientRect().width - 2 * this.margin) / zoomed.total;
    if (zoomed === this.zoomed && scale === this.scale) return;
    this.zoomed = zoomed;
    this.scale = scale;
    for (const frame of this.all) {
      const [left, width] = this.spanOf(frame);
      frame.group.classList.toggle("outside", !(width > 0));
      frame.group.classList.toggle("caller", frame.depth < zoomed.depth);
      if (width > 0) this.place(frame, this.margin + left, width);
    }
  }

  /**
   * @param {SvgFrame} frame
   * @param {number} x
   * @param {number} width
   */
  place(frame, x, width) {
    const [, box, text] = frame.group.children;
    box.setAttribute("x", String(x));
    box.setAttribute("width", String(width > 2 ? width - 0.5 : Math.max(width, 0.1)));
    const room = Math.floor(width / this.characterWidth) - 1;
    text.textContent = room < 3 ? "" : this.textOf(frame, room);
    if (room >= 3) text.setAttribute("x", String(x + this.characterWidth / 2));
  }

  /**
   * @param {SvgFrame} frame
   * @param {number} room In characters.
   */
  textOf(frame, room) {
    const { caption, name } = frame.subject;
    const forms = (frame.forms ??= [caption, ...shorterNames(name || caption)]);
    const start = [...forms[forms.length - 1]].slice(0, room - 1).join("");
    return forms.find((form) => form.length <= room) ?? `${start}…`;
  }

  /**
   * Marks the matches. A sample counts once in `amounts`, however many its stack holds.
   * @param {string} query
   */
  highlight(query) {
    const frames = this.all.slice(1);
    const findings = search(
      query,
      frames.map(({ subject }) => subject),
    );
    frames.forEach(({ group }, i) => group.classList.toggle("match", findings.found[i]));
    const matched = frames.filter((_, i) => findings.found[i]);
    const amounts = this.root.amounts.map(() => 0);
    let countedUpTo = 0;
    for (const frame of matched) {
      if (frame.start < countedUpTo) continue;
      frame.amounts.forEach((amount, side) => (amounts[side] += amount));
      countedUpTo = frame.start + frame.total;
    }
    return { ...findings, amounts, largest: matched.sort((a, b) => b.total - a.total) };
  }

  /** @param {SvgFrame} frame */
  largestChildOf(frame) {
    const children = this.all.filter((child) => child.parent === frame && this.isInSight(child));
    return children.sort((a, b) => b.total - a.total)[0] ?? frame;
  }

  /**
   * @param {SvgFrame} frame
   * @param {number} step
   */
  neighbourOf(frame, step) {
    const row = this.all.filter((other) => other.depth === frame.depth && this.isInSight(other));
    return row[row.indexOf(frame) + step] ?? frame;
  }
}
