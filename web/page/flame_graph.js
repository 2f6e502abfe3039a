// Lays a flame graph out and paints it. The canvas is only as large as the window: the element
// around it has the graph's full height, and scrolling repaints the rows that come into sight.

const ROW_HEIGHT = 19;
const TEXT_MARGIN = 3;
const NARROWEST_TEXT = 26;

class FlameGraph {
  /** @param {FlameTree} tree */
  constructor(tree) {
    this.scroller = byId("graph");
    this.extent = byId("extent");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
    this.fitter = new TextFitter();
    this.tree = tree;
    this.zoomed = tree.root;
    this.rootAtBottom = false;
    /** @type {Matches | null} */
    this.matches = null;
    /** @type {Frame[][]} The frames that are drawn, by depth. */
    this.rows = [];
    this.width = 0;
    this.height = 0;
    this.fullHeight = 0;
  }

  /**
   * The pixels that a frame covers. Both ends are rounded, so of many narrow frames a fair share
   * gets one pixel each, and the others none.
   * @param {Frame} frame
   */
  spanOf(frame) {
    const { zoomed } = this;
    if (frame.depth <= zoomed.depth) return [0, this.width];
    const scale = this.width / zoomed.total;
    const offset = frame.start - zoomed.start;
    return [Math.round(offset * scale), Math.round((offset + frame.total) * scale)];
  }

  /**
   * From the top of the whole graph.
   * @param {number} depth
   */
  topOf(depth) {
    return this.rootAtBottom ? this.fullHeight - (depth + 1) * ROW_HEIGHT : depth * ROW_HEIGHT;
  }

  findRows() {
    this.rows = this.zoomed.total ? framesTo(this.zoomed).map((frame) => [frame]) : [];
    for (let row = [this.zoomed]; row.length;) {
      const next = [];
      for (const frame of row) {
        for (const child of this.tree.childrenOf(frame)) {
          const [left, right] = this.spanOf(child);
          if (right > left) next.push(child);
        }
      }
      row = next;
      if (row.length) this.rows.push(row);
    }
  }

  /** The pixels on the root's side that are scrolled out of sight. */
  scrolledOut() {
    const { scrollTop, clientHeight } = this.scroller;
    if (!this.rootAtBottom) return scrollTop;
    // In a view that has just grown, the browser has pulled the position back.
    const isAtEnd = scrollTop + clientHeight >= this.fullHeight - 1;
    return isAtEnd ? 0 : Math.max(this.fullHeight - this.height - scrollTop, 0);
  }

  /** @param {number} pixels */
  scrollOut(pixels) {
    this.scroller.scrollTop = this.rootAtBottom ? this.fullHeight - this.height - pixels : pixels;
  }

  /** Call it after a change of tree, zoom or size. Rows stay where they are on the screen. */
  layOut() {
    const scrolled = this.scrolledOut();
    this.width = this.extent.clientWidth;
    this.height = this.scroller.clientHeight;
    this.findRows();
    // A zoom that leaves fewer rows must not pull the clicked one from under the pointer.
    const heldOpen = this.height + (this.zoomed.parent ? scrolled : 0);
    this.fullHeight = Math.max(this.rows.length * ROW_HEIGHT, heldOpen);
    this.extent.style.height = `${this.fullHeight}px`;
    this.scrollOut(scrolled);
  }

  /** @param {Frame} frame */
  scrollTo(frame) {
    const top = this.topOf(frame.depth) - this.scroller.scrollTop;
    const margin = 2 * ROW_HEIGHT;
    if (top < 0) this.scroller.scrollTop += top - margin;
    else if (top + ROW_HEIGHT > this.height) this.scroller.scrollTop += top + margin - this.height;
  }

  /**
   * A long trunk, such as a notebook's or a test runner's frames, would fill the view. The system's
   * frames at its end, such as those of a wait, say less than the program's that lead to them.
   * @param {boolean} isInverted
   */
  scrollPastTrunk(isInverted) {
    const { zoomed } = this;
    const trunk = [];
    for (const row of this.rows) {
      const frame = row.find(({ total }) => total >= 0.8 * zoomed.total);
      if (!frame) break;
      trunk.push(frame.label.func?.isSystem === false);
    }
    const own = isInverted ? trunk.indexOf(true) : trunk.lastIndexOf(true);
    const forks = trunk.length < this.rows.length;
    const depth = Math.max(own < 0 && forks ? trunk.length : own + 1, zoomed.depth + 1);
    const rowsInSight = Math.floor(this.height / ROW_HEIGHT);
    const lead = Math.floor((rowsInSight * (forks && depth === trunk.length ? 1 : 2)) / 3);
    this.scrollOut(depth > 0.75 * rowsInSight ? (depth - lead) * ROW_HEIGHT : 0);
  }

