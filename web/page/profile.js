// The profile as src/formats/html embeds it, and the same made ready for look-up.

/**
 * @typedef {object} Layer
 * @property {string} name
 * @property {number} hue
 * @property {number} saturation
 * @property {number} countsAs The layer that gets its share of the time.
 * @property {boolean} isCode
 * @property {boolean} isWaiting
 *
 * @typedef {object} EventType
 * @property {string} name
 * @property {string} unit
 * @property {string} trust "2,997 samples, 3.00 s of cpu-clock, 99.9% of stacks complete, …"
 * @property {boolean} hasStretches Its cells have the time that passed in their ticks.
 * @property {string[]} remarks
 * @property {MemoryEvent} [memory] Where the profile has footprints.
 *
 * @typedef {object} MemoryEvent
 * @property {string} figure "peak", "inuse" or "alloc"
 * @property {string} pool "heap" or "mapped"
 * @property {number} peakTime Of the pool, in nanoseconds from the start.
 *
 * @typedef {object} SourceFile
 * @property {string} file
 * @property {string} note Why there is no text, or why it may not be what ran.
 * @property {[number, string[]][]} excerpts Each with the number of its first line.
 *
 * @typedef {object} Embedded Files, modules and packages are positions in `paths`.
 * @property {string} title
 * @property {[string, string][]} facts
 * @property {Layer[]} layers
 * @property {number} processLayer
 * @property {string[]} advice By kind of gap.
 * @property {EventType[]} events
 * @property {{allFrames: boolean, lines: boolean, by: string[]}} defaults
 * @property {number} tick The nanoseconds to which times are rounded down.
 * @property {[number, number]} extent In ticks.
 * @property {([number, number, string, string] | null)[]} threads Pid and tid, and their names.
 * @property {string[]} labelKeys
 * @property {string[][]} labelSets Each has a value for each key, or "".
 * @property {string[]} paths
 * @property {string} ownPackage The installed package that counts as the reader's code, or "".
 * @property {string[]} names Of the functions.
 * @property {PackedTable} functions
 * @property {boolean} hasInterpreter Its own frames are in the stacks, and can be shown.
 * @property {{places: PackedTable, paths: PackedTable}} stacks
 * @property {PackedTable} groups
 * @property {PackedTable} rows
 * @property {PackedTable} cells
 * @property {PackedTable} losses
 * @property {PackedTable} footprints The sizes in bytes at some times, in nanoseconds.
 * @property {SourceFile[] | null} sources
 * @property {CodePiece[]} instructions
 */

/**
 * @typedef {object} Func
 * @property {number} id
 * @property {string} name
 * @property {string} key Names it in the URL, and is the same in another run.
 * @property {string} module
 * @property {string} moduleName Its value for the key `module`.
 * @property {string} package
 * @property {boolean} isPackaged In a Python package, which also has the builtins that it calls.
 * @property {string} file
 * @property {string} origin As much of its module's path, or else its file's, as tells it from namesakes.
 * @property {number} line
 * @property {number} layer
 * @property {boolean} isSystem Of the kernel or a standard library, or no code at all.
 * @property {boolean} isOwn Written by the author of a Python program.
 * @property {boolean} isCollector Where a garbage collection begins.
 * @property {string} advice For a frame that stands for missing ones.
 *
 * @typedef {object} Stacks A path is a place under another path. Path 0 is empty.
 * @property {Table} places With func, layer, file, line and isHidden, which marks the
 *   interpreter's own frames.
 * @property {Numbers} caller By path. It is less than the path.
 * @property {Numbers} place By path.
 *
 * @typedef {object} Process
 * @property {string} key
 * @property {string} title With its latest name.
 *
 * @typedef {object} Thread One thread, under all the names that it has had.
 * @property {string} key
 * @property {string} title
 * @property {Set<string>} names
 * @property {boolean} isRest It only holds the time of its process that no known thread has.
 * @property {Process} process
 *
 * @typedef {object} Group The rows of one event, embedded thread, state and set of labels.
 * @property {number} event
 * @property {number} embeddedThread
 * @property {Thread} thread
 * @property {boolean} isWaiting
 * @property {number} labels
 * @property {number} from
 * @property {number} to
 */

