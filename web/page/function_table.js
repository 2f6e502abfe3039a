// The sortable table of functions. Only the rows in sight are in the document.

const TABLE_ROW_HEIGHT = 22;
/** On the generous side, for the swatch and for capitals. */
const CHARACTER_WIDTH = 7.6;

class FunctionTable {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.scroller = byId("table");
    /** @type {Cost[]} */
    this.costs = [];
    this.inputs = new Inputs();
    this.orderInputs = new Inputs();
    this.selectionInputs = new Inputs();
    this.scroller.addEventListener("scroll", () => this.showRows());
    new ResizeObserver(() => this.showRows()).observe(this.scroller);
  }

  columns() {
    return COLUMNS.filter(({ isShown }) => isShown?.(this.app.analysis) ?? true);
  }

  list() {
    const { state, sums, matches } = this.app.analysis;
    const columns = this.columns();
    const sign = state.sort.startsWith("-") ? -1 : 1;
    const order = columns.find(({ key }) => key === state.sort.replace(/^-/, "")) ?? columns[0];
    const all = state.view === "own" ? ownCosts(sums) : functionCosts(sums);
    this.costs = all.filter(({ func }) => !matches || matches.functions.has(func));
    this.costs.sort((a, b) => sign * order.compare(a, b));
    refill(
      byId("table-head"),
      columns.map((column) => this.heading(column)),
    );
    const mostCalls = all.reduce((most, { calls }) => Math.max(most, calls), 0);
    this.scroller.style.setProperty("--calls-width", `${formatCount(mostCalls).length}ch`);
    byId("table-rows").style.height = `${this.costs.length * TABLE_ROW_HEIGHT}px`;
    this.scroller.setAttribute("aria-rowcount", String(this.costs.length + 1));
  }

  render() {
    const { state, sums, matches } = this.app.analysis;
    if (this.inputs.changed(sums, matches, state.sort, state.view)) this.list();
    // A filter leaves the table where it is, so that rows can be hidden one after another.
    if (this.orderInputs.changed(state.sort, state.search, state.view, state.event))
      this.scroller.scrollTop = 0;
    if (this.selectionInputs.changed(state.selected, state.search)) this.scrollToCurrent();
    this.showRows();
    byId("status").textContent = formatCountOf(this.costs.length, "function");
  }

  /** @param {Column} column */
  heading({ key, title, hint = "Sort by it, or reverse" }) {
    const { sort } = this.app.state;
    const sortBy = () => this.app.change({ sort: sort === key ? `-${key}` : key });
    const made = element(`span.${key}`, button("plain", hint, sortBy, title));
    const isText = key === "name" || key === "origin";
    made.role = "columnheader";
    if (sort.replace(/^-/, "") === key)
      made.ariaSort = (sort === key) === isText ? "ascending" : "descending";
    return made;
  }

  showRows() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.floor(scrollTop / TABLE_ROW_HEIGHT);
    const inSight = this.costs.slice(first, first + Math.ceil(clientHeight / TABLE_ROW_HEIGHT));
    const current = this.currentFunction();
    const room = (byId("table-head").querySelector(".name")?.clientWidth ?? 0) / CHARACTER_WIDTH;
    const rows = inSight.map((cost, i) => {
      const cells = this.columns().map(({ key, cell }) => {
        const made = Object.assign(cell(cost, this.app.analysis, room), { role: "gridcell" });
        made.classList.add(key);
        return made;
      });
      const row = Object.assign(element("div.row", ...cells), { role: "row" });
      row.ariaSelected = String(cost.func === current);
      row.ariaRowIndex = String(first + i + 2);
      row.style.top = `${(first + i) * TABLE_ROW_HEIGHT}px`;
      row.addEventListener("click", () => this.app.change({ selected: cost.func.key }));
      return row;
    });
    byId("table-rows").replaceChildren(...rows);
  }

  /** That of the selected function if it is listed, or else the first. */
  currentPosition() {
    const { selected } = this.app.state;
    return Math.max(selected ? this.costs.findIndex(({ func }) => func.key === selected) : 0, 0);
  }

  /** @returns {Func | null} */
  currentFunction() {
    return this.costs[this.currentPosition()]?.func ?? null;
  }

  /** The function to select when the current one is hidden. */
  successorOf() {
    const position = this.currentPosition();
    return (this.costs[position + 1] ?? this.costs[position - 1])?.func;
  }

  /**
   * Lets go of the search, or of the view, that would keep the function out of the table.
   * @param {Func} func
   */
  reveal(func) {
    const { state, matches } = this.app.analysis;
    this.app.change({
      selected: func.key,
      search: matches?.functions.has(func) ? state.search : "",
      view: func.isOwn ? state.view : "functions",
    });
  }

  scrollToCurrent() {
    const { scroller } = this;
    const top = this.currentPosition() * TABLE_ROW_HEIGHT;
    const room = scroller.clientHeight - byId("table-head").offsetHeight - TABLE_ROW_HEIGHT;
    scroller.scrollTop = clamp(scroller.scrollTop, top - room, top);
  }

  /** @param {number} step In rows. */
  move(step) {
    const cost = this.costs[clamp(this.currentPosition() + step, 0, this.costs.length - 1)];
    if (cost) this.app.change({ selected: cost.func.key }, this);
  }

  /** @param {number} step */
  nextMatch(step) {
    const isTyping = document.activeElement === byId("search");
    this.scroller.focus();
    const position = this.currentPosition();
    this.move(stepAround(isTyping ? -1 : position, step, this.costs.length) - position);
  }

  matchPosition() {
    const { length } = this.costs;
    if (!this.app.analysis.matches || !length) return "";
    return `${formatCount(this.currentPosition() + 1)} of ${formatCount(length)}`;
  }

  matchedInZoom() {
    return "";
  }

  /** @returns {Actions} */
  actions() {
    const page = Math.floor(this.scroller.clientHeight / TABLE_ROW_HEIGHT) - 2;
    return {
      ArrowUp: () => this.move(-1),
      ArrowDown: () => this.move(1),
      PageUp: () => this.move(-page),
      PageDown: () => this.move(page),
      Home: () => this.move(-Infinity),
      End: () => this.move(Infinity),
    };
  }
}
