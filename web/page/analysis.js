// Works out the numbers that every view shows, from the profile and the reader's choices.

/** One event before any filter: its groups, and its threads from the heaviest down. */
class EventScope {
  /**
   * @param {Profile} profile
   * @param {number} event
   */
  constructor(profile, event) {
    const { firstCell, rows, embedded } = profile;
    this.type = profile.events[event];
    this.groups = profile.groups.filter((group) => group.event === event);
    // Samples that are all at the start come from an input without times.
    this.hasTimes =
      embedded.extent[1] > 1 && this.groups.some(({ from, to }) => firstCell[from] < firstCell[to]);
    this.hasUntimed = this.groups.some(({ from, to }) =>
      [rows.weight, rows.calls].some((column) => sumOfRange(column, from, to)),
    );
    this.hasCalls = this.groups.some((group) => profile.sumOf(group, "calls"));
    this.hasWaiting = this.groups.some((group) => group.isWaiting);

    this.whole = 0;
    /** @type {Map<Thread, number>} */
    const weights = new Map();
    for (const group of this.groups) {
      const weight = profile.sumOf(group, "weight");
      this.whole += weight;
      weights.set(group.thread, (weights.get(group.thread) ?? 0) + weight);
    }
    this.threads = [...weights].sort((a, b) => b[1] - a[1]).map(([thread]) => thread);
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
    this.withFocus = same("focus")?.withFocus ?? (focus ? rowsHolding(profile, focus) : null);
    /** @type {Uint8Array | null} Those of them that also meet the conditions. */
    this.focused =
      same("focus", "where", ...(state.where.length ? shape : []))?.focused ??
      rowsMeeting(this.tree, state.where, this.withFocus);
    /** @type {Sums} */
    this.sums =
      same(...shape, ...kept, "focus", "where", "thread", "time")?.sums ??
      new Sums(this.tree, this.chosenGroups(), this.focused, state.time, this.event.hasCalls);
    /** @type {Matches | null} */
    this.matches =
      same(...shape, "search")?.matches ??
      (state.search.trim() ? new Matches(this.tree, state.search) : null);
    /** @type {TaskShares | null} */
    this.knownTasks = same(...shape, "state", "focus", "where", "time")?.knownTasks ?? null;
  }

  /** A drag does not ask for them, and so does not wait for them. */
  tasks() {
    return (this.knownTasks ??= new TaskShares(this));
  }

  /**
   * The values that a key has, with their weights, the largest first.
   * @param {string} key
   * @param {string[]} conditions In place of those of the state.
   */
  valuesOf(key, conditions) {
    const { values, idOfRow } = this.tree.valuesOf(key);
    const rows = rowsMeeting(this.tree, conditions, this.withFocus);
    const sums = new Sums(this.tree, this.chosenGroups(), rows, this.state.time, false);
    const weights = sums.addUp("weight", idOfRow, values.length);
    const all = values.map((value, id) => ({ value, weight: weights[id] }));
    return all.filter(({ weight }) => weight).sort((a, b) => b.weight - a.weight);
  }

  keptGroups() {
    const { process, state } = this.state;
    return this.event.groups.filter(
      (group) => (!process || group.thread.process.key === process) && isInState(group, state),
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
