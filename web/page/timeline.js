// What the pointer and the keys do in the timeline: they choose a range of time, and threads.

/** In pixels: how near an edge can be taken hold of, and how far a click may slip. */
const GRIP = 4;

class Timeline {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.view = new TimelineCanvas(app.profile, app.analysis.tasks());
    /** @type {{x: number, anchor: number, moved: boolean} | null} */
    this.drag = null;
    /** @type {KeyboardEvent | undefined} */
    this.keyPress = undefined;
    const { canvas, scroller } = this.view;
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) =>
      this.drag ? this.pull(event) : this.hover(event),
    );
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", () => this.endDrag());
    canvas.addEventListener("pointerleave", hideTooltip);
    scroller.addEventListener("scroll", () => this.view.paint(app.analysis));
    new ResizeObserver(() => requestAnimationFrame(() => this.render())).observe(scroller);
  }

  render() {
    const { analysis } = this.app;
    const { hasTimes, type } = analysis.event;
    this.view.scroller.hidden = !(hasTimes || type.memory) || !analysis.state.timeline;
    if (this.view.scroller.hidden) return;
    // Tracks must not change places under the pointer.
    if (!this.isDragging()) this.view.tasks = analysis.tasks();
    this.view.layOut(analysis);
    this.view.paint(analysis);
  }

  isDragging() {
    return this.drag?.moved ?? false;
  }

  endDrag() {
    const hasMoved = this.isDragging();
    this.drag = null;
    if (hasMoved) this.app.render();
  }

  /**
   * The end of the range that stays in place if the other is dragged from here.
   * @param {number} x
   */
  oppositeEnd(x) {
    const { time } = this.app.state;
    const held = time?.findIndex((end) => Math.abs(this.view.xOf(end) - x) <= GRIP) ?? -1;
    return held < 0 ? undefined : time?.[1 - held];
  }

  /** @param {PointerEvent} event */
  press({ button: pressed, offsetX: x, pointerId }) {
    if (pressed) return;
    this.drag = { x, anchor: this.oppositeEnd(x) ?? this.view.timeAt(x), moved: false };
    this.view.canvas.setPointerCapture(pointerId);
    hideTooltip();
  }

  /** @param {PointerEvent} event */
  pull({ offsetX }) {
    const { drag } = this;
    if (!drag || (!drag.moved && Math.abs(offsetX - drag.x) < GRIP)) return;
    const time = this.view.timeAt(offsetX);
    if (time === drag.anchor) return;
    /** @type {Span} */
    const range = [Math.min(time, drag.anchor), Math.max(time, drag.anchor)];
    drag.moved = true;
    this.app.change({ time: range }, drag);
  }

  /** @param {PointerEvent} event */
  release(event) {
    const isClick = this.drag && !this.drag.moved;
    this.endDrag();
    if (!isClick) return;
    if (event.offsetX >= this.view.left) this.app.change({ time: null });
    else
      this.choose(
        this.view.threadAt(event.offsetY),
        event.ctrlKey || event.metaKey || event.shiftKey,
      );
  }

  /**
   * @param {Thread | null} thread
   * @param {boolean} keepOthers
   */
  choose(thread, keepOthers) {
    const chosen = this.app.state.thread;
    const others = keepOthers ? chosen.filter((key) => key !== thread?.key) : [];
    const isDropped =
      !thread || (chosen.includes(thread.key) && (keepOthers || chosen.length === 1));
    this.app.change({ thread: isDropped ? others : [...others, thread.key] });
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { view } = this;
    const { analysis } = this.app;
    const thread = view.threadAt(event.offsetY);
    const isOnName = event.offsetX < view.left;
    const isOnEdge = this.oppositeEnd(event.offsetX) !== undefined;
    view.canvas.style.cursor = isOnEdge ? "ew-resize" : isOnName ? "pointer" : "crosshair";
    const time = view.timeAt(event.offsetX);
    const isNearLoss = this.app.profile.losses.some(
      (loss) => Math.abs(view.xOf(loss) - event.offsetX) <= GRIP,
    );
    const { memory } = analysis.event.type;
    const tasks = analysis.tasks();
    /** @type {(weightOf: (each: Thread) => number) => string} */
    const sum = (weightOf) =>
      analysis.amount(
        (thread ? [thread] : tasks.threadsOf(analysis.state.process)).reduce(
          (all, each) => all + weightOf(each),
          0,
        ),
      );
    const facts = definitionList([
      ...(memory && !thread && !isOnName ? view.chart.factsAt(time) : []),
      ["Earlier", [...(thread?.names ?? [])].slice(-6, -1).join(", ")],
      ["Process", thread?.process.title ?? ""],
      [analysis.state.time ? "In the range" : "In all", sum((each) => tasks.weightOf(each))],
      ["Running", analysis.event.hasWaiting ? sum((each) => tasks.runningOf(each)) : ""],
      [
        "At",
        isOnName
          ? ""
          : formatTime(time, view.step()) + (isNearLoss ? ", where samples were lost" : ""),
      ],
    ]);
    const hint = isOnName
      ? "Click to show only it; with Ctrl, to add it"
      : memory && memory.figure !== "alloc"
        ? "Drag to see what was allocated in a range and never freed"
        : "Drag to narrow every view";
    showTooltip(event, [
      element("b", thread?.title ?? "All threads"),
      facts,
      element("p.faint", hint),
    ]);
  }

  /**
   * Moves the ends of the range by so many twentieths of what is shown.
   * @param {number} start
   * @param {number} end
   * @param {unknown} gesture
   */
  nudge(start, end, gesture) {
    const [from, to] = this.view.span;
    const unit = Math.ceil((to - from) / 20 / this.view.step()) * this.view.step();
    const { time } = this.app.state;
    /** @type {Span} */
    const range = time
      ? [time[0] + start * unit, Math.min(time[1] + end * unit, to)]
      : [from, from + unit];
    if (range[0] >= from && range[0] < range[1]) this.app.change({ time: range }, gesture);
  }

  /**
   * @param {number} step
   * @param {unknown} gesture
   */
  stepThread(step, gesture) {
    const { threads } = this.view;
    const position = threads.findIndex(({ key }) => key === this.app.state.thread[0]);
    const thread = threads[Math.min(position + step, threads.length - 1)];
    if (thread) this.view.scrollTo(thread);
    this.app.change({ thread: thread ? [thread.key] : [] }, gesture);
  }

  /**
   * Each press of a key is a step, however long it is held.
   * @param {KeyboardEvent} event
   */
  gestureOf(event) {
    return event.repeat ? this.keyPress : (this.keyPress = event);
  }

  /** @returns {Actions} */
  actions() {
    return {
      ArrowLeft: (event) => this.nudge(event.shiftKey ? 0 : -1, -1, this.gestureOf(event)),
      ArrowRight: (event) => this.nudge(event.shiftKey ? 0 : 1, 1, this.gestureOf(event)),
      ArrowUp: (event) => this.stepThread(-1, this.gestureOf(event)),
      ArrowDown: (event) => this.stepThread(1, this.gestureOf(event)),
    };
  }
}
