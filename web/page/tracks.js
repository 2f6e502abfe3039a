// What threads did over time, as bars of the layers' colours.

class Tracks {
  /**
   * @param {Analysis} analysis
   * @param {Span} span
   * @param {number} width
   */
  constructor(analysis, span, width) {
    this.analysis = analysis;
    this.span = span;
    this.barWidth = 2;
    this.barCount = Math.max(Math.floor(width / this.barWidth), 1);
    /** A bar is made of bands: what the search matches, and then each layer. */
    this.bandCount = analysis.profile.layers.length + 1;
    this.isTime = analysis.event.type.unit === "nanoseconds";
    /** @type {Map<Thread | null, Float32Array>} */
    this.known = new Map();
  }

  /**
   * The weight in each band of each bar.
   * @param {Thread | null} thread Null for all.
   */
  barsOf(thread) {
    let bars = this.known.get(thread);
    if (bars) return bars;
    this.known.set(thread, (bars = new Float32Array(this.barCount * this.bandCount)));
    for (const group of this.analysis.groups) {
      if (!thread || group.thread === thread) this.addGroup(bars, group);
    }
    return bars;
  }

  /**
   * A sample of CPU time is spread over the time that led up to it.
   * @param {Float32Array} bars
   * @param {Group} group
   */
  addGroup(bars, { from, to }) {
    const { profile, tree, focused, matches, event } = this.analysis;
    const { firstCell } = profile;
    const { tick, weight, open } = profile.cells;
    const { bandCount, barCount } = this;
    const [origin, tickLength] = [this.span[0], profile.embedded.tick];
    const scale = barCount / (this.span[1] - origin);
    const isSpread = this.isTime && !event.type.hasStretches;
    /** @type {(band: number, end: number, length: number, amount: number) => void} */
    const spread = (band, end, length, amount) => {
      const [right, width] = [(end - origin) * scale, length * scale];
      const left = right - width;
      for (let bar = Math.max(Math.floor(left), 0); bar < right && bar < barCount; bar++) {
        const overlap = Math.min(right, bar + 1) - Math.max(left, bar);
        bars[bar * bandCount + band] += (amount * overlap) / width;
      }
    };
    for (let row = from; row < to; row++) {
      if (focused && !focused[row]) continue;
      const node = tree.nodeOfRow[row];
      const band = matches?.covered[node] ? 0 : tree.layer[node] + 1;
      for (let cell = firstCell[row]; cell < firstCell[row + 1]; cell++) {
        const end = (tick[cell] + 1) * tickLength;
        spread(band, end, Math.max(isSpread ? weight[cell] : 0, tickLength), weight[cell]);
        const filled = open[cell] ? tick[cell + 1] * tickLength - end : 0;
        if (filled) spread(band, end + filled, filled, filled * open[cell]);
      }
    }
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
    const { profile, matches } = this.analysis;
    const colours = [themeColour("match-mark"), ...profile.layers.map(markColour)];
    const alpha = context.globalAlpha;
    const tops = new Float32Array(this.barCount);
    const scales = tops.map((_, bar) => {
      const weight = this.weightOf(bars, bar);
      return weight && clamp((height * weight) / full, 1.5, height) / weight;
    });
    colours.forEach((colour, band) => {
      context.globalAlpha = matches?.any && band ? alpha * 0.35 : alpha;
      context.fillStyle = colour;
      for (let bar = 0; bar < this.barCount; bar++) {
        const size = bars[bar * this.bandCount + band] * scales[bar];
        if (size) fillSharp(context, bar * this.barWidth, (tops[bar] -= size), this.barWidth, size);
      }
    });
    context.globalAlpha = alpha;
  }
}