/**
 * Sets each origin to the shortest ending of its path that no namesake's other path has.
 * @param {Func[]} namesakes
 */
function shortenOrigins(namesakes) {
  let left = namesakes;
  for (let parts = 1; left.length; parts++) {
    /** @type {Map<string, Set<string>>} */
    const paths = new Map();
    for (const func of left) {
      const path = func.module || func.file;
      func.origin = path.split("/").slice(-parts).join("/");
      paths.set(func.origin, (paths.get(func.origin) ?? new Set()).add(path));
    }
    left = left.filter((func) => parts < 8 && (paths.get(func.origin)?.size ?? 0) > 1);
  }
}

/**
 * Functions that differ only in their lines get those in their keys.
 * @param {Func[]} functions
 */
function separateKeys(functions) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { key } of functions) counts.set(key, (counts.get(key) ?? 0) + 1);
  for (const func of functions.filter(({ key }) => counts.get(key) !== 1)) {
    func.key += `-${func.line}`;
    const earlier = counts.get(func.key) ?? 0;
    counts.set(func.key, earlier + 1);
    if (earlier) func.key += `-${earlier}`;
  }
}

/** @param {Embedded} embedded */
async function readFunctions({ names, functions, paths, advice }) {
  const table = await unpackTable(functions);
  const { module, title, pack, isPackaged, file, line, layer, gap } = table;
  /** @type {Map<string, Func[]>} */
  const byName = new Map();
  const all = names.map((name, id) => {
    const namesakes = byName.get(name) ?? [];
    const func = {
      id,
      name,
      key: table.identity[id].toString(36),
      module: paths[module[id]],
      moduleName: paths[title[id]],
      package: paths[pack[id]],
      isPackaged: isPackaged[id] > 0,
      file: paths[file[id]],
      origin: "",
      line: line[id],
      layer: layer[id],
      isSystem: table.isSystem[id] > 0,
      isOwn: table.isOwn[id] > 0,
      isCollector: table.isCollector[id] > 0,
      advice: advice[gap[id]],
    };
    namesakes.push(func);
    byName.set(name, namesakes);
    return func;
  });
  byName.forEach(shortenOrigins);
  separateKeys(all);
  return all;
}

/**
 * @param {string} name
 * @param {number} id Negative if the input has none.
 */
function titleOfTask(name, id) {
  return (name || "[unknown]") + (id < 0 ? "" : ` (${id})`);
}

/**
 * The thread that each embedded one belongs to. A new name or an exec makes a new embedded one.
 * @param {Embedded} embedded
 */
function readThreads(embedded) {
  /** @type {Map<string, Process>} */
  const processes = new Map();
  /** @type {Map<string, Thread>} */
  const threads = new Map();
  const withThreads = new Set(embedded.threads.map((row) => (row && row[1] >= 0 ? row[0] : null)));
  return embedded.threads.map((row) => {
    const [pid, tid, processName, name] = row ?? [-1, -1, "", ""];
    const processKey = pid < 0 ? processName || "-" : String(pid);
    const process = processes.get(processKey) ?? { key: processKey, title: "" };
    processes.set(processKey, process);
    process.title = titleOfTask(processName, pid);

    const isRest = tid < 0 && withThreads.has(pid);
    const key = `${processKey}/${tid < 0 ? name : tid}`;
    const thread = threads.get(key) ?? { key, title: "", names: new Set(), isRest, process };
    threads.set(key, thread);
    thread.names.add(name);
    thread.title = titleOfTask(name || processName, tid) + (isRest ? ", any thread" : "");
    return thread;
  });
}

/**
 * @param {Embedded["stacks"]} packed
 * @returns {Promise<Stacks>}
 */
async function readStacks(packed) {
  const [places, paths] = await Promise.all([packed.places, packed.paths].map(unpackTable));
  const caller = paths.distance;
  for (let path = 0; path < caller.length; path++) caller[path] = path - caller[path];
  return { places, caller, place: paths.place };
}

class Profile {
  /** @param {Embedded} embedded */
  static async load(embedded) {
    const { groups, rows, cells, losses, footprints } = embedded;
    const [functions, stacks, tables] = await Promise.all([
      readFunctions(embedded),
      readStacks(embedded.stacks),
      Promise.all([groups, rows, cells, losses, footprints].map(unpackTable)),
    ]);
    return new Profile(embedded, functions, stacks, tables);
  }

