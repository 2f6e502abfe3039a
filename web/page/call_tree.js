// Merges the stacks of one event into a tree: the root, then processes by name, then a node for
// each frame that is shown. It has no weights, so that narrowing the samples leaves it as it is.

/** Gives each pair of a parent and a label one node. A Map would take several times as long. */
class TreeBuilder {
  count = 1;
  parent = new Uint32Array(1024);
  label = new Uint32Array(1024);
  /** Open addressing, at most half full. The root is nobody's child, so 0 marks a free slot. */
  slots = new Uint32Array(2048);

  /**
   * @param {number} parent
   * @param {number} label
   */
  slotOf(parent, label) {
    const mask = this.slots.length - 1;
    const hash = Math.imul(Math.imul(parent, 0x9e3779b1) ^ label, 0x85ebca6b);
    for (let slot = (hash ^ (hash >>> 15)) & mask; ; slot = (slot + 1) & mask) {
      const node = this.slots[slot];
      if (!node || (this.parent[node] === parent && this.label[node] === label)) return slot;
    }
  }

  /** @param {number} capacity */
  reserve(capacity) {
    if (capacity <= this.parent.length) return;
    const { parent, label } = this;
    const size = 2 ** Math.ceil(Math.log2(capacity));
    (this.parent = new Uint32Array(size)).set(parent);
    (this.label = new Uint32Array(size)).set(label);
    this.slots = new Uint32Array(2 * size);
    for (let node = 1; node < this.count; node++) {
      this.slots[this.slotOf(parent[node], label[node])] = node;
    }
  }

  /**
   * @param {number} parent
   * @param {number} label -1 for a hidden frame, whose parent stands for it.
   */
  child(parent, label) {
    if (label < 0) return parent;
    this.reserve(this.count + 1);
    const slot = this.slotOf(parent, label);
    if (!this.slots[slot]) {
      this.parent[this.count] = parent;
      this.label[this.count] = label;
      this.slots[slot] = this.count++;
    }
    return this.slots[slot];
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
   * @param {number[]} rows
   * @param {State} state
   */
  constructor(profile, rows, state) {
    const { stacks, pathOfRow } = profile.stacksFor(state.allFrames);
    this.profile = profile;
    this.rows = rows;
    this.stacks = stacks;
    this.pathOfRow = pathOfRow;
    this.labels = new Labels(profile);
    /** The id of each place's label, or -1 if it is hidden. */
    this.labelOfPlace = this.labelPlaces(state);
    this.nodeOfRow = new Uint32Array(pathOfRow.length);

    const builder = this.merge();
    const { position, size } = builder.walk();
    this.count = builder.count;
    this.parent = new Uint32Array(this.count);
    this.label = new Uint32Array(this.count);
    this.end = new Uint32Array(this.count);
    for (let node = 0; node < this.count; node++) {
      this.parent[position[node]] = position[builder.parent[node]];
      this.label[position[node]] = builder.label[node];
      this.end[position[node]] = position[node] + size[node];
    }
    for (const row of rows) this.nodeOfRow[row] = position[this.nodeOfRow[row]];
  }

  /** @param {State} state */
  labelPlaces({ without, hide, lines }) {
    const { layers, functions } = this.profile;
    const { places } = this.stacks;
    const hiddenLayers = layers.map(
      (layer) => without.includes(layer.name) || without.includes(layers[layer.countsAs].name),
    );
    return Int32Array.from(places.func, (func, place) =>
      hiddenLayers[places.layer[place]] || hide.includes(functions[func].key)
        ? -1
        : this.labels.ofPlace(places, place, lines).id,
    );
  }

  /** Takes one process after another, so that one note for each path says where it has led. */
  merge() {
    const { caller, place } = this.stacks;
    const { thread } = this.profile.rows;
    const processes = this.labels.ofThreads();
    const builder = new TreeBuilder();
    builder.reserve(caller.length + processes.length);
    const processOfPath = new Int32Array(caller.length).fill(-1);
    const nodeOfPath = new Uint32Array(caller.length);
    const pending = [];
    const rows = [...this.rows].sort((a, b) => processes[thread[a]] - processes[thread[b]]);
    for (const row of rows) {
      const process = processes[thread[row]];
      let path = this.pathOfRow[row];
      for (; path && processOfPath[path] !== process; path = caller[path]) pending.push(path);
      let node = path ? nodeOfPath[path] : builder.child(0, process || -1);
      while ((path = pending.pop() ?? 0)) {
        node = nodeOfPath[path] = builder.child(node, this.labelOfPlace[place[path]]);
        processOfPath[path] = process;
      }
      this.nodeOfRow[row] = node;
    }
    return builder;
  }

  /** @param {number} node */
  labelOf(node) {
    return this.labels.all[this.label[node]];
  }

  /**
   * The layer that the time of a row's samples belongs to.
   * @param {number} row
   */
  layerOfRow(row) {
    return this.profile.layers[this.labelOf(this.nodeOfRow[row]).layer].countsAs;
  }

  /**
   * The time of a hidden function goes to its caller, but its calls go to nobody.
   * @param {number} row
   */
  showsLeafOf(row) {
    const { stacks: whole, pathOfRow } = this.profile.stacksFor(true);
    const leaf = whole.places.func[whole.place[pathOfRow[row]]];
    const shown = this.stacks.place[this.pathOfRow[row]];
    return this.labelOfPlace[shown] >= 0 && this.stacks.places.func[shown] === leaf;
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
