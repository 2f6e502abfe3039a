// What threads did over time, as bars of the layers' colours.

/** The cells of a profile by thread, each thread's in order of time. */
class CellsByThread {
  /** @param {Profile} profile */
  constructor(profile) {
    const threadOfRow = Uint32Array.from(profile.rows.thread, (id) => profile.threadOf[id].id);
    const rowOfCell = profile.cells.row;
    this.starts = new Uint32Array(profile.threadOf.length + 1);
    for (let cell = 0; cell < rowOfCell.length; cell++) this.starts[threadOfRow[rowOfCell[cell]]]++;
    for (let id = 1; id < this.starts.length; id++) this.starts[id] += this.starts[id - 1];
    this.cells = new Uint32Array(rowOfCell.length);
    for (let cell = rowOfCell.length; cell--;) {
      this.cells[--this.starts[threadOfRow[rowOfCell[cell]]]] = cell;
    }
  }

  /** @param {Thread | null} thread Null for all. */
  of(thread) {
    return thread
      ? this.cells.subarray(this.starts[thread.id], this.starts[thread.id + 1])
      : this.cells;
  }
}

class Tracks {
  /**
   * @param {Analysis} analysis
   * @param {CellsByThread} cells
   * @param {Span} span
   * @param {number} width
   */
  constructor({ profile, tree, rows, matches, event }, cells, span, width) {
    this.profile = profile;
    this.cells = cells;
    this.span = span;
    this.barWidth = 2;
    this.barCount = Math.max(Math.floor(width / this.barWidth), 1);
    this.isTime = event.type.unit === "nanoseconds";
    this.hasMatches = Boolean(matches);
    /** A bar is made of bands: what the search matches, and then each layer. -1 is left out. */
    this.bandOfRow = new Int8Array(profile.rows.event.length).fill(-1);
    this.bandCount = profile.layers.length + 1;
    for (const row of rows) {
      this.bandOfRow[row] = matches?.covered[tree.nodeOfRow[row]] ? 0 : tree.layerOfRow(row) + 1;
    }
    /** @type {Map<Thread | null, Float32Array>} */
    this.known = new Map();
  }

  /**
   * The weight in each band of each bar. A weight of time is spread over the time that led to it.
   * @param {Thread | null} thread
   */
  barsOf(thread) {
    let bars = this.known.get(thread);
    if (bars) return bars;
    this.known.set(thread, (bars = new Float32Array(this.barCount * this.bandCount)));
    const { tick, row, weight } = this.profile.cells;
    const { bandOfRow, bandCount, barCount, isTime } = this;
    const [origin, tickLength] = [this.span[0], this.profile.embedded.tick];
    const scale = barCount / (this.span[1] - origin);
    const cells = this.cells.of(thread);
    for (let i = 0; i < cells.length; i++) {
      const cell = cells[i];
      const band = bandOfRow[row[cell]];
      if (band < 0) continue;
      const right = ((tick[cell] + 1) * tickLength - origin) * scale;
      const width = Math.max(isTime ? weight[cell] : 0, tickLength) * scale;
      const left = right - width;
      for (let bar = Math.max(Math.floor(left), 0); bar < right && bar < barCount; bar++) {
        const overlap = Math.min(right, bar + 1) - Math.max(left, bar);
        bars[bar * bandCount + band] += (weight[cell] * overlap) / width;
      }
    }
    return bars;
  }

  /**
   * @param {Float32Array} bars
   * @param {number} bar
   */
  weightOf(bars, bar) {
    let weight = 0;
    for (let band = 0; band < this.bandCount; band++) weight += bars[bar * this.bandCount + band];
    return weight;
  }

  /**
   * The weight of the highest bar.
   * @param {Thread | null} thread
   */
  peakOf(thread) {
    const bars = this.barsOf(thread);
    let peak = 0;
    for (let bar = 0; bar < this.barCount; bar++) peak = Math.max(peak, this.weightOf(bars, bar));
    return peak;
  }

  /** The weight of a bar in which one thread was busy all the time. */
  busyWeight() {
    return (this.span[1] - this.span[0]) / this.barCount;
  }

  /**
   * @param {CanvasRenderingContext2D} context With its origin at the track's bottom left.
   * @param {Thread | null} thread
   * @param {number} height
   * @param {number} full The weight that fills the height.
   */
  paint(context, thread, height, full) {
    const bars = this.barsOf(thread);
    const colours = [themeColour("match-mark"), ...this.profile.layers.map(markColour)];
    const alpha = context.globalAlpha;
    for (let bar = 0; bar < this.barCount; bar++) {
      const weight = this.weightOf(bars, bar);
      const scale = clamp((height * weight) / full, 1.5, height) / weight;
      for (let band = 0, top = 0; weight && band < this.bandCount; band++) {
        const size = bars[bar * this.bandCount + band] * scale;
        if (!size) continue;
        context.globalAlpha = this.hasMatches && band ? alpha * 0.35 : alpha;
        context.fillStyle = colours[band];
        fillSharp(context, bar * this.barWidth, (top -= size), this.barWidth, size);
      }
    }
    context.globalAlpha = alpha;
  }
}
