// The panel on one function: its cost, its callers and callees, and its source.

/** Of the lists of callers and callees: the entries shown at first, and the room for a name. */
const BESIDE_SOURCE = { entries: 6, room: 26 };
const ALONE = { entries: 10, room: 56 };
/** In characters. */
const HEADING_ROOM = 70;

class Details {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.panel = byId("details");
    this.inputs = new Inputs();
    /** @type {Func | null} */
    this.func = null;
  }

  render() {
    const { analysis, state, profile } = this.app;
    const isTable = showsTable(state);
    if (this.panel.hidden) return;
    const chosen = isTable
      ? this.app.table.currentFunction()
      : profile.functionsByKey.get(state.selected);
    if (!this.inputs.changed(analysis.sums, chosen, isTable, state.instructions)) return;
    const func = (this.func = chosen ?? (isTable ? null : this.suggestion()));
    refill(
      this.panel,
      func ? this.describe(func) : [element("p.faint", "There is no function to show.")],
    );
    const source = this.panel.querySelector(".source");
    const hottest = this.panel.querySelector(".hottest");
    if (source && hottest) {
      source.scrollTop =
        hottest.getBoundingClientRect().top -
        source.getBoundingClientRect().top -
        source.clientHeight / 2;
    }
  }

  /** Until one is chosen: the function with the most own time, among those with source if any. */
  suggestion() {
    const { sums, profile } = this.app.analysis;
    const costs = functionCosts(sums).sort((a, b) => b.self - a.self);
    const withSource = costs.find(({ func }) => profile.sources.get(func.file)?.excerpts.length);
    return (withSource ?? costs[0])?.func ?? null;
  }

  /** @param {Func} func */
  describe(func) {
    const { analysis } = this.app;
    const { own, callers, callees } = costsAround(analysis.sums, func);
    const { self, total, calls, recursiveCalls } = own;
    const figures = [
      `Self ${analysis.describe(self)}`,
      `total ${analysis.describe(total)}`,
      ...(calls ? [formatCountOf(calls, "call")] : []),
      ...(recursiveCalls ? [`${formatCount(recursiveCalls)} of them recursive`] : []),
    ];
    const where = [func.module, formatPlace(func.file, func.line)].filter(Boolean).join(" · ");
    const origin = [baseName(func.module), formatPlace(baseName(func.file), func.line)].filter(
      Boolean,
    );
    const facts = element(
      "p",
      element("span.figures", figures.join(", ")),
      Object.assign(element("span.faint", origin.join(" · ")), { title: where }),
    );
    const last = func.advice ? element("p.remark", func.advice) : this.code(func);
    // Without source, the lists have the panel to themselves.
    const size = last.matches(".source") ? BESIDE_SOURCE : ALONE;
    const neighbours = element(
      "div.neighbours",
      this.list("Callers", callers, total, size),
      this.list("Callees", callees, total, size),
    );
    neighbours.classList.toggle("alone", size === ALONE);
    const whole = element("details.faint", element("summary", "Whole name"), func.name);
    whole.hidden = shortName(func.name, HEADING_ROOM) === func.name;
    return [this.heading(func), whole, facts, neighbours, last];
  }

  /** @param {Func} func */
  code(func) {
    const { app } = this;
    const pieces = app.state.instructions ? codePiecesOf(func, app) : [];
    return pieces.length ? instructionsOf(pieces, app.profile) : sourceOf(func, app.analysis);
  }

  /** @param {Func} func */
  heading(func) {
    const { app } = this;
    const name = shortName(func.name, HEADING_ROOM);
    const title = element("h2", swatch(app.profile.layers[func.layer]), name);
    const tools = [
      button("tool", "Keep only the stacks that hold it (o)", () => app.focusOn(func), "Focus"),
    ];
    tools[0].ariaPressed = String(app.state.focus === func.key);
    if (app.profile.layers[func.layer].isCode) {
      tools.push(button("tool", "Give its time to its callers (h)", () => app.hide(func), "Hide"));
    }
    if (codePiecesOf(func, app).length) {
      const { instructions } = app.state;
      const flip = () => app.change({ instructions: !instructions });
      const tool = button("tool.to-code", "Its hot machine code (i)", flip, "Instructions");
      tools.push(Object.assign(tool, { ariaPressed: String(instructions) }));
    }
    if (!showsTable(app.state)) {
      const close = button("plain", "Close (s)", () => app.change({ details: false }), "✕");
      tools.push(Object.assign(close, { ariaLabel: "Close" }));
    }
    return element("div.heading", title, ...tools);
  }

  /**
   * @param {string} title
   * @param {Cost[]} costs
   * @param {number} whole
   * @param {{entries: number, room: number}} size
   * @returns {HTMLElement}
   */
  list(title, costs, whole, { entries: limit, room }) {
    const { analysis, profile } = this.app;
    const entries = costs.slice(0, limit).map(({ func, total, calls }) => {
      const select = () => this.app.view().reveal(func);
      const share = withBar(element("span.share", analysis.share(total)), total, whole);
      const count = element("span.faint", calls ? formatCountOf(calls, "call") : "");
      return button(
        "neighbour",
        analysis.amount(total),
        select,
        share,
        nameCell(func, profile, calls ? room - 10 : room),
        count,
      );
    });
    const list = element(`section.${title.toLowerCase()}`, element("h3", title), ...entries);
    if (!costs.length) list.append(element("span.faint", "None"));
    if (costs.length > limit) {
      const showMore = () =>
        list.replaceWith(this.list(title, costs, whole, { entries: limit + 500, room }));
      list.append(
        button("plain.faint", "", showMore, `${formatCount(costs.length - limit)} more…`),
      );
    }
    return list;
  }
}
