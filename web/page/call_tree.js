// Merges the stacks of one event into a tree: the root, then processes by name, then a node for
// each key that groups the samples, and one for each frame that is shown. It has no weights, so that
// narrowing the samples leaves it as it is.

/**
 * Gives each pair of a parent and a label one node. Most nodes have one child, which is found
 * without a look-up.
 */
class TreeBuilder {
  /** @param {number} capacity Grows when needed. */
  constructor(capacity) {
    this.count = 1;
    this.parent = new Uint32Array(capacity);
    this.label = new Uint32Array(capacity);
    this.firstChild = new Uint32Array(capacity);
    /** @type {Map<number, Map<number, number>>} By parent and label. */
    this.otherChildren = new Map();
  }

  /**
   * @param {number} parent
   * @param {number} label
   */
  add(parent, label) {
    if (this.count === this.parent.length) {
      for (const column of /** @type {const} */ (["parent", "label", "firstChild"])) {
        const grown = new Uint32Array(2 * this.count);
        grown.set(this[column]);
        this[column] = grown;
      }
    }
    this.parent[this.count] = parent;
    this.label[this.count] = label;
    return this.count++;
  }

  /**
   * @param {number} parent
   * @param {number} label -1 for a hidden frame, whose parent stands for it.
   */
  child(parent, label) {
    if (label < 0) return parent;
    const first = this.firstChild[parent] || this.add(parent, label);
    this.firstChild[parent] = first;
    if (this.label[first] === label) return first;
    let others = this.otherChildren.get(parent);
    if (!others) this.otherChildren.set(parent, (others = new Map()));
    const child = others.get(label) ?? this.add(parent, label);
    others.set(label, child);
    return child;
  }

  /** Each node's position in a walk of the tree, and the size of its subtree. */
  walk() {
    const { count, parent } = this;
    const size = new Uint32Array(count).fill(1);
    for (let node = count - 1; node > 0; node--) size[parent[node]] += size[node];
    const position = new Uint32Array(count);
    const taken = new Uint32Array(count);
    for (let node = 1; node < count; node++) {
      position[node] = position[parent[node]] + 1 + taken[parent[node]];
      taken[parent[node]] += size[node];
    }
    return { position, size };
  }
}

/** A node is a position in preorder, so all that is under it lies between it and `end[node]`. */
class CallTree {
  /**
   * @param {Profile} profile
   * @param {Group[]} groups
   * @param {State} state
   */
  constructor(profile, groups, state) {
    this.profile = profile;
    this.stacks = profile.stacks;
    this.pathOfRow = profile.rows.path;
    this.labels = new Labels(profile);
    /** The id of each place's label, or -1 if it is hidden. */
    this.labelOfPlace = this.labelPlaces(state);
    this.nodeOfRow = new Uint32Array(this.pathOfRow.length);
    /** @type {Map<string, RowValues>} */
    this.knownValues = new Map();
    /** @type {Label[] | null} */
    this.knownLabels = null;

    const builder = this.merge(groups, state.by);
    this.count = builder.count;
    this.parent = new Uint32Array(this.count);
    this.label = new Uint32Array(this.count);
    this.end = new Uint32Array(this.count);
    /** The layer that a node's own time belongs to. */
    this.layer = new Uint8Array(this.count);
    this.putInPreorder(builder);
    /** 0 for none. */
    this.functionOfLabel = Uint32Array.from(this.labels.all, ({ func }) => func?.id ?? 0);
  }

  /** @param {TreeBuilder} builder */
  putInPreorder(builder) {
    const { parent, label, end, layer, nodeOfRow } = this;
    const { position, size } = builder.walk();
    const layers = Uint8Array.from(
      this.labels.all,
      (each) => this.profile.layers[each.layer].countsAs,
    );
    for (let node = 0; node < builder.count; node++) {
      const place = position[node];
      parent[place] = position[builder.parent[node]];
      label[place] = builder.label[node];
      layer[place] = layers[builder.label[node]];
      end[place] = place + size[node];
    }
    for (let row = 0; row < nodeOfRow.length; row++) nodeOfRow[row] = position[nodeOfRow[row]];
  }

