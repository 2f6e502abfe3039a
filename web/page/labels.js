// What the nodes of a call tree stand for.

/**
 * @typedef {object} Label
 * @property {number} id
 * @property {string} key The same in every tree of a profile, for the URL.
 * @property {string} name
 * @property {string} suffix The file of a Python frame, or a line: " (app.py:7)".
 * @property {number} layer
 * @property {number} shade
 * @property {Func | null} func Null for the root, a process and a group.
 * @property {number} line 0 unless functions are split by line.
 * @property {string} source
 * @property {string[]} [forms] Its text, ever shorter. Made when it is first painted.
 */

/**
 * A key is a function's id in base 36, then "I" if it is inlined, and "L" and "F" with its line and
 * file. That of a process starts with "P", and that of a group with "G".
 * @param {string} key
 */
function functionPartOf(key) {
  return key.replace(/[A-Z].*/, "");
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
    /** @type {Map<string, number>} */
    const firstThreads = new Map();
    return threads.map((thread, id) => {
      if (!thread) return 0;
      const name = thread[2] || "[unknown]";
      if (!firstThreads.has(name)) firstThreads.set(name, id);
      return this.intern(`P${firstThreads.get(name)}`, name, processLayer).id;
    });
  }

  /**
   * Named as the frames of --by are. A dot would end the key in the URL.
   * @param {string} key
   * @param {string} value
   */
  ofGroup(key, value) {
    const name = value ? `[${key}=${value}]` : `[no ${key}]`;
    const escaped = name.replaceAll("%", "%25").replaceAll(".", "%2E");
    return this.intern(`G${escaped}`, name, this.profile.embedded.processLayer);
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
    const key = func.id.toString(36) + inlined + (line ? `L${line}F${places.file[place]}` : "");
    const label = this.intern(key, func.name, layer);
    if (!label.func) {
      const file = line ? this.profile.embedded.paths[places.file[place]] : func.file;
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
