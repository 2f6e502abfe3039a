// The keys by which samples can be grouped and kept, as with --by and --where, and their values.

/** @type {Record<string, (group: Group, profile: Profile) => string>} */
const TASK_KEYS = {
  process: (group, { embedded }) => embedded.threads[group.embeddedThread]?.[2] ?? "",
  pid: (group, { embedded }) => idAsText(embedded.threads[group.embeddedThread]?.[0]),
  thread: (group, { embedded }) => embedded.threads[group.embeddedThread]?.[3] ?? "",
  tid: (group, { embedded }) => idAsText(embedded.threads[group.embeddedThread]?.[1]),
};

/** @type {Record<string, (leaf: Func) => string>} Of the innermost function that is shown. */
const CODE_KEYS = {
  module: (leaf) => leaf.moduleName,
  package: (leaf) => leaf.package,
  file: (leaf) => leaf.file,
  function: (leaf) => leaf.name,
};

/** @param {number} id Negative if the input has none. */
function idAsText(id = -1) {
  return id < 0 ? "" : String(id);
}

/** @param {Profile} profile */
function keysOf({ embedded }) {
  const builtIn = [...Object.keys(TASK_KEYS), ...Object.keys(CODE_KEYS)];
  return [...new Set([...embedded.labelKeys, ...builtIn])];
}

/**
 * A key has no "=" on the command line, but another tool's label may.
 * @param {string} condition "KEY=VALUE"
 * @param {Profile} profile
 */
function keyOfCondition(condition, profile) {
  const keys = keysOf(profile).filter((key) => condition.startsWith(`${key}=`));
  return keys.sort((a, b) => b.length - a.length)[0] ?? "";
}

/**
 * For each path, the id of the innermost function that the tree shows of it.
 * @param {CallTree} tree
 * @param {boolean} prefersPackaged
 */
function leavesOfPaths({ profile, stacks, labelOfPlace }, prefersPackaged) {
  const { caller, place, places } = stacks;
  const leaves = new Uint32Array(caller.length);
  for (let path = 1; path < leaves.length; path++) {
    const at = place[path];
    const isShown = labelOfPlace[at] >= 0 && profile.layers[places.layer[at]].isCode;
    const [own, outer] = [places.func[at], leaves[caller[path]]];
    const yields =
      prefersPackaged && profile.functions[outer].isPackaged && !profile.functions[own].isPackaged;
    leaves[path] = isShown && !yields ? own : outer;
  }
  return leaves;
}

/** The value that each row has for one key. */
class RowValues {
  /**
   * @param {CallTree} tree It need not have its nodes yet.
   * @param {string} key
   */
  constructor(tree, key) {
    const { profile, pathOfRow } = tree;
    const { labelKeys, labelSets } = profile.embedded;
    /** @type {Map<string, number>} "" stands for no value. */
    this.ids = new Map();
    this.idOfRow = new Uint32Array(pathOfRow.length);
    const column = labelKeys.indexOf(key);
    if (column < 0 && Object.hasOwn(CODE_KEYS, key)) {
      const leaves = leavesOfPaths(tree, key === "package");
      const ids = profile.functions.map((func) => this.idOf(CODE_KEYS[key](func)));
      this.idOfRow = this.idOfRow.map((_, row) => ids[leaves[pathOfRow[row]]]);
    } else {
      for (const group of profile.groups) {
        const value = column < 0 ? TASK_KEYS[key](group, profile) : labelSets[group.labels][column];
        this.idOfRow.fill(this.idOf(value), group.from, group.to);
      }
    }
    this.values = [...this.ids.keys()];
  }

  /** @param {string} value */
  idOf(value) {
    const id = this.ids.get(value) ?? this.ids.size;
    this.ids.set(value, id);
    return id;
  }
}

/**
 * For each row, whether it meets every condition and is among those that are kept already.
 * @param {CallTree} tree
 * @param {string[]} conditions
 * @param {Uint8Array | null} kept Null for all.
 */
function rowsMeeting(tree, conditions, kept) {
  for (const condition of conditions) {
    const key = keyOfCondition(condition, tree.profile);
    const { ids, idOfRow } = tree.valuesOf(key);
    const wanted = ids.get(condition.slice(key.length + 1));
    const before = kept;
    kept = Uint8Array.from(idOfRow, (id, row) => Number(id === wanted && (!before || before[row])));
  }
  return kept;
}
