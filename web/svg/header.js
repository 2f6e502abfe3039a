// Turns the image's header into HTML, which wraps to any width, and keeps its tools in sight.

/**
 * Also in an SVG document.
 * @param {string} tag
 * @param {Record<string, string>} properties
 * @param {...(string | Node)} children Strings become text, never markup.
 */
function xhtml(tag, properties, ...children) {
  const made = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  made.append(...children);
  Object.assign(made, properties);
  return made;
}

const SVG_KEYS =
  "Click or Enter: zoom · Backspace: out · Arrows: move · /, n, N: search · Esc: reset · t: theme";

class SvgHeader {
  /** @param {SVGSVGElement} image */
  constructor(image) {
    this.image = image;
    this.height = Number(image.getAttribute("height"));
    this.search = /** @type {HTMLInputElement} */ (
      xhtml("input", { type: "search", placeholder: "Search ( / )" })
    );
    this.search.spellcheck = false;
    this.matched = xhtml("output", {});
    this.position = xhtml("span", { id: "match-position", className: "faint" });
    this.inPlaces = xhtml("button", { className: "link" }, "In files");
    this.reset = xhtml("button", {}, "Reset zoom");
    this.status = xhtml("p", { id: "status" }, SVG_KEYS);

    const written = /** @type {Element} */ (document.getElementById("header"));
    const title = written.querySelector(".title")?.textContent ?? "";
    const keys = Array.from(written.querySelectorAll(".key"), (key) => this.legendKey(key));
    const outcome = [this.position, this.matched, this.inPlaces];
    this.bar = xhtml(
      "header",
      {},
      xhtml("div", {}, xhtml("h1", { title }, title), this.search, this.reset),
      xhtml("div", { id: "legend" }, ...keys, xhtml("div", { id: "outcome" }, ...outcome)),
      this.status,
    );
    const notes = Array.from(written.querySelectorAll(".trust, .remark"), (note) =>
      xhtml("p", { className: note.classList[0] }, note.textContent ?? ""),
    );
    this.notes = xhtml("aside", {}, ...notes);
    written.remove();
    image.removeAttribute("viewBox");
    image.setAttribute("width", "100%");
    if (document.body) this.putIntoPage();
    else this.putIntoImage();
  }

  startSearch() {
    this.search.focus({ preventScroll: true });
    this.search.select();
  }

  /** @param {Element} key */
  legendKey(key) {
    const box = key.children[0];
    const fill = box.getAttribute("fill") ?? "";
    const swatch = xhtml("span", { className: "swatch" });
    swatch.classList.toggle("dashed", box.hasAttribute("stroke"));
    swatch.style.setProperty("--light", fill);
    setDarkFill(swatch, fill);
    return xhtml("span", {}, swatch, key.textContent ?? "");
  }

  /** @param {number} top Where the frames are to begin. */
  moveFrames(top) {
    const distance = top - Number(this.image.dataset.top);
    document.getElementById("frames")?.setAttribute("transform", `translate(0 ${distance})`);
    this.image.setAttribute("height", String(this.height + distance));
  }

  putIntoPage() {
    document.body.prepend(this.bar);
    this.image.before(this.notes);
    this.moveFrames(0);
  }

  /** Nothing in an SVG document can be fixed to the window, so the bar follows the scrolling. */
  putIntoImage() {
    const [notes, bar] = [this.notes, this.bar].map((part) => {
      const holder = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
      holder.setAttribute("width", "100%");
      holder.append(part);
      return this.image.appendChild(holder);
    });
    const layOut = () => {
      const [barHeight, notesHeight] = [this.bar.offsetHeight, this.notes.offsetHeight];
      bar.setAttribute("height", String(barHeight));
      notes.setAttribute("y", String(barHeight));
      notes.setAttribute("height", String(notesHeight));
      this.image.style.scrollPaddingTop = `${barHeight}px`;
      this.moveFrames(barHeight + notesHeight);
    };
    layOut();
    const observer = new ResizeObserver(() => requestAnimationFrame(layOut));
    for (const part of [this.bar, this.notes]) observer.observe(part);
    addEventListener("scroll", () => bar.setAttribute("y", String(scrollY)));
  }
}
