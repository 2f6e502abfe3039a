// The profile as src/formats/html embeds it, and the same made ready for look-up.

/**
 * @typedef {object} Layer
 * @property {string} name
 * @property {number} hue
 * @property {number} saturation
 * @property {number} countsAs The layer that gets its share of the time.
 * @property {boolean} isCode
 *
 * @typedef {object} EventType
 * @property {string} name
 * @property {string} unit
 * @property {string} trust "2,997 samples, 3.00 s of cpu-clock, 99.9% of stacks complete, …"
 * @property {string[]} remarks
 *
 * @typedef {object} SourceFile
 * @property {string} file
 * @property {string} note Why there is no text, or why it may not be what ran.
 * @property {[number, string[]][]} excerpts Each with the number of its first line.
 *
 * @typedef {object} Embedded Files and modules are positions in `paths`.
 * @property {string} title
 * @property {[string, string][]} facts
 * @property {Layer[]} layers
 * @property {number} processLayer
 * @property {number} waitingLayer
 * @property {string[]} advice By kind of gap.
 * @property {EventType[]} events
 * @property {{allFrames: boolean, lines: boolean}} defaults
 * @property {number} tick The nanoseconds to which times are rounded down.
 * @property {[number, number]} extent In ticks.
 * @property {([number, number, string, string] | null)[]} threads Pid and tid, and their names.
 * @property {string[]} paths
 * @property {string[]} names Of the functions.
 * @property {PackedTable} functions
 * @property {{places: PackedTable, paths: PackedTable}[]} stacks
 * @property {PackedTable} rows
 * @property {PackedTable} cells
 * @property {SourceFile[] | null} sources
 */

/**
 * @typedef {object} Func
 * @property {number} id
 * @property {string} name
 * @property {string} key Names it in the URL.
 * @property {string} module
 * @property {string} file
 * @property {number} line
 * @property {number} layer
 * @property {string} advice For a frame that stands for missing ones.
 *
 * @typedef {object} Stacks A path is a place under another path. Path 0 is empty.
 * @property {Record<string, Float64Array>} places By column: func, layer, file and line.
 * @property {Uint32Array} caller By path. It is less than the path.
 * @property {Uint32Array} place By path.
 *
 * @typedef {object} Process
 * @property {string} key
 * @property {string} title
 * @property {Set<string>} names
 *
 * @typedef {object} Thread One thread, under all the names that it has had.
 * @property {number} id
 * @property {string} key
 * @property {string} title
 * @property {Set<string>} names
 * @property {Process} process
 */

/** The row whose cells count lost samples. It belongs to no event. */
const LOSS_ROW = 0;

/** @param {Embedded} embedded */
async function readFunctions({ names, functions, paths, advice }) {
  const { module, file, line, layer, gap } = await unpackTable(functions);
  /** @type {Map<string, number>} */
  const namesakes = new Map();
  return names.map((name, id) => {
    const earlier = namesakes.get(name) ?? 0;
    namesakes.set(name, earlier + 1);
    return {
      id,
      name,
      key: earlier ? `${name}~${earlier + 1}` : name,
      module: paths[module[id]],
      file: paths[file[id]],
      line: line[id],
      layer: layer[id],
      advice: advice[gap[id]],
    };
  });
}

/**
 * @param {Set<string>} names
 * @param {number} id Negative if the input has none.
 */
function titleOfTask(names, id) {
  const name = [...names].filter(Boolean).slice(-2).join(" → ") || "[unknown]";
  return id < 0 ? name : `${name} (${id})`;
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
  return embedded.threads.map((row) => {
    const [pid, tid, processName, name] = row ?? [-1, -1, "", ""];
    const processKey = pid < 0 ? processName || "-" : String(pid);
    const process = processes.get(processKey) ?? { key: processKey, title: "", names: new Set() };
    processes.set(processKey, process);
    process.title = titleOfTask(process.names.add(processName), pid);

    const key = `${processKey}/${tid < 0 ? name : tid}`;
    const id = threads.size;
    const thread = threads.get(key) ?? { id, key, title: "", names: new Set(), process };
    threads.set(key, thread);
    thread.title = titleOfTask(thread.names.add(name || processName), tid);
    return thread;
  });
}

/**
 * @param {Embedded["stacks"][number]} packed
 * @returns {Promise<Stacks>}
 */
async function readStacks(packed) {
  const [places, paths] = await Promise.all([packed.places, packed.paths].map(unpackTable));
  const caller = new Uint32Array(paths.distance);
  for (let path = 0; path < caller.length; path++) caller[path] = path - caller[path];
  return { places, caller, place: new Uint32Array(paths.place) };
}

class Profile {
  /** @param {Embedded} embedded */
  static async load(embedded) {
    const [functions, stacks, rows, cells] = await Promise.all([
      readFunctions(embedded),
      Promise.all(embedded.stacks.map(readStacks)),
      unpackTable(embedded.rows),
      unpackTable(embedded.cells),
    ]);
    for (let cell = 1; cell < cells.tick.length; cell++) cells.tick[cell] += cells.tick[cell - 1];
    return new Profile(embedded, functions, stacks, rows, cells);
  }

  /**
   * @param {Embedded} embedded
   * @param {Func[]} functions
   * @param {Stacks[]} stacks As shown at first and, if that differs, with the interpreter's frames.
   * @param {Record<string, Float64Array>} rows By column: event, thread, waiting, path and
   *   wholePath, which tell rows apart, and the weight, samples and calls that have no time.
   * @param {Record<string, Float64Array>} cells In order of time: tick, row, weight, samples, calls.
   */
  constructor(embedded, functions, stacks, rows, cells) {
    this.embedded = embedded;
    this.layers = embedded.layers;
    this.events = embedded.events;
    this.stacks = stacks;
    this.rows = rows;
    this.cells = cells;
    this.functions = functions;
    this.functionsByKey = new Map(functions.slice(1).map((func) => [func.key, func]));
    this.threadOf = readThreads(embedded);
    this.sources = new Map(embedded.sources?.map((source) => [source.file, source]));
    /** The times at which samples were lost. */
    this.losses = cells.tick
      .filter((_, cell) => cells.row[cell] === LOSS_ROW)
      .map((tick) => tick * embedded.tick);
  }

  /**
   * The table of stacks to use, and each row's path in it.
   * @param {boolean} allFrames
   */
  stacksFor(allFrames) {
    return allFrames && this.stacks.length > 1
      ? { stacks: this.stacks[1], pathOfRow: this.rows.wholePath }
      : { stacks: this.stacks[0], pathOfRow: this.rows.path };
  }

  /** @param {number} row */
  threadOfRow(row) {
    return this.threadOf[this.rows.thread[row]];
  }

  /**
   * The position of the first cell at or after a tick.
   * @param {number} tick
   */
  firstCellFrom(tick) {
    let [low, high] = [0, this.cells.tick.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.cells.tick[middle] < tick) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
