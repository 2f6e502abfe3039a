// Puts the page together. Every part changes the state through change(), and is then rendered anew.

const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");

class App {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.state = stateFromFragment(location.hash.slice(1), profile);
    this.analysis = new Analysis(profile, this.state);
    // The theme is no step, so it stays as it is.
    this.steps = new Steps((fragment) => {
      this.adopt({ ...stateFromFragment(fragment, profile), theme: this.state.theme });
      this.steps.amend(stateToFragment(this.state, profile));
    });
    this.summary = new Summary(this);
    this.menus = new Menus(this);
    this.controls = new Controls(this);
    this.timeline = new Timeline(this);
    this.flame = new FlameView(this);
    this.table = new FunctionTable(this);
    this.details = new Details(this);
    this.render();
    listenToKeys(this);
    addEventListener("resize", () => this.render());
    SYSTEM_IS_DARK.addEventListener("change", () => this.render());
    if (!IS_FRAMED) this.focusView();
  }

  /** @returns {FlameView | FunctionTable} */
  view() {
    return showsTable(this.state) ? this.table : this.flame;
  }

  focusView() {
    byId(showsTable(this.state) ? "table" : "graph").focus();
  }

  render() {
    const { theme } = this.state;
    document.documentElement.classList.toggle(
      "dark",
      theme ? theme === "dark" : SYSTEM_IS_DARK.matches,
    );
    this.summary.render();
    this.menus.render();
    this.controls.render();
    this.timeline.render();
    byId("details").hidden = !showsTable(this.state) && !this.state.details;
    this.view().render();
    this.details.render();
    this.controls.showOutcome();
  }

  /** @param {State} state */
  adopt(state) {
    const focused = document.activeElement;
    this.state = state;
    this.analysis = new Analysis(this.profile, state, this.analysis);
    this.render();
    if (focused !== document.body && !hasUsableFocus()) this.focusView();
  }

  /**
   * Each change is a step that the browser's Back button undoes.
   * @param {Partial<State>} changes
   * @param {unknown} [gesture] Changes in a row with the same one are one step.
   */
  change(changes, gesture) {
    const before = stateToFragment(this.state, this.profile);
    this.adopt(withoutRangeOfPeak({ ...this.state, ...changes }, this.profile, "event" in changes));
    const fragment = stateToFragment(this.state, this.profile);
    if (fragment !== before) this.steps.take(fragment, gesture);
  }

  /** @param {string} view */
  show(view) {
    if (viewsOf(this.profile).includes(view)) this.change({ view });
    this.focusView();
  }

  /** The function that Focus and Hide act on: the panel's, if that is open. */
  currentFunction() {
    return byId("details").hidden ? this.view().currentFunction() : this.details.func;
  }

  /** @param {Func} func */
  focusOn(func) {
    this.change({ focus: this.state.focus === func.key ? "" : func.key });
  }

  /** @param {Func} func As with --hide, frames that stand for a gap or a wait always stay. */
  hide(func) {
    if (!this.profile.layers[func.layer].isCode) return;
    const selected = this.view().successorOf(func)?.key ?? "";
    this.change({ hide: [...new Set([...this.state.hide, func.key])], selected });
  }

  /** In to the chosen range, or out again. */
  zoomTimeline() {
    const { time, span } = this.state;
    this.change({ span: String(time) === String(span) ? null : time });
  }

  switchTheme() {
    this.adopt({ ...this.state, theme: isDark() ? "light" : "dark" });
    this.steps.amend(stateToFragment(this.state, this.profile));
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
