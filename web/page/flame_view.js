// What the pointer and the keys do in a flame graph, and what it says of a frame.

/** In pixels: how far a pointer may drift and still count as resting. */
const DRIFT = 4;

class FlameView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.graph = new FlameGraph(new FlameTree(app.analysis.sums, false, false));
    /** @type {Frame | null} Under the pointer, until a key is used. */
    this.hovered = null;
    /** @type {Frame | null} The keyboard's. */
    this.cursor = null;
    /** @type {{list: MatchList, position: number} | null} Of the steps through the matches. */
    this.visit = null;
    this.treeInputs = new Inputs();
    this.layoutInputs = new Inputs();
    this.scrollInputs = new Inputs();
    this.viewInputs = new Inputs();
    this.matchInputs = new Inputs();
    this.listenToPointer();
    const { scroller } = this.graph;
    scroller.addEventListener("scroll", () => {
      this.hovered = null;
      this.paint();
      this.showCurrent();
    });
    scroller.addEventListener("keyup", ({ key }) => {
      if (key === "Tab") this.moveTo(this.current());
    });
    byId("to-root").addEventListener("click", () => {
      this.graph.scrollOut(0);
      scroller.focus();
    });
    new ResizeObserver(() => this.render()).observe(scroller);
  }

  listenToPointer() {
    const { canvas } = this.graph;
    /** @type {(event: MouseEvent) => Frame | null} */
    const frameUnder = (event) => this.graph.frameAt(event.offsetX, event.offsetY);
    let rest = { x: 0, y: 0 };
    canvas.addEventListener("mousemove", (event) => {
      const isResting = Math.hypot(event.x - rest.x, event.y - rest.y) < DRIFT;
      if (isResting && this.cursor && !this.hovered) return;
      rest = event;
      this.hovered = frameUnder(event);
      this.showCurrent();
      canvas.style.cursor = this.hovered ? "pointer" : "";
      if (this.hovered) showTooltip(event, this.describe(this.hovered));
    });
    canvas.addEventListener("mouseleave", () => {
      this.hovered = null;
      this.showCurrent();
    });
    /** @type {Frame | null} A double click is for the frame that its first click has met. */
    let clicked = null;
    canvas.addEventListener("click", (event) => {
      if (event.detail > 1) return;
      clicked = frameUnder(event);
      if (!clicked) return;
      this.cursor = null;
      this.hovered = clicked;
      this.zoomTo(clicked, clicked);
    });
    canvas.addEventListener("dblclick", () => {
      if (clicked?.label.func) this.app.change({ details: true }, clicked);
    });
  }

  render() {
    const { graph } = this;
    const { state, sums, matches } = this.app.analysis;
    const { clientWidth, clientHeight } = graph.scroller;
    if (!clientHeight) return;
    const { view, flipped, thread, process } = state;
    const [zoom, isInverted] = [state[zoomKeyOf(state)], view === "inverted"];
    if (this.viewInputs.changed(view, state.event)) this.cursor = null;
    if (this.treeInputs.changed(sums, view, state.bySize)) {
      graph.tree = new FlameTree(sums, isInverted, state.bySize);
      this.cursor &&= graph.tree.find(keysTo(this.cursor));
    }
    if (this.matchInputs.changed(graph.tree, matches)) this.visit = null;
    const before = graph.zoomed;
    graph.matches = matches;
    graph.rootAtBottom = flipped;
    if (this.layoutInputs.changed(graph.tree, zoom, flipped, clientWidth, clientHeight)) {
      graph.zoomed = graph.tree.find(zoom.split("."));
      graph.layOut();
      if (this.hovered !== graph.zoomed) this.hovered = null;
      if (this.cursor && !graph.isDrawn(this.cursor)) this.cursor = null;
    }
    if (this.scrollInputs.changed(sums.tree, view, flipped, thread.join(), process, state.state)) {
      graph.scrollPastTrunk(isInverted);
      if (this.cursor?.parent) graph.scrollTo(this.cursor);
    } else if (graph.zoomed.depth !== before.depth && !this.hovered) {
      if (graph.zoomed.parent) graph.scrollTo(graph.zoomed);
      else graph.scrollPastTrunk(isInverted);
    }
    this.paint();
    this.showCurrent();
  }

  paint() {
    const { details, selected } = this.app.state;
    this.graph.paint(this.app.profile.layers, details ? selected : "");
    this.graph.showRowsOutOfSight();
  }

  /** The share of the zoomed frame that the search matches, if there is a zoom. */
  matchedInZoom() {
    const { tree, zoomed, matches } = this.graph;
    if (!matches || !zoomed.parent) return "";
    return formatShare(tree.direction.matchedWeight(zoomed, matches), zoomed.total);
  }

  /** The frame that keys act on. */
  current() {
    return this.hovered ?? this.cursor ?? this.graph.zoomed;
  }

  currentFunction() {
    return this.current().label.func;
  }

  /**
   * The function to select when one is hidden: the next on the way to the root.
   * @param {Func} func
   */
  successorOf(func) {
    const functions = framesTo(this.current()).map(({ label }) => label.func);
    return functions[functions.indexOf(func) - 1];
  }

  /** @param {Func} func */
  reveal(func) {
    this.app.change({ selected: func.key });
  }

  /**
   * @param {Frame} frame
   * @param {unknown} [gesture]
   */
  zoomTo(frame, gesture) {
    const { state } = this.app;
    const selected = frame.label.func?.key ?? state.selected;
    this.app.change({ [zoomKeyOf(state)]: keysTo(frame).join("."), selected }, gesture);
  }

  /** @param {Frame} frame */
  zoomByKey(frame) {
    this.hovered = null;
    this.cursor = frame;
    this.zoomTo(frame);
  }

  showCurrent() {
    const { graph } = this;
    const { analysis, state } = this.app;
    if (showsTable(state)) return;
    const shown = this.current();
    const self = graph.tree.direction.selfOf(shown);
    const own = self === null ? "" : `, self ${analysis.describe(self)}`;
    const name = shortName(shown.label.name, 100) + shown.label.suffix;
    graph.outline(this.hovered ?? this.cursor);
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

  /**
   * An open panel follows the cursor. All moves in a row are one step.
   * @param {Frame} frame
   */
  moveTo(frame) {
    const { graph, app } = this;
    this.hovered = null;
    if (!graph.isDrawn(frame)) app.change({ [zoomKeyOf(app.state)]: "" }, this);
    if (!graph.isDrawn(frame)) this.zoomTo(frame, this);
    this.cursor = frame;
    const { func } = frame.label;
    if (app.state.details && func) app.change({ selected: func.key }, this);
    graph.scrollTo(frame);
    this.showCurrent();
    app.controls.showMatchPosition();
  }

  /** @param {boolean} awayFromRoot */
  moveInDepth(awayFromRoot) {
    const { graph } = this;
    const current = this.hovered ?? this.cursor;
    if (!current) return this.moveTo(graph.zoomed.parent ? graph.zoomed : graph.firstInSight());
    if (!awayFromRoot) return this.moveTo(current.parent ?? current);
    const children = (graph.rows[current.depth + 1] ?? []).filter(
      ({ parent }) => parent === current,
    );
    return this.moveTo(children.sort((a, b) => b.total - a.total)[0] ?? current);
  }

  /** @param {number} step */
  moveInRow(step) {
    const frame = this.current();
    const row = this.graph.rows[frame.depth] ?? [];
    this.moveTo(row[row.indexOf(frame) + step] ?? frame);
  }

  /**
   * Goes through the matches from the largest to the smallest.
   * @param {number} step
   */
  nextMatch(step) {
    const { tree, matches, scroller } = this.graph;
    if (!matches) return;
    this.visit ??= { list: tree.direction.listMatches(matches, tree), position: -1 };
    const { visit } = this;
    if (!visit.list.count) return;
    visit.position = stepAround(visit.position, step, visit.list.count);
    scroller.focus();
    this.moveTo(visit.list.at(visit.position));
  }

  matchPosition() {
    if (!this.visit?.list.count) return "";
    const { position, list } = this.visit;
    return `${formatCount(position + 1)} of ${formatCount(list.count)}${list.isPartial ? "+" : ""}`;
  }

  /** @returns {Actions} */
  actions() {
    const { graph } = this;
    return {
      Enter: () => this.zoomByKey(this.current()),
      Backspace: () => this.zoomByKey(graph.zoomed.parent ?? graph.zoomed),
      ArrowUp: () => this.moveInDepth(graph.rootAtBottom),
      ArrowDown: () => this.moveInDepth(!graph.rootAtBottom),
      ArrowLeft: () => this.moveInRow(-1),
      ArrowRight: () => this.moveInRow(1),
    };
  }
}
