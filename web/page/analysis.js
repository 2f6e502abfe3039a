// Works out the numbers that every view shows, from the profile and the reader's choices.

/** The samples that pass the filters, added up along a tree. */
class Sums {
  /**
   * @param {CallTree} tree
   * @param {number[]} rows
   * @param {Span | null} time
   */
  constructor(tree, rows, time) {
    const amounts = Sums.ofRows(tree.profile, time);
    this.tree = tree;
    this.rows = rows;
    this.weightOfRow = amounts.weight;
    this.self = new Float64Array(tree.count);
    this.ownSamples = new Float64Array(tree.count);
    this.calls = new Float64Array(tree.count);
    this.byLayer = tree.profile.layers.map(() => 0);
    this.allCalls = 0;
    for (const row of rows) {
      const node = tree.nodeOfRow[row];
      const calls = amounts.calls[row] && tree.showsLeafOf(row) ? amounts.calls[row] : 0;
      this.self[node] += amounts.weight[row];
      this.ownSamples[node] += amounts.samples[row];
      this.calls[node] += calls;
      this.allCalls += calls;
      this.byLayer[tree.layerOfRow(row)] += amounts.weight[row];
    }
    this.total = tree.sumUpwards(this.self.slice());
    this.samples = tree.sumUpwards(this.ownSamples.slice());
    this.whole = this.total[0];
  }

  /**
   * What has no time is in no range of time.
   * @param {Profile} profile
   * @param {Span | null} time
   */
  static ofRows(profile, time) {
    const { rows, cells, embedded } = profile;
    const [first, end] = (time ?? [0, Infinity]).map((t) =>
      profile.firstCellFrom(t / embedded.tick),
    );
    const [weight, samples, calls] = ["weight", "samples", "calls"].map((column) => {
      const sums = time ? new Float64Array(rows.event.length) : rows[column].slice();
      const [rowOfCell, amounts] = [cells.row, cells[column]];
      for (let cell = first; cell < end; cell++) sums[rowOfCell[cell]] += amounts[cell];
      return sums;
    });
    return { weight, samples, calls };
  }
}

/** Where a search matches. */
class Matches {
  /**
   * @param {CallTree} tree
   * @param {string} query
   */
  constructor(tree, query) {
    const matches = matcherFor(query);
    this.byLabel = Uint8Array.from(tree.labels.all, ({ id, name, suffix }) =>
      Number(id > 0 && (matches(name) || (suffix !== "" && matches(name + suffix)))),
    );
    /** Whether a node matches, or one above it. */
    this.covered = new Uint8Array(tree.count);
    for (let node = 1; node < tree.count; node++) {
      this.covered[node] = this.byLabel[tree.label[node]] | this.covered[tree.parent[node]];
    }
  }
}

/**
 * The rows whose stack holds a function, shown or not.
 * @param {Profile} profile
 * @param {number[]} rows
 * @param {Func} func
 */
function rowsHolding(profile, rows, func) {
  const { stacks, pathOfRow } = profile.stacksFor(true);
  const holds = new Uint8Array(stacks.caller.length);
  for (let path = 1; path < holds.length; path++) {
    holds[path] =
      holds[stacks.caller[path]] | Number(stacks.places.func[stacks.place[path]] === func.id);
  }
  return rows.filter((row) => holds[pathOfRow[row]]);
}

/** One event before any filter: its rows, and its threads from the busiest process down. */
class EventScope {
  /**
   * @param {Profile} profile
   * @param {number} event
   */
  constructor(profile, event) {
    const { rows, cells } = profile;
    const { weight, calls } = Sums.ofRows(profile, null);
    this.type = profile.events[event];
    this.rows = [...rows.event.keys()].filter(
      (row) => row !== LOSS_ROW && rows.event[row] === event,
    );
    this.hasTimes = cells.row.some((row) => row !== LOSS_ROW && rows.event[row] === event);
    this.hasCalls = this.rows.some((row) => calls[row]);
    this.hasWaiting = this.rows.some((row) => rows.waiting[row]);
    this.whole = this.rows.reduce((sum, row) => sum + weight[row], 0);

    /** @type {Map<Thread | Process, number>} */
    this.weights = new Map();
    for (const row of this.rows) {
      const thread = profile.threadOfRow(row);
      this.weights.set(thread, this.weightOf(thread) + weight[row]);
      this.weights.set(thread.process, this.weightOf(thread.process) + weight[row]);
    }
    this.threads = [...new Set(profile.threadOf)].filter((thread) => this.weights.has(thread));
    this.threads.sort(
      (a, b) =>
        this.weightOf(b.process) - this.weightOf(a.process) ||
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
    const shape = ["event", "allFrames", "lines", "without", "hide"];
    /** @type {(keyof State)[]} */
    const kept = ["event", "process", "state", "focus"];

    this.profile = profile;
    this.state = state;
    /** @type {EventScope} */
    this.event = same("event")?.event ?? new EventScope(profile, state.event);
    /** @type {CallTree} */
    this.tree = same(...shape)?.tree ?? new CallTree(profile, this.event.rows, state);
    /** @type {number[]} The rows that the timeline shows: of any thread, and at any time. */
    this.rows = same(...kept)?.rows ?? this.keptRows();
    /** @type {Sums} */
    this.sums =
      same(...shape, ...kept, "thread", "time")?.sums ??
      new Sums(this.tree, this.rowsOfChosenThreads(), state.time);
    /** @type {Matches | null} */
    this.matches =
      same(...shape, "search")?.matches ??
      (state.search ? new Matches(this.tree, state.search) : null);
  }

  keptRows() {
    const { profile, state } = this;
    const rows = this.event.rows.filter(
      (row) =>
        (!state.process || profile.threadOfRow(row).process.key === state.process) &&
        state.state !== (profile.rows.waiting[row] ? "running" : "waiting"),
    );
    const focus = profile.functionsByKey.get(state.focus);
    return focus ? rowsHolding(profile, rows, focus) : rows;
  }

  rowsOfChosenThreads() {
    const chosen = new Set(this.state.thread);
    if (!chosen.size) return this.rows;
    return this.rows.filter((row) => chosen.has(this.profile.threadOfRow(row).key));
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
