// The samples that pass the filters, and what they add up to along a call tree.

/**
 * For each row, whether its stack holds a function, shown or not.
 * @param {Profile} profile
 * @param {Func} func
 */
function rowsHolding(profile, func) {
  const { caller, place, places } = profile.stacks;
  const pathOfRow = profile.rows.path;
  const holds = new Uint8Array(caller.length);
  for (let path = 1; path < holds.length; path++) {
    holds[path] = holds[caller[path]] | Number(places.func[place[path]] === func.id);
  }
  return new Uint8Array(pathOfRow.length).map((_, row) => holds[pathOfRow[row]]);
}

class Sums {
  /**
   * @param {CallTree} tree
   * @param {Group[]} groups
   * @param {Uint8Array | null} focused Which of their rows are kept. Null for all.
   * @param {Span | null} time
   * @param {boolean} hasCalls
   */
  constructor(tree, groups, focused, time, hasCalls) {
    this.tree = tree;
    this.groups = groups;
    this.focused = focused;
    this.time = time;
    this.self = this.addUp("weight", tree.nodeOfRow, tree.count);
    this.total = tree.sumUpwards(this.self.slice());
    this.whole = this.total[0];
    /** @type {Float64Array | null} */
    this.knownSamples = null;
    this.calls = hasCalls
      ? this.addUp("calls", tree.calledNodes(), tree.count)
      : new Float64Array(tree.count);
    this.calls[0] = 0;
    this.allCalls = hasCalls ? sumOfRange(this.calls, 0, tree.count) : 0;
    this.byLayer = this.splitByLayer();
  }

  /**
   * What has no time is in no range of time.
   * @param {string} column
   * @param {Numbers} targetOfRow Where in the result each row's amount goes.
   * @param {number} size Of the result.
   */
  addUp(column, targetOfRow, size) {
    const sums = new Float64Array(size);
    for (const group of this.groups) this.addGroup(group, column, targetOfRow, sums);
    return sums;
  }

  /**
   * The loop that a drag waits for. Whether a cell is in the range cannot be predicted, so it
   * multiplies and does not branch.
   * @param {Group} group
   * @param {string} column
   * @param {Numbers} targetOfRow
   * @param {Float64Array} sums
   */
  addGroup({ from, to }, column, targetOfRow, sums) {
    const { profile } = this.tree;
    const { rows, cells, firstCell, embedded } = profile;
    const { focused, time } = this;
    const untimed = rows[column];
    const timed = cells[column];
    const { tick } = cells;
    const first = time ? Math.round(time[0] / embedded.tick) : 0;
    const end = time ? Math.round(time[1] / embedded.tick) : embedded.extent[1];
    for (let row = from, cell = firstCell[from]; row < to; row++) {
      let amount = time ? 0 : untimed[row];
      for (const last = firstCell[row + 1]; cell < last; cell++) {
        amount += timed[cell] * (+(tick[cell] >= first) & +(tick[cell] < end));
      }
      if (!focused || focused[row]) sums[targetOfRow[row]] += amount;
    }
    for (let row = from; profile.hasOpenCells && row < to; row++) {
      if (focused && !focused[row]) continue;
      if (column === "samples") sums[targetOfRow[row]] += profile.samplesOpenAt(row, end);
      if (column !== "weight") continue;
      const filled = profile.filledWeight(firstCell[row], firstCell[row + 1], first, end);
      sums[targetOfRow[row]] += filled;
    }
  }

  splitByLayer() {
    const { self, tree } = this;
    const weights = new Float64Array(tree.profile.layers.length);
    for (let node = 0; node < tree.count; node++) weights[tree.layer[node]] += self[node];
    return weights;
  }

  /** By node. Only a tooltip needs them, so a drag does not wait for them. */
  ownSamples() {
    return (this.knownSamples ??= this.addUp("samples", this.tree.nodeOfRow, this.tree.count));
  }

  allSamples() {
    return this.addUp("samples", new Uint32Array(this.tree.nodeOfRow.length), 1)[0];
  }

  /**
   * The weight in and under a node of the stacks that hold a match.
   * @param {number} top
   * @param {Matches} matches
   */
  matchedWeight(top, { covered }) {
    const { self, tree } = this;
    let weight = 0;
    for (let node = top; node < tree.end[top]; node++) weight += covered[node] * self[node];
    return weight;
  }
}