  /** Scroll bars are often invisible, and a graph without its root still looks whole. */
  showRowsOutOfSight() {
    const sign = byId("to-root");
    const count = Math.round(this.scrolledOut() / ROW_HEIGHT);
    const { offsetTop, offsetLeft } = this.scroller;
    const rows = formatCountOf(count, "row");
    sign.hidden = !count;
    sign.textContent = this.rootAtBottom ? `▾ ${rows} below` : `▴ ${rows} above`;
    sign.style.left = `${offsetLeft + this.width}px`;
    sign.style.top = `${offsetTop + (this.rootAtBottom ? this.height - ROW_HEIGHT : 0)}px`;
  }

  /**
   * The frame at a point of the canvas.
   * @param {number} x
   * @param {number} y
   */
  frameAt(x, y) {
    const rowsFromRoot = Math.floor((y + this.scroller.scrollTop - this.topOf(0)) / ROW_HEIGHT);
    const row = this.rows[this.rootAtBottom ? -rowsFromRoot : rowsFromRoot];
    return row?.find((frame) => x < this.spanOf(frame)[1] && x >= this.spanOf(frame)[0]) ?? null;
  }

  /** The largest frame of the row in sight that is nearest to the root. */
  firstInSight() {
    const row = this.rows[Math.ceil(this.scrolledOut() / ROW_HEIGHT)] ?? [this.zoomed];
    return row.reduce((a, b) => (b.total > a.total ? b : a));
  }

  /** @param {Frame} frame */
  isDrawn(frame) {
    return this.rows[frame.depth]?.includes(frame) ?? false;
  }

  /**
   * @param {Label} label
   * @param {CanvasRenderingContext2D} context
   * @param {number} room
   */
  textOf(label, context, room) {
    label.forms ??= [label.name + label.suffix, ...shorterNames(label.name)];
    return this.fitter.fit(context, label.forms, room);
  }

  /**
   * @param {Layer[]} layers
   * @param {string} selected The key of a function whose frames are underlined, or "".
   */
  paint(layers, selected) {
    const context = prepareCanvas(this.canvas, this.width, this.height);
    const [ink, matchColour] = [themeColour("ink"), themeColour("match")];
    const colours = layers.map(frameColours);
    const { scrollTop } = this.scroller;
    this.rows.forEach((row, depth) => {
      const top = this.topOf(depth) - scrollTop;
      if (top <= -ROW_HEIGHT || top >= this.height) return;
      for (const frame of row) {
        const { label } = frame;
        const [left, right] = this.spanOf(frame);
        const width = right - left - Number(right - left > 2);
        const matched = this.matches?.byLabel[label.id];
        const faded = depth < this.zoomed.depth || (this.matches?.any && !matched);
        context.globalAlpha = faded ? 0.45 : 1;
        context.fillStyle = matched ? matchColour : colours[label.layer][label.shade];
        fillSharp(context, left, top, width, ROW_HEIGHT - 1);
        const isSelected = label.func?.key === selected;
        if (width < NARROWEST_TEXT && !isSelected) continue;
        context.globalAlpha = faded ? 0.75 : 1;
        context.fillStyle = ink;
        if (isSelected) fillSharp(context, left, top + ROW_HEIGHT - 3, width, 2);
        if (width < NARROWEST_TEXT) continue;
        const text = this.textOf(label, context, width - 2 * TEXT_MARGIN);
        context.fillText(text, left + TEXT_MARGIN, top + ROW_HEIGHT / 2);
      }
    });
  }

  /**
   * Outlines a frame without a repaint.
   * @param {Frame | null} frame
   */
  outline(frame) {
    const { style } = byId("outline");
    style.display = frame ? "" : "none";
    if (!frame) return;
    const [left, right] = this.spanOf(frame);
    style.left = `${left}px`;
    style.top = `${this.topOf(frame.depth)}px`;
    style.width = `${Math.max(right - left - 1, 2)}px`;
    style.height = `${ROW_HEIGHT - 1}px`;
  }
}
