// The profile that src/formats/flame/html.c embeds, and the call tree made from it.

/**
 * @typedef {object} Layer
 * @property {string} name
 * @property {number} hue
 * @property {number} saturation
 * @property {number} weight Of the samples that end in it.
 *
 * @typedef {object} Label
 * @property {string} name
 * @property {string} text The name, with the file of a Python frame or with a line.
 * @property {number} layer
 * @property {string} module
 * @property {string} source
 *
 * @typedef {object} Profile The lists of numbers have one item for each node, in preorder.
 * @property {string} title
 * @property {string} trust
 * @property {string[]} remarks
 * @property {string} unit
 * @property {Layer[]} layers
 * @property {Label[]} labels
 * @property {number[]} label
 * @property {number[]} depth
 * @property {number[]} self
 * @property {number[]} samples
 */

/** A node is a position in preorder, so all that is under it lies between it and `end[node]`. */
class CallTree {
  /** @param {Profile} profile */
  constructor(profile) {
    const count = profile.depth.length;
    this.profile = profile;
    this.depth = profile.depth;
    this.parent = new Uint32Array(count);
    this.end = Uint32Array.from(profile.depth, (_, node) => node + 1);
    this.total = Float64Array.from(profile.self);
    /** The weight to the left of each node. */
    this.start = new Float64Array(count);

    const path = [0];
    for (let node = 1; node < count; node++) {
      path[this.depth[node]] = node;
      this.parent[node] = path[this.depth[node] - 1];
    }
    for (let node = count - 1; node > 0; node--) {
      const parent = this.parent[node];
      this.total[parent] += this.total[node];
      this.end[parent] = Math.max(this.end[parent], this.end[node]);
    }
    const taken = new Float64Array(count);
    for (let node = 1; node < count; node++) {
      const parent = this.parent[node];
      this.start[node] = this.start[parent] + taken[parent];
      taken[parent] += this.total[node];
    }
  }

  /** @param {number} node */
  labelOf(node) {
    return this.profile.labels[this.profile.label[node]];
  }

  /**
   * @param {number} outer
   * @param {number} node
   */
  contains(outer, node) {
    return outer <= node && node < this.end[outer];
  }

  /**
   * The matching nodes in and under `root` that are not under another one, so that their totals
   * count each sample once.
   * @param {number} root
   * @param {boolean[]} matches By label.
   */
  outermostMatches(root, matches) {
    const found = [];
    for (let node = root; node < this.end[root]; ) {
      if (matches[this.profile.label[node]]) {
        found.push(node);
        node = this.end[node];
      } else {
        node++;
      }
    }
    return found;
  }

  /** @param {number[]} nodes */
  sumOf(nodes) {
    return nodes.reduce((sum, node) => sum + this.total[node], 0);
  }

  /** @param {number} weight */
  formatWeight(weight) {
    const { unit } = this.profile;
    if (unit !== "nanoseconds") {
      return weight.toLocaleString("en-US") + (unit === "count" ? "" : ` ${unit}`);
    }
    const units = ["ns", "µs", "ms", "s"];
    let step = 0;
    for (; weight >= 999.5 && step < units.length - 1; step++) weight /= 1000;
    const decimals = step ? Number(weight < 9.995) + Number(weight < 99.95) : 0;
    return `${weight.toFixed(decimals)} ${units[step]}`;
  }
}
