// Puts the page together. Every part changes the state through change(), and is then rendered anew.

const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");
/** In a notebook, the keyboard belongs to the next cell, and the URL to the notebook. */
const IS_FRAMED = window.self !== window.top;

class App {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.state = stateFromFragment(location.hash.slice(1), profile);
    this.analysis = new Analysis(profile, this.state);
    this.pendingUrl = 0;
    this.summary = new Summary(this);
    this.controls = new Controls(this);
    this.timeline = new Timeline(this);
    this.flame = new FlameView(this);
    this.table = new FunctionTable(this);
    this.details = new Details(this);
    this.render();
    listenToKeys(this);
    addEventListener("hashchange", () =>
      this.adopt(stateFromFragment(location.hash.slice(1), profile)),
    );
    addEventListener("resize", () => this.render());
    SYSTEM_IS_DARK.addEventListener("change", () => this.render());
    if (!IS_FRAMED) this.focusView();
  }

  /** @returns {FlameView | FunctionTable} */
  view() {
    return this.state.view === "functions" ? this.table : this.flame;
  }

  focusView() {
    byId(this.state.view === "functions" ? "table" : "graph").focus();
  }

  render() {
    const { theme } = this.state;
    document.documentElement.classList.toggle(
      "dark",
      theme ? theme === "dark" : SYSTEM_IS_DARK.matches,
    );
    this.summary.render();
    this.controls.render();
    this.timeline.render();
    byId("details").hidden = this.state.view !== "functions" && !this.state.details;
    this.view().render();
    this.details.render();
    this.controls.showMatchedShare();
  }

  /** @param {State} state */
  adopt(state) {
    this.state = state;
    this.analysis = new Analysis(this.profile, state, this.analysis);
    this.render();
  }

  /**
   * @param {Partial<State>} changes
   * @param {"push" | "replace"} step Whether the browser's Back button is to undo it.
   */
  change(changes, step = "push") {
    if (step === "push" && this.pendingUrl) this.writeUrl("replace");
    this.adopt(withoutRangeOfPeak({ ...this.state, ...changes }, this.profile, "event" in changes));
    // Browsers refuse a page that rewrites its URL at every move of the pointer.
    if (step === "push") this.writeUrl(step);
    else this.pendingUrl ||= setTimeout(() => this.writeUrl(step), 300);
  }

  /** @param {"push" | "replace"} step */
  writeUrl(step) {
    clearTimeout(this.pendingUrl);
    this.pendingUrl = 0;
    const fragment = stateToFragment(this.state, this.profile);
    if (IS_FRAMED || location.protocol === "about:" || fragment === location.hash.slice(1)) return;
    if (step === "push") history.pushState(null, "", `#${fragment}`);
    else history.replaceState(null, "", `#${fragment}`);
  }

  /** @param {string} view */
  show(view) {
    if (view !== this.state.view) this.change({ view, zoom: "" });
    this.focusView();
  }

  /** @param {Func} func */
  focusOn(func) {
    this.change({ focus: this.state.focus === func.key ? "" : func.key });
  }

  /** @param {Func} func As with --hide, frames that stand for a gap or a wait always stay. */
  hide(func) {
    if (!this.profile.layers[func.layer].isCode) return;
    this.change({ hide: [...new Set([...this.state.hide, func.key])], selected: "" });
  }

  /** In to the chosen range, or out again. */
  zoomTimeline() {
    const { time, span } = this.state;
    this.change({ span: String(time) === String(span) ? null : time });
  }

  switchTheme() {
    this.change({ theme: isDark() ? "light" : "dark" }, "replace");
  }
}

Profile.load(JSON.parse(byId("profile").textContent ?? "")).then(
  (profile) => {
    document.body.classList.add("ready");
    new App(profile);
  },
  (error) => {
    byId("opening").textContent =
      `This page cannot be opened (${error}). It needs a browser from 2023 or later.`;
  },
);
