// Works out the numbers that every view shows, from the profile and the reader's choices.

/** One event before any filter: its groups, and its threads from the busiest process down. */
class EventScope {
  /**
   * @param {Profile} profile
   * @param {number} event
   */
  constructor(profile, event) {
    const { firstCell } = profile;
    this.type = profile.events[event];
    this.groups = profile.groups.filter((group) => group.event === event);
    this.hasTimes = this.groups.some(({ from, to }) => firstCell[from] < firstCell[to]);
    this.hasCalls = this.groups.some((group) => profile.sumOf(group, "calls"));
    this.hasWaiting = this.groups.some((group) => group.isWaiting);

    this.whole = 0;
    /** @type {Map<Thread | Process, number>} */
    this.weights = new Map();
    for (const group of this.groups) {
      const weight = profile.sumOf(group, "weight");
      this.whole += weight;
      for (const task of [group.thread, group.thread.process]) {
        this.weights.set(task, this.weightOf(task) + weight);
      }
    }
    this.threads = [...new Set(profile.threadOf)].filter((thread) => this.weights.has(thread));
    this.threads.sort(
      (a, b) =>
        this.weightOf(b.process) - this.weightOf(a.process) ||
        Number(a.process.key) - Number(b.process.key) ||
        compareText(a.process.key, b.process.key) ||
        this.weightOf(b) - this.weightOf(a),
    );
    this.processes = [...new Set(this.threads.map((thread) => thread.process))];
  }

  /** @param {Thread | Process} task */
  weightOf(task) {
    return this.weights.get(task) ?? 0;
  }
}

/** Each part is taken over from the analysis before, unless what it depends on has changed. */
class Analysis {
  /**
   * @param {Profile} profile
   * @param {State} state
   * @param {Analysis} [before]
   */
  constructor(profile, state, before) {
    /** @type {(...keys: (keyof State)[]) => Analysis | undefined} */
    const same = (...keys) =>
      keys.every((key) => JSON.stringify(before?.state[key]) === JSON.stringify(state[key]))
        ? before
        : undefined;
    /** @type {(keyof State)[]} */
    const shape = ["event", "allFrames", "lines", "without", "hide", "by"];
    /** @type {(keyof State)[]} */
    const kept = ["event", "process", "state"];
    const focus = profile.functionsByKey.get(state.focus);

    this.profile = profile;
    this.state = state;
    /** @type {EventScope} */
    this.event = same("event")?.event ?? new EventScope(profile, state.event);
    /** @type {CallTree} */
    this.tree = same(...shape)?.tree ?? new CallTree(profile, this.event.groups, state);
    /** @type {Group[]} Those that the timeline shows, whichever threads are chosen in it. */
    this.groups = same(...kept)?.groups ?? this.keptGroups();
    /** @type {Uint8Array | null} By row. */
    this.focused =
      same("focus", "where", ...(state.where.length ? shape : []))?.focused ??
      rowsMeeting(this.tree, state.where, focus ? rowsHolding(profile, focus) : null);
    /** @type {Sums} */
    this.sums =
      same(...shape, ...kept, "focus", "where", "thread", "time")?.sums ??
      new Sums(this.tree, this.chosenGroups(), this.focused, state.time, this.event.hasCalls);
    /** @type {Matches | null} */
    this.matches =
      same(...shape, "search")?.matches ??
      (state.search ? new Matches(this.tree, state.search) : null);
  }

  /** The event's threads, of the chosen process if there is one. */
  offeredThreads() {
    const { process } = this.state;
    return this.event.threads.filter((thread) => !process || thread.process.key === process);
  }

  /**
   * The values that the event has for a key, with their weights, the largest first.
   * @param {string} key
   */
  valuesOf(key) {
    const { values, idOfRow } = this.tree.valuesOf(key);
    const { groups } = this.event;
    const weights = new Sums(this.tree, groups, null, null, false).addUp(
      "weight",
      idOfRow,
      values.length,
    );
    const all = values.map((value, id) => ({ value, weight: weights[id] }));
    return all.filter(({ weight }) => weight).sort((a, b) => b.weight - a.weight);
  }

  keptGroups() {
    const { process, state } = this.state;
    return this.event.groups.filter(
      ({ thread, isWaiting }) =>
        (!process || thread.process.key === process) &&
        state !== (isWaiting ? "running" : "waiting"),
    );
  }

  chosenGroups() {
    const chosen = new Set(this.state.thread);
    return this.groups.filter(({ thread }) => !chosen.size || chosen.has(thread.key));
  }

  /** @param {number} weight */
  share(weight) {
    return formatShare(weight, this.sums.whole);
  }

  /** @param {number} weight */
  amount(weight) {
    return formatWeight(weight, this.event.type.unit);
  }

  /**
   * "40.0% (4.00 ms)"
   * @param {number} weight
   */
  describe(weight) {
    return weight ? `${this.share(weight)} (${this.amount(weight)})` : "0%";
  }
}
