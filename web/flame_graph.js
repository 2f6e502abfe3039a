// Lays a call tree out and paints it. The canvas is only as large as the window: the element
// around it has the graph's full height, and scrolling repaints the rows that come into sight.

const ROW_HEIGHT = 19;
const TEXT_MARGIN = 3;
const NARROWEST_TEXT = 26;

/**
 * The colour of a layer. `name` varies it a little, so that neighbours stand apart.
 * @param {Layer} layer
 * @param {boolean} dark
 */
function colourOf(layer, dark, name = "") {
  let hash = 4;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  const lightness = (dark ? 28 : 68) + (hash % 9);
  return `hsl(${layer.hue} ${layer.saturation * (dark ? 0.8 : 1)}% ${lightness}%)`;
}

class FlameGraph {
  /**
   * @param {CallTree} tree
   * @param {HTMLElement} scroller
   * @param {HTMLElement} extent
   * @param {HTMLCanvasElement} canvas
   */
  constructor(tree, scroller, extent, canvas) {
    this.tree = tree;
    this.scroller = scroller;
    this.extent = extent;
    this.canvas = canvas;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.zoomed = 0;
    /** The node under the pointer or the keyboard's cursor, or -1. */
    this.current = -1;
    this.rootAtBottom = false;
    this.dark = false;
    /** @type {boolean[] | null} By label, while there is a search. */
    this.matches = null;
    /** @type {number[][]} The nodes that are drawn, by depth. */
    this.rows = [];
    this.width = 0;
    this.height = 0;
  }

  /**
   * The pixels that a node covers. Both ends are rounded, so of many narrow nodes a fair share
   * gets one pixel each, and the others none.
   * @param {number} node
   */
  spanOf(node) {
    const { start, total } = this.tree;
    if (node <= this.zoomed) return [0, this.width];
    const scale = this.width / total[this.zoomed];
    const offset = start[node] - start[this.zoomed];
    return [Math.round(offset * scale), Math.round((offset + total[node]) * scale)];
  }

  /** @param {number} depth */
  topOf(depth) {
    const top = this.rootAtBottom
      ? this.fullHeight() - (depth + 1) * ROW_HEIGHT
      : depth * ROW_HEIGHT;
    return top - this.scroller.scrollTop;
  }

  fullHeight() {
    return Math.max(this.rows.length * ROW_HEIGHT, this.height);
  }

  findRows() {
    const { tree, zoomed } = this;
    this.rows = [];
    for (let node = zoomed; node > 0; node = tree.parent[node]) {
      this.rows[tree.depth[node] - 1] = [tree.parent[node]];
    }
    for (let node = zoomed; node < tree.end[zoomed]; ) {
      const [left, right] = this.spanOf(node);
      if (right > left) (this.rows[tree.depth[node]] ??= []).push(node++);
      else node = tree.end[node];
    }
  }

  /** Call it after a change of zoom or size. Rows stay where they are on the screen. */
  layOut() {
    const rootTop = this.topOf(0);
    this.width = this.extent.clientWidth;
    this.height = this.scroller.clientHeight;
    this.findRows();
    this.extent.style.height = `${this.fullHeight()}px`;
    this.canvas.style.width = `${this.width}px`;
    this.canvas.style.height = `${this.height}px`;
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.scroller.scrollTop += this.topOf(0) - rootTop;
    this.paint();
  }

  /** @param {number} node */
  scrollTo(node) {
    const top = this.topOf(this.tree.depth[node]);
    const margin = 2 * ROW_HEIGHT;
    if (top < 0) this.scroller.scrollTop += top - margin;
    else if (top + ROW_HEIGHT > this.height) this.scroller.scrollTop += top + margin - this.height;
  }

  /** Brings the row where the graph first branches to the middle. */
  scrollPastTrunk() {
    const { total } = this.tree;
    const fork = this.rows.findIndex((row) => row.every((node) => total[node] < 0.8 * total[0]));
    this.scroller.scrollTop = (fork < 0 ? this.rows.length : fork) * ROW_HEIGHT - this.height / 2;
  }

  /**
   * The node at a point of the canvas, or -1.
   * @param {number} x
   * @param {number} y
   */
  nodeAt(x, y) {
    const rowsFromRoot = Math.floor((y - this.topOf(0)) / ROW_HEIGHT);
    const row = this.rows[this.rootAtBottom ? -rowsFromRoot : rowsFromRoot] ?? [];
    const found = row.find((node) => {
      const [left, right] = this.spanOf(node);
      return left <= x && x < right;
    });
    return found ?? -1;
  }

  /**
   * @param {Label} label
   * @param {number} room
   */
  fitText(label, room) {
    /** @type {(text: string) => boolean} */
    const fits = (text) => text.length < room && this.context.measureText(text).width <= room;
    if (fits(label.text)) return label.text;
    if (fits(label.name)) return label.name;
    let [short, long] = [0, Math.min(label.name.length, room)];
    while (long - short > 1) {
      const middle = (short + long) >> 1;
      if (fits(`${label.name.slice(0, middle)}…`)) short = middle;
      else long = middle;
    }
    return short > 0 ? `${label.name.slice(0, short)}…` : "";
  }

  /**
   * @param {number} node
   * @param {number} top
   * @param {{ink: string, match: string}} colours
   */
  paintNode(node, top, colours) {
    const { context, tree } = this;
    const label = tree.labelOf(node);
    const [left, right] = this.spanOf(node);
    const width = right - left - Number(right - left > 2);
    const matched = this.matches?.[tree.profile.label[node]];
    const faded = node < this.zoomed || (this.matches && !matched);
    context.globalAlpha = faded ? 0.45 : 1;
    context.fillStyle = matched
      ? colours.match
      : colourOf(tree.profile.layers[label.layer], this.dark, label.name);
    context.fillRect(left, top, width, ROW_HEIGHT - 1);
    context.globalAlpha = faded ? 0.75 : 1;
    if (width >= NARROWEST_TEXT) {
      context.fillStyle = colours.ink;
      const text = this.fitText(label, width - 2 * TEXT_MARGIN);
      context.fillText(text, left + TEXT_MARGIN, top + ROW_HEIGHT - 6);
    }
    if (node === this.current) {
      context.strokeStyle = colours.ink;
      context.strokeRect(left + 0.5, top + 0.5, Math.max(width - 1, 1), ROW_HEIGHT - 2);
    }
  }

  paint() {
    const { context } = this;
    const style = getComputedStyle(this.canvas);
    const colours = { ink: style.color, match: style.getPropertyValue("--match") };
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    context.font = `12px ${style.fontFamily}`;
    const rootTop = this.topOf(0);
    this.rows.forEach((row, depth) => {
      const top = rootTop + depth * (this.rootAtBottom ? -ROW_HEIGHT : ROW_HEIGHT);
      if (top <= -ROW_HEIGHT || top >= this.height) return;
      for (const node of row) this.paintNode(node, top, colours);
    });
  }
}
