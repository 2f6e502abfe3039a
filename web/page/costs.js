// The cost of functions, of the calls between them and of their lines, whatever the path to them.
// A sample counts once towards a total, however often recursion puts the thing on its stack.

/**
 * @typedef {object} Cost
 * @property {Func} func
 * @property {number} self
 * @property {number} total
 * @property {number} calls
 * @property {boolean} matched By the search.
 * @property {number} countedUpTo The nodes before it are in `total` already.
 *
 * @typedef {{self: number, total: number, lastRow: number}} LineCost
 */

class CostList {
  /** @param {Sums} sums */
  constructor(sums) {
    this.sums = sums;
    /** @type {(Cost | undefined)[]} */
    this.byFunction = new Array(sums.tree.profile.functions.length).fill(undefined);
  }

  /**
   * Nodes must come in preorder.
   * @param {Func} func
   * @param {number} node
   */
  add(func, node) {
    const { tree, total, calls } = this.sums;
    const cost = (this.byFunction[func.id] ??= {
      func,
      self: 0,
      total: 0,
      calls: 0,
      matched: false,
      countedUpTo: 0,
    });
    cost.calls += calls[node];
    if (node >= cost.countedUpTo) {
      cost.total += total[node];
      cost.countedUpTo = tree.end[node];
    }
    return cost;
  }

  /** The largest first. */
  sorted() {
    return this.byFunction
      .filter((cost) => cost !== undefined)
      .filter((cost) => cost.total || cost.calls)
      .sort((a, b) => b.total - a.total || b.calls - a.calls);
  }
}

/**
 * @param {Sums} sums
 * @param {Matches | null} matches
 * @param {Func} [only]
 */
function functionCosts(sums, matches, only) {
  const { tree } = sums;
  const costs = new CostList(sums);
  for (let node = 1; node < tree.count; node++) {
    if (!sums.total[node] && !sums.calls[node]) continue;
    const { func } = tree.labelOf(node);
    if (!func || (only && func !== only)) continue;
    const cost = costs.add(func, node);
    cost.self += sums.self[node];
    if (matches?.byLabel[tree.label[node]]) cost.matched = true;
  }
  return costs.sorted();
}

/**
 * @param {Sums} sums
 * @param {Func} func
 */
function neighboursOf(sums, func) {
  const { tree } = sums;
  const [callers, callees] = [new CostList(sums), new CostList(sums)];
  for (let node = 1; node < tree.count; node++) {
    const caller = tree.labelOf(tree.parent[node]).func;
    const callee = tree.labelOf(node).func;
    if (callee === func && caller) callers.add(caller, node);
    if (caller === func && callee) callees.add(callee, node);
  }
  return { callers: callers.sorted(), callees: callees.sorted() };
}

/**
 * @param {Sums} sums
 * @param {Func} func
 * @returns {Map<string, Map<number, LineCost>>} By file and then line. Line 0 is an unknown one.
 */
function lineCosts(sums, func) {
  const { stacks, pathOfRow, labelOfPlace } = sums.tree;
  const { caller, place, places } = stacks;
  const fileNames = sums.tree.profile.embedded.paths;
  /** For each path, the longest start of it that ends in the function. */
  const nearest = new Uint32Array(caller.length);
  for (let path = 1; path < caller.length; path++) {
    const isOwn = places.func[place[path]] === func.id && labelOfPlace[place[path]] >= 0;
    nearest[path] = isOwn ? path : nearest[caller[path]];
  }
  /** @type {Map<string, Map<number, LineCost>>} */
  const files = new Map();
  for (const row of sums.rows) {
    const weight = sums.weightOfRow[row];
    let leaf = weight && nearest[pathOfRow[row]] ? pathOfRow[row] : 0;
    while (leaf && labelOfPlace[place[leaf]] < 0) leaf = caller[leaf];
    for (let path = nearest[leaf]; path; path = nearest[caller[path]]) {
      const [file, line] = [fileNames[places.file[place[path]]], places.line[place[path]]];
      const lines = files.get(file) ?? new Map();
      const cost = lines.get(line) ?? { self: 0, total: 0, lastRow: -1 };
      files.set(file, lines.set(line, cost));
      if (path === leaf) cost.self += weight;
      if (cost.lastRow !== row) cost.total += weight;
      cost.lastRow = row;
    }
  }
  return files;
}
