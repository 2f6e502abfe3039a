// What the nodes of a call tree stand for.

/**
 * @typedef {object} Label
 * @property {number} id
 * @property {string} key The same in every tree of a profile and in another run, for the URL.
 * @property {string} name
 * @property {string} suffix The file of a Python frame, or a line: " (app.py:7)".
 * @property {number} layer
 * @property {number} shade
 * @property {Func | null} func Null for the root, a process and a group.
 * @property {number} line 0 unless functions are split by line.
 * @property {string} source
 * @property {string[]} [forms] Its text, ever shorter. Made when it is first painted.
 * @property {Subject} [subject] Made for the first search.
 */

/**
 * A key is that of a function, then "I" if it is inlined, "L" with its line, and "F" with its file
 * if that is not the function's. That of a process starts with "P", and that of a group with "G".
 * @param {string} key
 */
function functionPartOf(key) {
  return key.replace(/[A-Z].*/, "");
}

/**
 * A dot would end a key in the URL.
 * @param {string} text
 */
function withoutDots(text) {
  return text.replaceAll("%", "%25").replaceAll(".", "%2E");
}

class Labels {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    /** @type {Label[]} The first is the root's. */
    this.all = [];
    /** @type {Map<string, Label>} */
    this.byKey = new Map();
    /** @type {Set<string>} The function parts of the keys. */
    this.functions = new Set();
    this.intern("", "all", profile.embedded.processLayer);
  }

  /**
   * @param {string} key
   * @param {string} name
   * @param {number} layer
   */
  intern(key, name, layer) {
    let label = this.byKey.get(key);
    if (!label) {
      const [id, shade] = [this.all.length, shadeOf(name)];
      label = { id, key, name, suffix: "", layer, shade, func: null, line: 0, source: "" };
      this.all.push(label);
      this.byKey.set(key, label);
    }
    return label;
  }

  /**
   * For each embedded thread, the id of its process's label, which namesakes share. That is the
   * root's if the input has no processes.
   */
  ofThreads() {
    const { threads, processLayer } = this.profile.embedded;
    return threads.map((thread) => {
      const name = thread?.[2] || "[unknown]";
      return thread ? this.intern(`P${withoutDots(name)}`, name, processLayer).id : 0;
    });
  }

  /**
   * Named as the frames of --by are.
   * @param {string} key
   * @param {string} value
   */
  ofGroup(key, value) {
    const name = value ? `[${key}=${value}]` : `[no ${key}]`;
    return this.intern(`G${withoutDots(name)}`, name, this.profile.embedded.processLayer);
  }

  /**
   * @param {Stacks["places"]} places
   * @param {number} place
   * @param {boolean} lines
   */
  ofPlace(places, place, lines) {
    const func = this.profile.functions[places.func[place]];
    const layer = places.layer[place];
    const line = lines ? places.line[place] : 0;
    const inlined = layer === func.layer ? "" : "I";
    const file = line ? this.profile.embedded.paths[places.file[place]] : func.file;
    const where = (line ? `L${line}` : "") + (file === func.file ? "" : `F${withoutDots(file)}`);
    const key = func.key + inlined + where;
    const label = this.intern(key, func.name, layer);
    if (!label.func) {
      this.functions.add(functionPartOf(key));
      label.func = func;
      label.line = line;
      label.source = formatPlace(file, line || func.line);
      // A Python function has a file where others have a module.
      const shown = !func.module && file === func.file ? func.origin : baseName(file);
      if (file && (line || !func.module)) label.suffix = ` (${formatPlace(shown, line)})`;
    }
    return label;
  }
}
