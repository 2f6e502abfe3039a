// The menus, tabs and switches, the search box, and the list of filters that are in force.

/**
 * A menu with nothing to choose from is left out.
 * @param {string} id
 * @param {string[][]} choices Each with its value and its text.
 * @param {string} [all] The text of one more choice, whose value is "".
 */
function fillMenu(id, choices, all) {
  const options = document.createDocumentFragment();
  if (all) options.append(new Option(all, ""));
  for (const [value, text] of choices) options.append(new Option(text, value));
  menu(id).replaceChildren(options);
  menu(id).hidden = choices.length < 2;
}

const MOST_VALUES_OFFERED = 1000;

/** Checkboxes, each with the id of its part of the state. */
const SWITCHES = /** @type {const} */ (["allFrames", "lines", "bySize", "flipped"]);

class Controls {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.menuInputs = new Inputs();
    this.valueInputs = new Inputs();
    this.filterInputs = new Inputs();
    const { events, stacks } = app.profile;
    fillMenu(
      "event",
      events.map(({ name }, id) => [String(id), name]),
    );
    byId("allFrames-switch").hidden = stacks.length < 2;
    byId("lines-switch").hidden = !stacks.some(({ places }) => places.line.some(Boolean));
    this.listen();
  }

  listen() {
    const { app } = this;
    /** @type {(id: string, change: (value: string) => Partial<State>) => void} */
    const onChoice = (id, change) =>
      menu(id).addEventListener("change", () => app.change(change(menu(id).value)));
    onChoice("event", (value) => ({ event: Number(value), state: "", zoom: "" }));
    onChoice("process", (process) => ({ process, thread: [] }));
    onChoice("thread", (key) => ({ thread: key ? [key] : [] }));
    onChoice("state", (state) => ({ state }));
    onChoice("by", (key) => ({ by: key ? [key] : [], zoom: "" }));
    onChoice("where", (condition) => {
      const others = app.state.where.filter((other) => other !== this.chosenCondition());
      return { where: condition ? [...others, condition] : others };
    });
    for (const id of SWITCHES) {
      inputBox(id).addEventListener("change", () => app.change({ [id]: inputBox(id).checked }));
    }
    for (const view of VIEWS) byId(`show-${view}`).addEventListener("click", () => app.show(view));
    byId("search").addEventListener("input", () =>
      app.change({ search: inputBox("search").value }, "replace"),
    );
    byId("reset").addEventListener("click", () => app.change({ zoom: "" }));
    byId("show-details").addEventListener("click", () =>
      app.change({ details: !app.state.details }),
    );
    byId("theme").addEventListener("click", () => app.switchTheme());
    byId("show-help").addEventListener("click", () => helpDialog().showModal());
    byId("close-help").addEventListener("click", () => helpDialog().close());
  }

  render() {
    const { state, analysis } = this.app;
    if (this.menuInputs.changed(analysis.event, state.process, state.thread.length > 1))
      this.fillMenus();
    if (this.valueInputs.changed(analysis.tree)) this.fillGroupMenus();
    menu("where").value = this.chosenCondition();
    menu("event").value = String(state.event);
    menu("process").value = state.process;
    menu("thread").value = state.thread.length > 1 ? "several" : (state.thread[0] ?? "");
    menu("state").value = state.state;
    menu("state").hidden = !analysis.event.hasWaiting;
    for (const id of SWITCHES) inputBox(id).checked = state[id];
    for (const view of VIEWS) byId(`show-${view}`).ariaSelected = String(view === state.view);
    if (inputBox("search").value !== state.search) inputBox("search").value = state.search;
    document.body.dataset.view = state.view;
    byId("reset").toggleAttribute("disabled", !state.zoom);
    byId("show-details").ariaPressed = String(state.details);
    this.showFilters();
  }

  fillMenus() {
    const { state, event } = this.app.analysis;
    /** @type {(task: Thread | Process) => string[]} */
    const choice = (task) => [
      task.key,
      `${task.title} · ${formatShare(event.weightOf(task), event.whole)}`,
    ];
    const threads = this.app.analysis.offeredThreads();
    fillMenu("process", event.processes.map(choice), "All processes");
    fillMenu("thread", threads.map(choice), "All threads");
    // Threads that are not told from their processes would only repeat the other menu.
    menu("thread").hidden ||= threads.length === event.processes.length && !state.process;
    if (state.thread.length > 1) {
      menu("thread").append(
        Object.assign(new Option("Several threads", "several"), { disabled: true }),
      );
    }
  }

  /** The second menu has the values of the first key. */
  fillGroupMenus() {
    const { analysis, profile } = this.app;
    const { by } = analysis.state;
    fillMenu(
      "by",
      keysOf(profile).map((key) => [key, `By ${key}`]),
      "Not grouped",
    );
    menu("by").value = by[0] ?? "";
    if (by.length > 1) {
      const several = new Option(`By ${by.join(", ")}`, "", false, true);
      menu("by").append(Object.assign(several, { disabled: true }));
    }
    const values = by.length ? analysis.valuesOf(by[0]).slice(0, MOST_VALUES_OFFERED) : [];
    fillMenu(
      "where",
      values.map(({ value, weight }) => [
        `${by[0]}=${value}`,
        `${value || `No ${by[0]}`} · ${formatShare(weight, analysis.event.whole)}`,
      ]),
      "All groups",
    );
  }

  /** The one that the menu of groups stands for, or "". */
  chosenCondition() {
    const { state, profile } = this.app;
    return state.where.find((each) => keyOfCondition(each, profile) === state.by[0]) ?? "";
  }

  /** Call it after the view is rendered, for its zoom. */
  showMatchedShare() {
    const { analysis } = this.app;
    const { sums, matches } = analysis;
    const weight = matches ? sums.matchedWeight(0, matches) : 0;
    const inZoom = this.app.view().matchedInZoom();
    const share = `Matched ${analysis.share(weight)}${inZoom && ` of all, ${inZoom} of the zoom`}`;
    byId("matched").textContent = matches ? (weight ? share : "No match") : "";
  }

  /** Each filter's text, and the change that takes it away. */
  filters() {
    const { state, profile } = this.app;
    const { process, thread, time, focus, hide, without } = state;
    /** @type {(key: string) => string} */
    const nameOf = (key) => shortName(profile.functionsByKey.get(key)?.name ?? "", 30);
    const first = profile.threadOf.find(({ key }) => key === thread[0]);
    const owner = profile.threadOf.find((known) => known.process.key === process)?.process;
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
    if (!this.filterInputs.changed(sums, state.span, state.view)) return;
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
    const kept = `${formatShare(sums.whole, event.whole)} of the profile: ${amounts.filter(Boolean).join(", ")}`;
    refill(byId("filters"), chips.length ? [element("span.kept", kept), ...chips] : []);
    byId("empty").hidden = sums.whole > 0 || (state.view === "functions" && sums.allCalls > 0);
    byId("empty").textContent = this.explainEmptiness();
  }

  explainEmptiness() {
    const { sums, event } = this.app.analysis;
    if (sums.allCalls)
      return "Calls were counted, but no time was sampled. They are under Functions.";
    if (event.type.memory?.figure === "inuse" && this.filters().length === Number(Boolean(sums.time)))
      return `All that was sampled${sums.time ? " in this range" : ""} has been freed.`;
    return event.whole ? "No sample passes the filters." : "There are no samples.";
  }
}
