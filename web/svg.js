// Adds zoom and search to the image that src/formats/flame/svg.c writes, which is whole without it.

/**
 * @typedef {object} SvgFrame
 * @property {SVGGElement} group
 * @property {string} name
 * @property {number} start
 * @property {number} total
 * @property {number} depth
 */

class SvgFlameGraph {
  constructor() {
    this.image = /** @type {SVGSVGElement} */ (document.querySelector("svg"));
    this.margin = Number(this.image.dataset.margin);
    this.characterWidth = Number(this.image.dataset.characterWidth);
    const groups = /** @type {NodeListOf<SVGGElement>} */ (document.querySelectorAll("#frames > g"));
    /** @type {SvgFrame[]} In preorder. */
    this.frames = Array.from(groups, (group) => {
      const [start, total, depth] = (group.dataset.place ?? "").split(" ").map(Number);
      const name = (group.querySelector("title")?.textContent ?? "").split("\n")[0];
      group.addEventListener("click", () => this.zoomTo(frame));
      const frame = { group, name, start, total, depth };
      return frame;
    });
    this.zoomed = this.frames[0];
    this.search = document.createElementNS("http://www.w3.org/1999/xhtml", "input");
    this.matched = document.createElementNS("http://www.w3.org/1999/xhtml", "output");
    this.reset = document.createElementNS("http://www.w3.org/1999/xhtml", "button");
    if (!this.zoomed) return;
    this.image.removeAttribute("viewBox");
    this.image.setAttribute("width", "100%");
    this.addTools();
    this.zoomTo(this.zoomed);
  }

  addTools() {
    const search = /** @type {HTMLInputElement} */ (this.search);
    search.placeholder = "Search ( / )";
    search.addEventListener("input", () => this.highlight(search.value));
    this.reset.textContent = "Reset zoom";
    this.reset.addEventListener("click", () => this.zoomTo(this.frames[0]));
    const tools = document.createElementNS("http://www.w3.org/1999/xhtml", "div");
    tools.append(this.matched, search, this.reset);
    const holder = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
    holder.setAttribute("width", "100%");
    holder.setAttribute("height", "34");
    holder.append(tools);
    this.image.append(holder);

    addEventListener("resize", () => this.zoomTo(this.zoomed));
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") {
        search.value = "";
        this.highlight("");
        this.zoomTo(this.frames[0]);
      } else if (event.key === "/" && event.target !== search) {
        event.preventDefault();
        search.focus();
      }
    });
  }

  /** @param {SvgFrame} zoomed */
  zoomTo(zoomed) {
    const scale = (this.image.getBoundingClientRect().width - 2 * this.margin) / zoomed.total;
    this.zoomed = zoomed;
    this.reset.toggleAttribute("disabled", zoomed === this.frames[0]);
    for (const frame of this.frames) {
      const left = Math.max(frame.start - zoomed.start, 0);
      const right = Math.min(frame.start + frame.total - zoomed.start, zoomed.total);
      frame.group.classList.toggle("outside", right <= left);
      frame.group.classList.toggle("caller", frame.depth < zoomed.depth);
      if (right > left) this.place(frame, this.margin + left * scale, (right - left) * scale);
    }
  }

  /**
   * @param {SvgFrame} frame
   * @param {number} x
   * @param {number} width
   */
  place(frame, x, width) {
    const [, box, text] = frame.group.children;
    box.setAttribute("x", String(x));
    box.setAttribute("width", String(width > 2 ? width - 0.5 : width));
    text.setAttribute("x", String(x + this.characterWidth / 2));
    const room = Math.floor(width / this.characterWidth) - 1;
    const characters = room < 3 ? [] : [...frame.name];
    text.textContent =
      room >= 3 && characters.length > room
        ? `${characters.slice(0, room - 1).join("")}…`
        : characters.join("");
  }

  /** @param {string} query */
  highlight(query) {
    const subjects = this.frames.map(({ name }) => new Subject(name, []));
    const { found } = search(query, subjects);
    let weight = 0;
    let countedUpTo = 0;
    for (const [i, frame] of this.frames.entries()) {
      const matched = frame.depth > 0 && found[i];
      frame.group.classList.toggle("match", matched);
      if (matched && frame.start >= countedUpTo) {
        weight += frame.total;
        countedUpTo = frame.start + frame.total;
      }
    }
    // Frames that were too narrow to be written may match too.
    const bound = "omitted" in this.image.dataset ? "at least " : "";
    const share = `Matched ${bound}${formatShare(weight, this.frames[0].total)}`;
    this.matched.textContent = query && (weight || bound ? share : "No match");
  }
}

const svgFlameGraph = new SvgFlameGraph();
