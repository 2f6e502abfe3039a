// The first line: how the time splits between the layers, and how far the profile can be trusted.
// Its legend also holds the switches for the layers.

class Summary {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.header = /** @type {HTMLElement} */ (document.querySelector("header"));
    this.inputs = new Inputs();
    this.eventInputs = new Inputs();
    const { title, facts } = app.profile.embedded;
    byId("title").textContent = byId("title").title = title;
    byId("facts").replaceChildren(definitionList(facts));
    addEventListener("resize", () => (this.header.style.minHeight = ""));
  }

  render() {
    const { sums, event } = this.app.analysis;
    if (this.eventInputs.changed(event)) {
      const { trust, remarks } = event.type;
      byId("trust").textContent = trust;
      byId("remarks").replaceChildren(...remarks.map((remark) => element("li.remark", remark)));
    }
    if (!this.inputs.changed(sums)) return;
    // A shorter legend must not pull the timeline from under the pointer.
    this.header.style.minHeight = `${this.header.getBoundingClientRect().height}px`;
    const { layers } = this.app.profile;
    const parts = layers.map((layer, id) => {
      const part = swatch(layer);
      part.style.flexGrow = String(sums.whole && (100 * sums.byLayer[id]) / sums.whole);
      return part;
    });
    byId("split").replaceChildren(...parts);
    const used = this.usedLayers();
    refill(
      byId("layers"),
      layers.flatMap((layer, id) => (used.has(id) ? [this.entry(layer, id)] : [])),
    );
  }

  /** Those that are in the graph or are switched off, and those that have time of their own. */
  usedLayers() {
    const { profile, state, sums } = this.app.analysis;
    const used = new Set(sums.tree.shownLabels().map(({ layer }) => layer));
    used.delete(profile.embedded.processLayer);
    profile.layers.forEach((layer, id) => {
      if (sums.byLayer[id] || state.without.includes(layer.name)) used.add(id);
    });
    return used;
  }

  /**
   * @param {Layer} layer
   * @param {number} id
   */
  entry(layer, id) {
    const { analysis, state, profile } = this.app;
    const weight = analysis.sums.byLayer[id];
    const name = id === profile.embedded.processLayer ? "no frames" : layer.name;
    const content = [swatch(layer), name, element("b", weight ? ` ${analysis.share(weight)}` : "")];
    const change = this.switchOf(layer);
    if (!change) return element("span.layer", ...content);
    const isShown = layer.isCode ? !state.without.includes(name) : state.state !== "running";
    const hint = layer.isCode
      ? "Hide or show these frames. Hidden ones give their time to their callers."
      : "Leave out or keep the time spent waiting";
    const made = button("plain.layer", hint, () => this.app.change(change), ...content);
    made.ariaPressed = String(isShown);
    return made;
  }

  /**
   * @param {Layer} layer
   * @returns {Partial<State> | null}
   */
  switchOf({ name, isCode, isWaiting }) {
    const { without, state } = this.app.state;
    if (isWaiting) return { state: state === "running" ? "" : "running" };
    if (!isCode) return null;
    const others = without.filter((other) => other !== name);
    return { without: without.includes(name) ? others : [...others, name] };
  }
}
