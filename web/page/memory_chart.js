// The heap and the resident size over time. It takes the place of the timeline's overview.

const CHART_HEIGHT = 104;

/** The columns of the profile's footprints, in the order in which they are painted. */
const CHART_SERIES = [
  { column: "heap", title: "Heap", colour: "accent" },
  { column: "mapped", title: "Own mappings", colour: "string" },
  { column: "resident", title: "Resident", colour: "warning" },
];

class MemoryChart {
  /** @param {Table} footprints With time, heap, mapped and resident, in order of time. */
  constructor(footprints) {
    this.footprints = footprints;
    const highest = CHART_SERIES.map(({ column }) => Math.max(0, ...footprints[column]));
    this.series = CHART_SERIES.filter((_, id) => !id || highest[id]);
    this.highest = Math.max(...highest, 1);
    /** Reserved address space can dwarf all that is in use, so it sets the scale only when shown. */
    this.highestInUse = Math.max(highest[0], highest[2], 1);
  }

  /**
   * Each series' title and size at a time.
   * @param {number} time
   * @returns {[string, string][]}
   */
  factsAt(time) {
    const at = this.footprints.time.findLastIndex((each) => each <= time);
    return this.series.map(({ column, title }) => [
      title,
      formatSize(this.footprints[column][at] ?? 0),
    ]);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimelineCanvas} view
   * @param {MemoryEvent} event
   */
  paint(context, view, { pool, peakTime }) {
    const [top, bottom] = [RULER_HEIGHT + 16, RULER_HEIGHT + CHART_HEIGHT - 2];
    const full = pool === "mapped" ? this.highest : this.highestInUse;
    /** @type {(size: number) => number} */
    const yOf = (size) => bottom - Math.min(size / full, 1) * (bottom - top);
    context.save();
    context.fillStyle = themeColour("rule");
    fillSharp(context, view.left, bottom, view.width, 1);
    fillSharp(context, view.left, top, view.width, 1);
    this.series.forEach(({ column, title, colour }, id) => {
      context.fillStyle = context.strokeStyle = themeColour(colour);
      this.trace(context, view, column, yOf);
      context.lineWidth = 1.5;
      context.stroke();
      context.globalAlpha = column === pool ? 0.18 : 0;
      context.fill();
      context.globalAlpha = 1;
      fillSharp(context, 12, top + 18 * (id + 1), 14, 3);
      context.fillStyle = themeColour("ink");
      context.fillText(title, 32, top + 18 * (id + 1) + 1);
    });
    context.fillStyle = themeColour("faint-ink");
    context.textAlign = "right";
    context.fillText(formatSize(full), view.left - 8, top);
    context.fillText("0", view.left - 8, bottom - 4);
    if (peakTime >= view.span[0] && peakTime <= view.span[1]) {
      this.markPeak(context, view, peakTime, bottom);
    }
    context.restore();
  }

  /**
   * Makes a path of steps, which starts and ends on the axis.
   * @param {CanvasRenderingContext2D} context
   * @param {TimelineCanvas} view
   * @param {string} column
   * @param {(size: number) => number} yOf
   */
  trace(context, view, column, yOf) {
    const { time, [column]: sizes } = this.footprints;
    context.beginPath();
    context.moveTo(view.xOf(time[0]), yOf(0));
    const first = Math.max(time.findLastIndex((each) => each <= view.span[0]), 0);
    let x = 0;
    for (let i = first; i < time.length && time[i] <= view.span[1]; i++) {
      x = view.xOf(time[i + 1] ?? time[i]);
      context.lineTo(view.xOf(time[i]), yOf(sizes[i]));
      context.lineTo(x, yOf(sizes[i]));
    }
    if (x) context.lineTo(x, yOf(0));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimelineCanvas} view
   * @param {number} time
   * @param {number} bottom
   */
  markPeak(context, view, time, bottom) {
    const x = view.xOf(time);
    const isLate = x > view.left + view.width / 2;
    context.fillStyle = themeColour("loss");
    fillSharp(context, x, RULER_HEIGHT + 2, 1, bottom - RULER_HEIGHT - 2);
    context.textAlign = isLate ? "right" : "left";
    context.fillText(`Peak, at ${formatDuration(time)}`, x + (isLate ? -5 : 5), RULER_HEIGHT + 8);
  }
}

/**
 * A peak is a moment, and has no part in a range of time. So choosing a range shows what was
 * allocated in it and never freed, and choosing a peak lets go of the range.
 * @param {State} state
 * @param {Profile} profile
 * @param {boolean} isEventChosen
 * @returns {State}
 */
function withoutRangeOfPeak(state, { events }, isEventChosen) {
  const { memory } = events[state.event];
  if (!state.time || memory?.figure !== "peak") return state;
  const event = events.findIndex(
    (other) =>
      other.unit === "bytes" && other.memory?.figure === "inuse" && other.memory.pool === memory.pool,
  );
  return isEventChosen || event < 0 ? { ...state, time: null } : { ...state, event, ...NO_ZOOM };
}
