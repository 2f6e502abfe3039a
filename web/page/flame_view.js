// What the pointer and the keys do in a flame graph, and what it says of a frame.

class FlameView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.graph = new FlameGraph(new FlameTree(app.analysis.sums, false, false));
    /** @type {Frame | null} Under the pointer or the keyboard's cursor. */
    this.current = null;
    this.treeInputs = new Inputs();
    this.layoutInputs = new Inputs();
    this.scrollInputs = new Inputs();
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this.graph;
    /** @type {(event: MouseEvent) => Frame | null} */
    const frameUnder = (event) => this.graph.frameAt(event.offsetX, event.offsetY);
    canvas.addEventListener("mousemove", (event) => {
      this.point(frameUnder(event));
      canvas.style.cursor = this.current ? "pointer" : "";
      if (this.current) showTooltip(event, this.describe(this.current));
    });
    canvas.addEventListener("mouseleave", () => this.point(null));
    canvas.addEventListener("click", (event) => {
      const frame = frameUnder(event);
      if (frame) this.zoomTo(frame);
    });
    canvas.addEventListener("dblclick", () => this.app.change({ details: true }));
    scroller.addEventListener("scroll", () => {
      hideTooltip();
      this.paint();
    });
    new ResizeObserver(() => this.render()).observe(scroller);
  }

  render() {
    const { graph } = this;
    const { state, sums, matches } = this.app.analysis;
    const { clientWidth, clientHeight } = graph.scroller;
    if (!clientHeight) return;
    if (this.treeInputs.changed(sums, state.view, state.bySize)) {
      graph.tree = new FlameTree(sums, state.view === "inverted", state.bySize);
      this.current = null;
    }
    const before = graph.zoomed;
    graph.matches = matches;
    graph.rootAtBottom = state.flipped;
    const { view, zoom, flipped, thread, process } = state;
    if (this.layoutInputs.changed(graph.tree, zoom, flipped, clientWidth, clientHeight)) {
      graph.zoomed = graph.tree.find(zoom.split("."));
      graph.layOut();
    }
    if (this.scrollInputs.changed(sums.tree, view, flipped, thread.join(), process)) {
      graph.scrollPastTrunk();
    } else if (graph.zoomed.depth !== before.depth) {
      if (graph.zoomed.parent) graph.scrollTo(graph.zoomed);
      else graph.scrollPastTrunk();
    }
    this.paint();
    this.point(this.current && graph.isDrawn(this.current) ? this.current : null);
  }

  paint() {
    const { details, selected } = this.app.state;
    this.graph.paint(this.app.profile.layers, details ? selected : "");
  }

  /** The share of the zoomed frame that the search matches, if there is a zoom. */
  matchedInZoom() {
    const { tree, zoomed, matches } = this.graph;
    if (!matches || !zoomed.parent) return "";
    return formatShare(tree.direction.matchedWeight(zoomed, matches), zoomed.total);
  }

  /** The function that a key acts on. */
  currentFunction() {
    return (this.current ?? this.graph.zoomed).label.func;
  }

  /** @param {Frame} frame */
  zoomTo(frame) {
    const keys = framesTo(frame).map(({ label }) => label.key);
    const selected = frame.label.func?.key ?? this.app.state.selected;
    this.current = frame;
    this.app.change({ zoom: keys.slice(1).join("."), selected });
  }

  /** @param {Frame | null} frame */
  point(frame) {
    const { graph } = this;
    const { analysis } = this.app;
    const shown = frame ?? graph.zoomed;
    const self = graph.tree.direction.selfOf(shown);
    const own = self === null ? "" : `, self ${analysis.describe(self)}`;
    const name = shortName(shown.label.name, 100) + shown.label.suffix;
    this.current = frame;
    graph.outline(frame);
    hideTooltip();
    byId("status").textContent = shown.total
      ? `${name}: total ${analysis.describe(shown.total)}${own}`
      : "";
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { analysis, profile } = this.app;
    const { label, total } = frame;
    const { zoomed, tree } = this.graph;
    const self = tree.direction.selfOf(frame);
    const { samples, calls } = tree.direction.countsOf(frame);
    const isInZoom = zoomed.parent && frame.depth > zoomed.depth;
    const facts = definitionList([
      ["Total", analysis.describe(total)],
      ["Self", self === null ? "" : analysis.describe(self)],
      ["Of the zoom", isInZoom ? formatShare(total, zoomed.total) : ""],
      ["Samples", samples && samples !== total ? formatCount(samples) : ""],
      ["Calls", calls ? formatCount(calls) : ""],
      ["Layer", frame.parent ? profile.layers[label.layer].name : ""],
      ["Module", label.func?.module ?? ""],
      ["File", label.source],
    ]);
    const hint = label.func?.advice || (label.func ? "Double-click for callers and source" : "");
    return [element("b", shortName(label.name, 400)), facts, element("p.faint", hint)];
  }

  /** @param {Frame} frame */
  moveTo(frame) {
    const { graph } = this;
    if (!graph.isDrawn(frame)) this.app.change({ zoom: "" }, "replace");
    if (!graph.isDrawn(frame)) this.zoomTo(frame);
    graph.scrollTo(frame);
    this.point(frame);
  }

  /** @param {boolean} awayFromRoot */
  moveInDepth(awayFromRoot) {
    const { current, graph } = this;
    if (!current) return this.moveTo(graph.zoomed);
    if (!awayFromRoot) return this.moveTo(current.parent ?? current);
    const children = (graph.rows[current.depth + 1] ?? []).filter(
      ({ parent }) => parent === current,
    );
    return this.moveTo(children.sort((a, b) => b.total - a.total)[0] ?? current);
  }

  /** @param {number} step */
  moveInRow(step) {
    const frame = this.current ?? this.graph.zoomed;
    const row = this.graph.rows[frame.depth] ?? [];
    this.moveTo(row[row.indexOf(frame) + step] ?? frame);
  }

  /**
   * Goes through the matches from the largest to the smallest.
   * @param {number} step
   */
  nextMatch(step) {
    const { tree, matches, scroller } = this.graph;
    const found = matches ? tree.largestMatches(matches) : [];
    if (!found.length) return;
    const position = this.current ? found.indexOf(this.current) : -1;
    scroller.focus();
    this.moveTo(found[position < 0 ? 0 : (position + step + found.length) % found.length]);
  }

  /** @returns {Actions} */
  actions() {
    const { graph } = this;
    return {
      Enter: () => this.zoomTo(this.current ?? graph.zoomed),
      Backspace: () => this.zoomTo(graph.zoomed.parent ?? graph.zoomed),
      ArrowUp: () => this.moveInDepth(graph.rootAtBottom),
      ArrowDown: () => this.moveInDepth(!graph.rootAtBottom),
      ArrowLeft: () => this.moveInRow(-1),
      ArrowRight: () => this.moveInRow(1),
    };
  }
}