  /** @param {State} state */
  labelPlaces({ without, hide, lines, allFrames }) {
    const { layers, functions } = this.profile;
    const { places } = this.stacks;
    const hiddenLayers = layers.map(
      (layer) => without.includes(layer.name) || without.includes(layers[layer.countsAs].name),
    );
    return Int32Array.from(places.func, (func, place) =>
      (places.isHidden[place] && !allFrames) ||
      hiddenLayers[places.layer[place]] ||
      hide.includes(functions[func].key)
        ? -1
        : this.labels.ofPlace(places, place, lines).id,
    );
  }

  /** @param {string} key */
  valuesOf(key) {
    const values = this.knownValues.get(key) ?? new RowValues(this, key);
    this.knownValues.set(key, values);
    return values;
  }

  /**
   * Splits the rows into runs whose stacks hang under the same node.
   * @param {TreeBuilder} builder
   * @param {Group[]} groups
   * @param {string[]} keys
   */
  runsOf(builder, groups, keys) {
    const processes = this.labels.ofThreads();
    const columns = keys.map((key) => ({ key, ...this.valuesOf(key) }));
    /** @type {{top: number, from: number, to: number}[]} */
    const runs = [];
    for (const { embeddedThread, from, to } of groups) {
      const process = builder.child(0, processes[embeddedThread] || -1);
      for (let row = from, end = from; row < to; row = end) {
        end = keys.length ? row + 1 : to;
        while (end < to && columns.every(({ idOfRow }) => idOfRow[end] === idOfRow[row])) end++;
        let top = process;
        for (const { key, values, idOfRow } of columns) {
          top = builder.child(top, this.labels.ofGroup(key, values[idOfRow[row]]).id);
        }
        runs.push({ top, from: row, to: end });
      }
    }
    return runs.sort((a, b) => a.top - b.top);
  }

  /**
   * Takes the stacks under one node after those under another, so that one note for each path says
   * where it has led.
   * @param {Group[]} groups
   * @param {string[]} keys
   */
  merge(groups, keys) {
    const { pathOfRow, nodeOfRow, labelOfPlace } = this;
    const { caller, place } = this.stacks;
    const builder = new TreeBuilder(caller.length + this.profile.threadOf.length);
    const topOfPath = new Int32Array(caller.length).fill(-1);
    const nodeOfPath = new Uint32Array(caller.length);
    const pending = new Uint32Array(caller.length);

    /** @type {(path: number, top: number) => number} */
    const nodeOf = (path, top) => {
      let count = 0;
      for (; topOfPath[path] !== top; path = caller[path]) pending[count++] = path;
      let node = nodeOfPath[path];
      while (count) {
        path = pending[--count];
        node = nodeOfPath[path] = builder.child(node, labelOfPlace[place[path]]);
        topOfPath[path] = top;
      }
      return node;
    };
    for (const { top, from, to } of this.runsOf(builder, groups, keys)) {
      topOfPath[0] = nodeOfPath[0] = top;
      for (let row = from; row < to; row++) nodeOfRow[row] = nodeOf(pathOfRow[row], top);
    }
    return builder;
  }

  /** @param {number} node */
  labelOf(node) {
    return this.labels.all[this.label[node]];
  }

  /** Those of the nodes under the root. */
  shownLabels() {
    if (this.knownLabels) return this.knownLabels;
    const isUsed = new Uint8Array(this.labels.all.length);
    for (let node = 1; node < this.count; node++) isUsed[this.label[node]] = 1;
    return (this.knownLabels = this.labels.all.filter(({ id }) => isUsed[id]));
  }

  /**
   * The node whose calls each row counts. The time of a hidden function goes to its caller, but
   * its calls go to nobody, for which the root stands.
   */
  calledNodes() {
    const { stacks, pathOfRow, labelOfPlace } = this;
    return this.nodeOfRow.map((node, row) =>
      labelOfPlace[stacks.place[pathOfRow[row]]] >= 0 ? node : 0,
    );
  }

  /**
   * Adds what each node has to all the nodes above it, in place.
   * @param {Float64Array} amounts
   */
  sumUpwards(amounts) {
    const { parent } = this;
    for (let node = this.count - 1; node > 0; node--) amounts[parent[node]] += amounts[node];
    return amounts;
  }
}
