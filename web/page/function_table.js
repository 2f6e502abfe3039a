// The sortable table of functions. Only the rows in sight are in the document.

const TABLE_ROW_HEIGHT = 22;
/** On the generous side, for the swatch and for capitals. */
const CHARACTER_WIDTH = 7.6;

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {boolean} [needsCalls]
 * @property {(a: Cost, b: Cost) => number} compare In the order that a first click gives.
 * @property {(cost: Cost, analysis: Analysis, room: number) => HTMLElement} cell `room` is the
 *   number of characters that fit in the column of names.
 */

/**
 * @param {number} weight
 * @param {Analysis} analysis
 */
function weightCell(weight, analysis) {
  const parts = weight ? [analysis.share(weight), analysis.amount(weight)] : [];
  const cell = element("span.weight", ...parts.map((text) => element("span", text)));
  return withBar(cell, weight, analysis.sums.whole);
}

/**
 * @param {Func} func
 * @param {Profile} profile
 * @param {number} room In characters.
 */
function nameCell(func, profile, room) {
  const cell = element("span.name", swatch(profile.layers[func.layer]), shortName(func.name, room));
  cell.title = func.name;
  return cell;
}

/**
 * The names of assemblies differ at their ends.
 * @param {Func} func
 */
function shortOrigin(func) {
  const { origin } = func;
  return origin.endsWith(".dll") ? shortName(origin.replace(/\.dll$/, ""), 18) : origin;
}

/** @param {Cost} cost */
function weightPerCall({ total, calls }) {
  return calls ? total / calls : 0;
}

/** @type {Column[]} */
const COLUMNS = [
  {
    key: "self",
    title: "Self",
    compare: (a, b) => b.self - a.self,
    cell: (cost, analysis) => weightCell(cost.self, analysis),
  },
  {
    key: "total",
    title: "Total",
    compare: (a, b) => b.total - a.total,
    cell: (cost, analysis) => weightCell(cost.total, analysis),
  },
  {
    key: "calls",
    title: "Calls",
    needsCalls: true,
    compare: (a, b) => b.calls - a.calls,
    cell: ({ calls }) => element("span", calls ? formatCount(calls) : ""),
  },
  {
    key: "per-call",
    title: "Total/call",
    needsCalls: true,
    compare: (a, b) => weightPerCall(b) - weightPerCall(a),
    cell: (cost, analysis) =>
      element("span", cost.calls ? analysis.amount(weightPerCall(cost)) : ""),
  },
  {
    key: "name",
    title: "Function",
    compare: (a, b) => compareText(a.func.name, b.func.name),
    cell: ({ func }, { profile }, room) => nameCell(func, profile, room),
  },
  {
    key: "origin",
    title: "Module or file",
    compare: (a, b) => compareText(a.func.origin, b.func.origin),
    cell: ({ func }) =>
      Object.assign(element("span.faint", shortOrigin(func)), { title: func.module || func.file }),
  },
];

class FunctionTable {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.scroller = byId("table");
    /** @type {Cost[]} */
    this.costs = [];
    this.inputs = new Inputs();
    this.selectionInputs = new Inputs();
    this.scroller.addEventListener("scroll", () => this.showRows());
    new ResizeObserver(() => this.showRows()).observe(this.scroller);
  }

  columns() {
    return COLUMNS.filter((column) => !column.needsCalls || this.app.analysis.event.hasCalls);
  }

  render() {
    const { state, sums, matches } = this.app.analysis;
    if (this.inputs.changed(sums, matches, state.sort)) {
      const sign = state.sort.startsWith("-") ? -1 : 1;
      const order = COLUMNS.find(({ key }) => key === state.sort.replace(/^-/, "")) ?? COLUMNS[0];
      this.costs = functionCosts(sums).filter(
        ({ func }) => !matches || matches.functions.has(func),
      );
      this.costs.sort((a, b) => sign * order.compare(a, b));
      refill(
        byId("table-head"),
        this.columns().map((column) => this.heading(column)),
      );
      byId("table-rows").style.height = `${this.costs.length * TABLE_ROW_HEIGHT}px`;
      this.scroller.setAttribute("aria-rowcount", String(this.costs.length + 1));
      this.scroller.scrollTop = 0;
    }
    if (this.selectionInputs.changed(state.selected)) this.scrollToCurrent();
    this.showRows();
    byId("status").textContent = formatCountOf(this.costs.length, "function");
  }

  /** @param {Column} column */
  heading({ key, title }) {
    const { sort } = this.app.state;
    const sortBy = () => this.app.change({ sort: sort === key ? `-${key}` : key });
    const made = element(`span.${key}`, button("plain", "Sort by it, or reverse", sortBy, title));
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

  /** The selected function, or else the first. */
  currentFunction() {
    return (
      this.app.profile.functionsByKey.get(this.app.state.selected) ?? this.costs[0]?.func ?? null
    );
  }

  /** -1 if the function is not listed. */
  currentPosition() {
    const current = this.currentFunction();
    return this.costs.findIndex(({ func }) => func === current);
  }

  scrollToCurrent() {
    const { scroller } = this;
    const top = this.currentPosition() * TABLE_ROW_HEIGHT;
    const room = scroller.clientHeight - byId("table-head").offsetHeight - TABLE_ROW_HEIGHT;
    if (top >= 0) scroller.scrollTop = clamp(scroller.scrollTop, top - room, top);
  }

  /** @param {number} step In rows. */
  move(step) {
    const cost = this.costs[clamp(this.currentPosition() + step, 0, this.costs.length - 1)];
    if (cost) this.app.change({ selected: cost.func.key }, "replace");
  }

  /** @param {number} step */
  nextMatch(step) {
    const isTyping = document.activeElement === byId("search");
    this.scroller.focus();
    this.move(isTyping ? -Infinity : step);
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
