// The tabs and switches, the search box, and the list of filters that are in force.

/** Checkboxes, each with the id of its part of the state. */
const SWITCHES = /** @type {const} */ (["allFrames", "lines", "bySize", "flipped"]);

class Controls {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.filterInputs = new Inputs();
    /** All that is typed in one visit to the search box is one step. */
    this.typing = {};
    const { stacks, embedded } = app.profile;
    byId("show-own").hidden = !viewsOf(app.profile).includes("own");
    if (embedded.ownPackage) byId("show-own").textContent = `Code of ${embedded.ownPackage}`;
    byId("allFrames-switch").hidden = !embedded.hasInterpreter;
    byId("lines-switch").hidden = !stacks.places.line.some(Boolean);
    this.listen();
  }

  listen() {
    const { app } = this;
    for (const id of SWITCHES) {
      inputBox(id).addEventListener("change", () => app.change({ [id]: inputBox(id).checked }));
    }
    for (const view of VIEWS) byId(`show-${view}`).addEventListener("click", () => app.show(view));
    byId("search").addEventListener("focus", () => (this.typing = {}));
    byId("search").addEventListener("input", () =>
      app.change({ search: inputBox("search").value }, this.typing),
    );
    byId("in-places").addEventListener("click", () =>
      app.change({ search: PLACE_PREFIX + app.state.search.trim() }),
    );
    byId("reset").addEventListener("click", () => app.change({ [zoomKeyOf(app.state)]: "" }));
    byId("show-details").addEventListener("click", () =>
      app.change({ details: !app.state.details }),
    );
    byId("theme").addEventListener("click", () => app.switchTheme());
    byId("show-help").addEventListener("click", () => helpDialog().showModal());
    byId("close-help").addEventListener("click", () => helpDialog().close());
  }

  render() {
    const { state } = this.app;
    for (const id of SWITCHES) inputBox(id).checked = state[id];
    for (const view of VIEWS) byId(`show-${view}`).ariaSelected = String(view === state.view);
    if (inputBox("search").value !== state.search) inputBox("search").value = state.search;
    document.body.dataset.view = state.view;
    document.body.classList.toggle("tabular", showsTable(state));
    byId("reset").toggleAttribute("disabled", !state[zoomKeyOf(state)]);
    byId("show-details").ariaPressed = String(state.details);
    this.showFilters();
  }

  /** What the search and the filters have found. Call it after the view is rendered. */
  showOutcome() {
    const { analysis, state } = this.app;
    const { sums, matches } = analysis;
    const weight = matches ? sums.matchedWeight(0, matches) : 0;
    const inZoom = this.app.view().matchedInZoom();
    const share = analysis.share(weight) + (inZoom && ` of all, ${inZoom} of the zoom`);
    const isFound = weight || (showsTable(state) && this.app.table.costs.length);
    const outcome = `Matched ${share}${matches?.isByPlace ? ", by module or file" : ""}`;
    byId("matched").textContent = matches ? (isFound ? outcome : "No match") : "";
    byId("outcome").hidden = !matches;
    byId("in-places").hidden = !matches?.hasMoreByPlace;
    byId("empty").textContent = this.explainEmptiness();
    this.showMatchPosition();
  }

  showMatchPosition() {
    byId("match-position").textContent = this.app.view().matchPosition();
  }

  /** Each filter's text, and the change that takes it away. */
  filters() {
    const { state, profile } = this.app;
    const { process, thread, time, focus, hide, without } = state;
    /** @type {(key: string) => string} */
    const nameOf = (key) => shortName(profile.functionsByKey.get(key)?.name ?? "", 30);
    const first = profile.threadWith(thread[0]);
    const owner = profile.processWith(process);
    /** @type {[string, Partial<State>][]} */
    const filters = [];
    if (owner) filters.push([`process ${owner.title}`, { process: "" }]);
    if (first)
      filters.push([
        thread.length > 1 ? `${thread.length} threads` : `thread ${first.title}`,
        { thread: [] },
      ]);
    if (state.state) filters.push([`only ${state.state}`, { state: "" }]);
    for (const condition of state.where)
      filters.push([condition, { where: state.where.filter((other) => other !== condition) }]);
    if (time)
      filters.push([`${spanToText(time).replace("-", " – ")} s`, { time: null, span: null }]);
    if (focus) filters.push([`focus on ${nameOf(focus)}`, { focus: "" }]);
    for (const key of hide)
      filters.push([`without ${nameOf(key)}`, { hide: hide.filter((other) => other !== key) }]);
    if (without.length) filters.push([`without ${without.join(", ")} frames`, { without: [] }]);
    return filters;
  }

  showFilters() {
    const { app } = this;
    const { state, sums, event } = app.analysis;
    if (!this.filterInputs.changed(sums, state.span)) return;
    const chips = this.filters().map(([text, change]) =>
      button("chip", "Take this filter away", () => app.change(change), text),
    );
    if (state.time && String(state.time) !== String(state.span)) {
      chips.push(button("plain.link", "z", () => app.zoomTimeline(), "Zoom the timeline in"));
    } else if (state.span) {
      chips.push(button("plain.link", "z", () => app.zoomTimeline(), "Zoom the timeline out"));
    }
    const samples = chips.length ? sums.allSamples() : 0;
    const amounts = [
      sums.allCalls ? formatCountOf(sums.allCalls, "call") : "",
      samples ? formatCountOf(samples, "sample") : "",
      samples === sums.whole && sums.whole ? "" : app.analysis.amount(sums.whole),
    ];
    const share = formatShare(sums.whole, event.whole);
    const kept = `${share} of the profile: ${amounts.filter(Boolean).join(", ")}`;
    const untimed = "What was only summed has no time, and is in no range.";
    const notes = state.time && event.hasUntimed ? [element("span.remark", untimed)] : [];
    refill(byId("filters"), chips.length ? [element("span.kept", kept), ...chips, ...notes] : []);
  }

  /** Gives "" if the view has something to show. */
  explainEmptiness() {
    const { analysis, state, profile, table } = this.app;
    const { sums, event, matches } = analysis;
    if (showsTable(state) ? table.costs.length : sums.whole) return "";
    if (showsTable(state) && (sums.whole || sums.allCalls)) {
      if (matches) return "No function here matches the search.";
      return `These samples are in no function${state.view === "own" ? " of this code" : ""}.`;
    }
    if (sums.allCalls)
      return "Calls were counted, but no time was sampled. They are under Functions.";
    const hasOtherFilters = this.filters().length > Number(Boolean(sums.time));
    if (event.type.memory?.figure === "inuse" && !hasOtherFilters)
      return `All that was sampled${sums.time ? " in this range" : ""} has been freed.`;
    if (!event.whole) return "There are no samples.";
    const thread = state.thread.length === 1 ? profile.threadWith(state.thread[0]) : undefined;
    const task = thread ?? profile.processWith(state.process);
    return task && !event.threads.some((known) => known === task || known.process === task)
      ? `${task.title} has no samples of ${event.type.name}.`
      : "No sample passes the filters.";
  }
}
