// Puts the page together: the header, the tooltip, and what the pointer and the keys do.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {...(string | Node)} children Strings become text, never markup.
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

class Page {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.tree = new CallTree(profile);
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    const canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
    this.graph = new FlameGraph(this.tree, byId("graph"), byId("extent"), canvas);

    byId("title").textContent = byId("title").title = profile.title;
    byId("trust").textContent = profile.trust;
    byId("remarks").append(...profile.remarks.map((remark) => element("li", remark)));
    this.setDark(matchMedia("(prefers-color-scheme: dark)").matches);
    this.zoomTo(0);
    this.listen();
    // In a notebook the keyboard belongs to the next cell, and IPython's frames would fill the view.
    if (window.parent === window) this.graph.scroller.focus();
    else this.skipTrunkOnceShown();
  }

  /** A frame may have no size yet when its script runs. */
  skipTrunkOnceShown() {
    const observer = new ResizeObserver(() => {
      if (!this.graph.scroller.clientHeight) return;
      observer.disconnect();
      this.graph.layOut();
      this.graph.scrollPastTrunk();
    });
    observer.observe(this.graph.scroller);
  }

  listen() {
    const { graph } = this;
    graph.canvas.addEventListener("mousemove", (event) => this.hover(event));
    graph.canvas.addEventListener("mouseleave", () => this.select(-1));
    graph.canvas.addEventListener("click", (event) => {
      const node = graph.nodeAt(event.offsetX, event.offsetY);
      if (node >= 0) this.zoomTo(node);
    });
    graph.scroller.addEventListener("scroll", () => {
      byId("tooltip").hidden = true;
      graph.paint();
    });
    new ResizeObserver(() => graph.layOut()).observe(graph.scroller);
    this.search.addEventListener("input", () => this.runSearch());
    byId("reset").addEventListener("click", () => this.zoomTo(0));
    byId("flip").addEventListener("click", () => this.flip());
    byId("theme").addEventListener("click", () => this.setDark(!graph.dark));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", (event) =>
      this.setDark(event.matches),
    );
    document.addEventListener("keydown", (event) => {
      const action = this.actionFor(event);
      if (!action) return;
      event.preventDefault();
      action();
    });
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {(() => void) | undefined}
   */
  actionFor(event) {
    const { graph } = this;
    const startSearch = () => {
      this.search.focus();
      this.search.select();
    };
    if (event.ctrlKey || event.metaKey || event.altKey) {
      return event.key === "f" && !event.altKey ? startSearch : undefined;
    }
    if (event.key === "Escape") return () => this.goBack();
    if (event.target === this.search) {
      return event.key === "Enter" ? () => this.nextMatch(event.shiftKey ? -1 : 1) : undefined;
    }
    if (event.key === "Enter" && event.target instanceof HTMLButtonElement) return undefined;
    /** @type {Record<string, () => void>} */
    const actions = {
      "/": startSearch,
      n: () => this.nextMatch(1),
      N: () => this.nextMatch(-1),
      f: () => this.flip(),
      t: () => this.setDark(!graph.dark),
      Enter: () => this.zoomTo(Math.max(graph.current, 0)),
      Backspace: () => this.zoomTo(this.tree.parent[graph.zoomed]),
      ArrowUp: () => this.moveInDepth(graph.rootAtBottom),
      ArrowDown: () => this.moveInDepth(!graph.rootAtBottom),
      ArrowLeft: () => this.moveInRow(-1),
      ArrowRight: () => this.moveInRow(1),
    };
    return actions[event.key];
  }

  /** @param {boolean} dark */
  setDark(dark) {
    this.graph.dark = dark;
    document.documentElement.classList.toggle("dark", dark);
    this.showLegend();
    this.graph.paint();
  }

  showLegend() {
    const { layers, labels } = this.profile;
    const used = new Set(labels.map((label) => layers[label.layer]));
    const entries = layers
      .filter((layer) => used.has(layer) && layer !== layers[labels[0].layer])
      .map((layer) => {
        const swatch = element("span");
        swatch.className = "swatch";
        swatch.style.background = colourOf(layer, this.graph.dark);
        const share = layer.weight ? ` ${formatShare(layer.weight, this.tree.total[0])}` : "";
        return element("span", swatch, layer.name, element("b", share));
      });
    byId("layers").replaceChildren(...entries);
  }

  flip() {
    this.graph.rootAtBottom = !this.graph.rootAtBottom;
    this.graph.scrollTo(0);
    this.graph.scrollTo(this.graph.zoomed);
    this.graph.paint();
  }

  /** @param {number} node */
  zoomTo(node) {
    this.graph.zoomed = node;
    this.graph.layOut();
    this.graph.scrollTo(node);
    byId("reset").toggleAttribute("disabled", node === 0);
    this.select(node ? node : -1);
    this.showMatchedShare();
  }

  goBack() {
    if (this.search.value && (document.activeElement === this.search || !this.graph.zoomed)) {
      this.search.value = "";
      this.runSearch();
    } else {
      this.zoomTo(0);
    }
    this.graph.scroller.focus();
  }

  /** @param {number} weight */
  describeWeight(weight) {
    return `${formatShare(weight, this.tree.total[0])} (${this.tree.formatWeight(weight)})`;
  }

  /** @param {number} node -1 for none. */
  select(node) {
    const { tree, graph } = this;
    const shown = node < 0 ? graph.zoomed : node;
    graph.current = node;
    graph.paint();
    byId("tooltip").hidden = true;
    byId("status").textContent = tree.total[0]
      ? `${tree.labelOf(shown).text}: total ${this.describeWeight(tree.total[shown])}, ` +
        `self ${this.describeWeight(this.profile.self[shown])}`
      : "There are no samples.";
  }

  /** @param {number} node */
  moveTo(node) {
    const { tree, graph } = this;
    const inZoom = tree.contains(graph.zoomed, node) || tree.contains(node, graph.zoomed);
    if (!inZoom) this.zoomTo(0);
    if (!graph.rows[tree.depth[node]]?.includes(node)) this.zoomTo(node);
    graph.scrollTo(node);
    this.select(node);
  }

  /** @param {boolean} towardsLeaf */
  moveInDepth(towardsLeaf) {
    const { tree, graph } = this;
    const node = graph.current;
    if (node < 0) {
      this.moveTo(graph.zoomed);
    } else if (!towardsLeaf) {
      this.moveTo(tree.parent[node]);
    } else {
      const children = (graph.rows[tree.depth[node] + 1] ?? []).filter((child) =>
        tree.contains(node, child),
      );
      children.sort((a, b) => tree.total[b] - tree.total[a]);
      this.moveTo(children[0] ?? node);
    }
  }

  /** @param {number} step */
  moveInRow(step) {
    const node = this.graph.current < 0 ? this.graph.zoomed : this.graph.current;
    const row = this.graph.rows[this.tree.depth[node]] ?? [];
    this.moveTo(row[row.indexOf(node) + step] ?? node);
  }

  runSearch() {
    const matches = matcherFor(this.search.value);
    this.graph.matches = this.search.value
      ? this.profile.labels.map((label, i) => i > 0 && (matches(label.text) || matches(label.name)))
      : null;
    this.graph.paint();
    this.showMatchedShare();
  }

  showMatchedShare() {
    const { tree } = this;
    const { matches, zoomed } = this.graph;
    let text = "";
    if (matches?.includes(true)) {
      text = `Matched ${formatShare(tree.sumOf(tree.outermostMatches(0, matches)), tree.total[0])}`;
      const inZoom = tree.sumOf(tree.outermostMatches(zoomed, matches));
      if (zoomed) text += ` of all, ${formatShare(inZoom, tree.total[zoomed])} of this view`;
    } else if (matches) {
      text = "No match";
    }
    byId("matched").textContent = text;
  }

  /**
   * Goes through the matches from the largest to the smallest.
   * @param {number} step
   */
  nextMatch(step) {
    const { tree, graph } = this;
    const found = graph.matches ? tree.outermostMatches(0, graph.matches) : [];
    if (!found.length) return;
    found.sort((a, b) => tree.total[b] - tree.total[a]);
    const position = found.indexOf(graph.current);
    graph.scroller.focus();
    this.moveTo(found[position < 0 ? 0 : (position + step + found.length) % found.length]);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const node = this.graph.nodeAt(event.offsetX, event.offsetY);
    const tooltip = byId("tooltip");
    this.graph.canvas.style.cursor = node < 0 ? "" : "pointer";
    if (node !== this.graph.current) this.select(node);
    if (node < 0) return;
    if (tooltip.hidden) this.fillTooltip(node);
    tooltip.hidden = false;
    const gap = 14;
    const left = Math.min(event.clientX + gap, innerWidth - tooltip.offsetWidth - gap);
    const fitsBelow = event.clientY + gap + tooltip.offsetHeight < innerHeight;
    const top = fitsBelow ? event.clientY + gap : event.clientY - gap - tooltip.offsetHeight;
    tooltip.style.left = `${Math.max(left, 0)}px`;
    tooltip.style.top = `${Math.max(top, 0)}px`;
  }

  /** @param {number} node */
  fillTooltip(node) {
    const { tree, profile } = this;
    const label = tree.labelOf(node);
    const samples = profile.samples[node];
    const rows = [
      ["Total", this.describeWeight(tree.total[node])],
      ["Self", this.describeWeight(profile.self[node])],
      ["Samples", samples && samples !== tree.total[node] ? samples.toLocaleString("en-US") : ""],
      ["Layer", node ? profile.layers[label.layer].name : ""],
      ["Module", label.module],
      ["File", label.source],
    ];
    const cells = rows
      .filter(([, value]) => value)
      .flatMap(([name, value]) => [element("dt", name), element("dd", value)]);
    const longest = 600;
    const name = label.name.length > longest ? `${label.name.slice(0, longest)}…` : label.name;
    byId("tooltip").replaceChildren(element("b", name), element("dl", ...cells));
  }
}

const page = new Page(JSON.parse(byId("profile").textContent ?? ""));