  /**
   * @param {Embedded} embedded
   * @param {Func[]} functions
   * @param {Stacks} stacks
   * @param {Table[]} tables
   */
  constructor(embedded, functions, stacks, [groups, rows, cells, losses, footprints]) {
    this.embedded = embedded;
    this.layers = embedded.layers;
    this.events = embedded.events;
    this.stacks = stacks;
    this.functions = functions;
    this.functionsByKey = new Map(functions.slice(1).map((func) => [func.key, func]));
    this.threadOf = readThreads(embedded);
    this.sources = new Map(embedded.sources?.map((source) => [source.file, source]));
    this.footprints = footprints;
    /** The times at which samples were lost. */
    this.losses = Array.from(losses.tick, (tick) => tick * embedded.tick);

    /** A stack of a group: its path, and the weight, samples and calls without a time. */
    this.rows = rows;
    this.rowCount = embedded.rows.count;
    /**
     * The weight, samples and calls of a row in one tick. Each of `open` stretches of time, such as
     * waits, also fills the ticks between it and the next cell.
     */
    this.cells = cells;
    this.hasOpenCells = embedded.cells.columns.open[0] > 0;
    /** By row. Its cells end where those of the next begin. */
    this.firstCell = new Uint32Array(this.rowCount + 1);
    /** @type {Group[]} */
    this.groups = Array.from(groups.firstRow, (from, id) => ({
      event: groups.event[id],
      embeddedThread: groups.thread[id],
      thread: this.threadOf[groups.thread[id]],
      isWaiting: groups.waiting[id] > 0,
      labels: groups.labels[id],
      from,
      to: groups.firstRow[id + 1] ?? this.rowCount,
    }));
    this.undoDistances();
  }

  undoDistances() {
    const { rows, firstCell, rowCount } = this;
    for (const { from, to } of this.groups) accumulate(rows.path, from, to);
    firstCell.set(rows.cells, 1);
    accumulate(firstCell, 0, rowCount + 1);
    const { tick } = this.cells;
    for (let row = 0; row < rowCount; row++) accumulate(tick, firstCell[row], firstCell[row + 1]);
  }

  /**
   * All that a group has of the weight or the calls, at any time.
   * @param {Group} group
   * @param {"weight" | "calls"} column
   */
  sumOf({ from, to }, column) {
    const [first, end] = [this.firstCell[from], this.firstCell[to]];
    const filled = column === "weight" ? this.filledWeight(first, end, 0, Infinity) : 0;
    const timed = sumOfRange(this.cells[column], first, end) + filled;
    return sumOfRange(this.rows[column], from, to) + timed;
  }

  /**
   * The weight that open stretches have between some cells, within a range of ticks.
   * @param {number} firstCell
   * @param {number} endCell
   * @param {number} firstTick
   * @param {number} endTick
   */
  filledWeight(firstCell, endCell, firstTick, endTick) {
    const { open, tick } = this.cells;
    let ticks = 0;
    for (let cell = firstCell; this.hasOpenCells && cell < endCell; cell++) {
      if (!open[cell]) continue;
      const length = Math.min(tick[cell + 1], endTick) - Math.max(tick[cell] + 1, firstTick);
      if (length > 0) ticks += open[cell] * length;
    }
    return ticks * this.embedded.tick;
  }

  /**
   * The samples of a row that begin before a tick, and end in it or later.
   * @param {number} row
   * @param {number} at
   */
  samplesOpenAt(row, at) {
    const { open, tick, samples } = this.cells;
    const [first, end] = [this.firstCell[row], this.firstCell[row + 1]];
    let next = first;
    while (next < end && tick[next] < at) next++;
    // The stretches of a trace are no samples.
    return next > first ? Math.min(open[next - 1], sumOfRange(samples, next, end)) : 0;
  }

  /** @param {string} key */
  threadWith(key) {
    return this.threadOf.find((thread) => thread.key === key);
  }

  /** @param {string} key */
  processWith(key) {
    return this.threadOf.find(({ process }) => process.key === key)?.process;
  }
}
