// What the pointer and the keys do in the image. The URL holds its zoom and its search.

class SvgControls {
  /** @param {SVGSVGElement} image */
  constructor(image) {
    this.image = image;
    this.frames = new SvgFrames(image);
    this.header = new SvgHeader(image);
    this.state = { zoom: "", search: "" };
    this.matches = this.frames.highlight("");
    /** Of the steps through the matches. */
    this.position = -1;
    /** @type {SvgFrame | null} The keyboard's. */
    this.cursor = null;
    this.steps = new Steps((fragment) => this.adoptFragment(fragment));
    this.adoptFragment(this.steps.fragment);
    this.listen();
  }

  listen() {
    const { frames, header, image } = this;
    /** All that is typed in one visit to the search box is one step. */
    let typing = {};
    header.search.addEventListener("focus", () => (typing = {}));
    header.search.addEventListener("input", () =>
      this.change({ search: header.search.value }, typing),
    );
    header.inPlaces.addEventListener("click", () =>
      this.change({ search: PLACE_PREFIX + this.state.search.trim() }),
    );
    header.reset.addEventListener("click", () => this.change({ zoom: "" }));
    image.addEventListener("click", ({ target }) => {
      const frame = frames.byGroup.get(/** @type {Element} */ (target).closest("g"));
      if (!frame) return;
      this.point(null);
      this.change({ zoom: frame.key });
    });
    addEventListener("resize", () => frames.zoomTo(frames.zoomed));
    addEventListener("keydown", (event) => {
      const action = this.actionFor(event);
      if (!action) return;
      event.preventDefault();
      action();
    });
    const system = matchMedia("(prefers-color-scheme: dark)");
    const follow = () => document.documentElement.classList.toggle("dark", system.matches);
    system.addEventListener("change", follow);
    follow();
  }

  /** @param {string} fragment */
  adoptFragment(fragment) {
    const parameters = new URLSearchParams(fragment);
    this.adopt({ zoom: parameters.get("zoom") ?? "", search: parameters.get("search") ?? "" });
  }

  /** @param {{zoom: string, search: string}} state */
  adopt(state) {
    const { frames, header } = this;
    if (state.search !== this.state.search) {
      this.matches = frames.highlight(state.search);
      this.position = -1;
    }
    this.state = state;
    frames.zoomTo(frames.byKey.get(state.zoom) ?? frames.root);
    if (this.cursor && !frames.isInSight(this.cursor)) this.point(null);
    if (header.search.value !== state.search) header.search.value = state.search;
    header.reset.toggleAttribute("disabled", frames.zoomed === frames.root);
    this.showOutcome();
  }

  /**
   * @param {{zoom?: string, search?: string}} changes
   * @param {unknown} [gesture] Changes in a row with the same one are one step.
   */
  change(changes, gesture) {
    this.adopt({ ...this.state, ...changes });
    const chosen = Object.entries(this.state).filter(([, text]) => text);
    const fragment = new URLSearchParams(chosen).toString();
    if (fragment !== this.steps.fragment) this.steps.take(fragment, gesture);
  }

  showOutcome() {
    const { header, matches, position } = this;
    const shares = matches.amounts.map((amount, side) =>
      formatShare(amount, this.frames.root.amounts[side]),
    );
    const share = shares.length > 1 ? `${shares[0]} before, ${shares[1]} after` : shares[0];
    // Frames that were left out may match too.
    const isPartial = "omitted" in this.image.dataset;
    const found = `Matched ${isPartial ? "at least " : ""}${share}`;
    const outcome = matches.largest.length
      ? `${found}${matches.isByPlace ? ", by module or file" : ""}`
      : `No match${isPartial ? " among the frames that are drawn" : ""}`;
    header.matched.textContent = this.state.search.trim() && outcome;
    header.inPlaces.hidden = !matches.hasMoreByPlace;
    const count = matches.largest.length;
    header.position.textContent = position < 0 ? "" : `${position + 1} of ${count}`;
  }

  /** @param {SvgFrame | null} frame */
  point(frame) {
    this.cursor?.group.classList.remove("cursor");
    this.cursor = frame;
    frame?.group.classList.add("cursor");
    frame?.group.scrollIntoView({ block: "nearest" });
    this.header.status.textContent = frame
      ? `${this.frames.textOf(frame, 60)}: ${frame.figures}`
      : SVG_KEYS;
  }

  /** @param {SvgFrame} frame */
  zoomByKey(frame) {
    this.change({ zoom: frame.key });
    this.point(frame);
  }

  /** @param {number} step */
  nextMatch(step) {
    const { largest } = this.matches;
    if (!largest.length) return;
    this.header.search.blur();
    this.position = stepAround(this.position, step, largest.length);
    const frame = largest[this.position];
    if (!this.frames.isInSight(frame)) this.change({ zoom: "" }, this);
    if (!this.frames.isInSight(frame)) this.change({ zoom: frame.key }, this);
    this.point(frame);
    this.showOutcome();
  }

  /** Undoes the search being typed, or else the zoom, or else the search. */
  escape() {
    const isTyping = document.activeElement === this.header.search;
    this.header.search.blur();
    this.point(null);
    const { search, zoom } = this.state;
    this.change((isTyping && search) || !zoom ? { search: "" } : { zoom: "" });
  }

  /** @param {KeyboardEvent} event */
  actionFor({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
    const { frames, header, cursor } = this;
    if (ctrlKey || metaKey || altKey) return undefined;
    if (key === "Escape") return () => this.escape();
    if (target === header.search)
      return key === "Enter" ? () => this.nextMatch(shiftKey ? -1 : 1) : undefined;
    if (target instanceof HTMLButtonElement && key === "Enter") return undefined;
    // In the table under a comparison, the arrows scroll.
    if (target instanceof HTMLPreElement && key.startsWith("Arrow")) return undefined;
    const current = cursor ?? frames.zoomed;
    /** @type {Record<string, (() => unknown) | undefined>} */
    const actions = {
      ArrowUp: () => this.point(cursor?.parent ?? current),
      ArrowDown: () => this.point(cursor ? frames.largestChildOf(cursor) : current),
      ArrowLeft: () => this.point(frames.neighbourOf(current, -1)),
      ArrowRight: () => this.point(frames.neighbourOf(current, 1)),
      Enter: () => this.zoomByKey(current),
      Backspace: () => this.zoomByKey(frames.zoomed.parent ?? frames.root),
      "/": () => header.startSearch(),
      n: () => this.nextMatch(1),
      N: () => this.nextMatch(-1),
      t: () => document.documentElement.classList.toggle("dark"),
    };
    return actions[key];
  }
}

if (document.querySelector("#frames > g"))
  new SvgControls(/** @type {SVGSVGElement} */ (document.querySelector("svg")));
