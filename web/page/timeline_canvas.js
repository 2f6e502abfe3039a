// Lays the timeline out and paints it: a ruler and the sum of all threads, which stay in place,
// and under them a track for each thread, of which only those in sight are painted.

const RULER_HEIGHT = 18;
const OVERVIEW_HEIGHT = 28;
const TRACK_HEIGHT = 18;

/**
 * The smallest of 1, 2, 5, 10, 20… that is at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.max(Math.floor(Math.log10(least)), 0);
  return ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power;
}

/**
 * A time from the start, with the digits that tell it from one a step away.
 * @param {number} time
 * @param {number} step
 */
function formatTime(time, step) {
  const decimals = clamp(9 - Math.floor(Math.log10(step)), 0, 9);
  return `${(time / 1e9).toFixed(decimals)} s`;
}

class TimelineCanvas {
  /**
   * @param {Profile} profile
   * @param {TaskShares} tasks
   */
  constructor(profile, tasks) {
    this.profile = profile;
    this.tasks = tasks;
    this.scroller = byId("timeline");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("tracks"));
    this.fitter = new TextFitter();
    /** @type {Thread[]} Those with a track. One alone has the overview. */
    this.threads = [];
    /** @type {Span} */
    this.span = [0, 1];
    this.chart = new MemoryChart(profile.footprints);
    this.fixedHeight = 0;
    this.left = 0;
    this.width = 0;
    /** @type {Tracks | null} */
    this.tracks = null;
    this.trackInputs = new Inputs();
    this.paintInputs = new Inputs();
    this.heightInputs = new Inputs();
    this.orderInputs = new Inputs();
  }

  /** @param {Analysis} analysis */
  layOut(analysis) {
    const { state, tree, groups, focused, matches } = analysis;
    const { tick, extent } = this.profile.embedded;
    this.threads = analysis.event.hasTimes ? this.tasks.threadsOf(state.process) : [];
    this.fixedHeight = RULER_HEIGHT + (analysis.event.type.memory ? CHART_HEIGHT : OVERVIEW_HEIGHT);
    const count = this.threads.length > 1 ? this.threads.length : 0;
    const room = Math.floor((innerHeight / 4 - this.fixedHeight) / TRACK_HEIGHT);
    const inSight = Math.min(count, clamp(room, 2, 12));
    byId("tracks-extent").style.height = `${this.fixedHeight + count * TRACK_HEIGHT}px`;
    this.scroller.style.maxHeight = `min(70vh, ${this.fixedHeight + count * TRACK_HEIGHT}px)`;
    if (this.heightInputs.changed(inSight, count, this.fixedHeight)) {
      // Half a track shows that there are more.
      this.scroller.style.height = `${this.fixedHeight + (inSight + 0.5) * TRACK_HEIGHT}px`;
    }
    if (this.orderInputs.changed(analysis.event, this.tasks.whole, state.process)) {
      const chosen = this.threads.find(({ key }) => key === state.thread[0]);
      if (chosen) this.scrollTo(chosen);
      else this.scroller.scrollTop = 0;
    }
    const { clientWidth } = this.scroller;
    this.span = state.span ?? [extent[0] * tick, extent[1] * tick];
    this.left = Math.min(210, Math.round(clientWidth / 4));
    this.width = Math.max(clientWidth - this.left - 12, 2) & ~1;
    if (this.trackInputs.changed(tree, groups, focused, matches, ...this.span, this.width)) {
      this.tracks = new Tracks(analysis, this.span, this.width);
    }
  }

  /** @param {number} time */
  xOf(time) {
    const [from, to] = this.span;
    return this.left + clamp((time - from) / (to - from), 0, 1) * this.width;
  }

  /** Times that are picked are multiples of it: round, about a pixel, and whole ticks. */
  step() {
    const pixel = (this.span[1] - this.span[0]) / this.width;
    return Math.max(10 ** Math.floor(Math.log10(pixel)), this.profile.embedded.tick);
  }

  /** @param {number} x */
  timeAt(x) {
    const [from, to] = this.span;
    const time = from + ((x - this.left) / this.width) * (to - from);
    return clamp(Math.round(time / this.step()) * this.step(), from, to);
  }

  /**
   * Null for the ruler and the overview.
   * @param {number} y
   */
  threadAt(y) {
    if (y < this.fixedHeight) return null;
    const track = Math.floor((y - this.fixedHeight + this.scroller.scrollTop) / TRACK_HEIGHT);
    return this.threads[track] ?? null;
  }

  /** @param {Thread} thread */
  scrollTo(thread) {
    const top = this.threads.indexOf(thread) * TRACK_HEIGHT;
    const room = this.scroller.clientHeight - this.fixedHeight - TRACK_HEIGHT;
    this.scroller.scrollTop = clamp(this.scroller.scrollTop, top - room, top);
  }

  /** @param {Analysis} analysis */
  paint(analysis) {
    const { tracks, threads, tasks } = this;
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const { time, thread: keys, process } = analysis.state;
    const looks = [clientWidth, clientHeight, scrollTop, isDark(), devicePixelRatio];
    if (!tracks || !clientHeight || !this.paintInputs.changed(tracks, tasks, time, keys, ...looks))
      return;
    const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
    const chosen = new Set(keys);
    const heaviest = analysis.event.threads.find((one) => !process || one.process.key === process);
    const full = tracks.isTime ? tracks.busyWeight() : tracks.peakOf(heaviest ?? null);
    const first = Math.floor(scrollTop / TRACK_HEIGHT);
    threads.slice(first, first + Math.ceil(clientHeight / TRACK_HEIGHT)).forEach((thread, i) => {
      context.globalAlpha = chosen.size && !chosen.has(thread.key) ? 0.35 : 1;
      const top = this.fixedHeight + (first + i) * TRACK_HEIGHT - scrollTop;
      const share = tasks.shareOf(thread, process);
      this.paintTrack(context, thread, [thread.title, share], [top, TRACK_HEIGHT], full);
    });
    context.globalAlpha = 1;
    context.clearRect(0, 0, clientWidth, this.fixedHeight);
    const count = threads.filter(({ isRest }) => !isRest).length;
    const title = threads.length === 1 ? threads[0].title : formatCountOf(count, "thread");
    const highest = threads.length > 1 ? Math.max(tracks.peakOf(null), full) : full;
    const { memory } = analysis.event.type;
    if (memory) this.chart.paint(context, this, memory);
    else this.paintTrack(context, null, [title, ""], [RULER_HEIGHT, OVERVIEW_HEIGHT], highest);
    this.paintRuler(context);
    this.paintRange(context, time);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Thread | null} thread
   * @param {string[]} texts Its title and its share.
   * @param {number[]} place Its top and its height.
   * @param {number} full
   */
  paintTrack(context, thread, [title, share], [top, height], full) {
    const shareWidth = share && this.left > 150 ? 48 : 0;
    const forms = [title, title.replace(/ \(\d+\)$/, "")];
    context.fillStyle = themeColour("rule");
    fillSharp(context, this.left, top + height - 1, this.width, 1);
    context.fillStyle = themeColour("ink");
    context.fillText(
      this.fitter.fit(context, forms, this.left - shareWidth - 18),
      12,
      top + height / 2,
    );
    context.save();
    context.fillStyle = themeColour("faint-ink");
    context.textAlign = "right";
    if (shareWidth) context.fillText(share, this.left - 8, top + height / 2);
    context.translate(this.left, top + height - 1);
    this.tracks?.paint(context, thread, height - 3, full);
    context.restore();
  }

  /** @param {CanvasRenderingContext2D} context */
  paintRuler(context) {
    const [from, to] = this.span;
    const step = roundStep(((to - from) * 90) / this.width);
    context.fillStyle = themeColour("faint-ink");
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      const [x, text] = [this.xOf(time), formatTime(time, step)];
      fillSharp(context, x, 4, 1, RULER_HEIGHT - 4);
      if (x + context.measureText(text).width < this.left + this.width)
        context.fillText(text, x + 4, 10);
    }
    context.fillStyle = themeColour("loss");
    for (const time of this.profile.losses) {
      if (time >= from && time < to) fillSharp(context, this.xOf(time) - 1, RULER_HEIGHT - 4, 3, 4);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Span | null} range
   */
  paintRange(context, range) {
    if (!range) return;
    const [from, to] = range.map((time) => this.xOf(time));
    const height = this.scroller.clientHeight;
    context.globalAlpha = 0.7;
    context.fillStyle = themeColour("paper");
    context.fillRect(this.left, RULER_HEIGHT, from - this.left, height);
    context.fillRect(to, RULER_HEIGHT, this.left + this.width - to, height);
    context.fillStyle = themeColour("accent");
    context.globalAlpha = 0.2;
    context.fillRect(from, 0, to - from, RULER_HEIGHT);
    context.globalAlpha = 1;
    for (const x of [from, to]) fillSharp(context, x - 1, 0, 2, height);
  }
}
