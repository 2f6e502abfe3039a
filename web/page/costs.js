// The cost of functions, of the calls between them and of their lines, whatever the path to them.
// A sample counts once towards a total, however often recursion puts the thing on its stack.

/**
 * @typedef {object} Cost
 * @property {Func} func
 * @property {number} self
 * @property {number} total
 * @property {number} calls
 * @property {number} recursiveCalls Those that were made while it was on the stack.
 * @property {{file: string, line: number, weight: number}} [costliestLine]
 *
 * @typedef {{self: number, total: number, lastPath: number}} LineCost
 */

class CostList {
  /** @param {Sums} sums */
  constructor(sums) {
    const count = sums.tree.profile.functions.length;
    this.sums = sums;
    this.self = new Float64Array(count);
    this.total = new Float64Array(count);
    this.calls = new Float64Array(count);
    this.outerCalls = new Float64Array(count);
    /** The nodes before it are in the total already. */
    this.countedUpTo = new Uint32Array(count);
  }

  /**
   * Nodes must come in preorder.
   * @param {number} func
   * @param {number} node
   */
  add(func, node) {
    const { tree, self, total, calls } = this.sums;
    this.self[func] += self[node];
    this.calls[func] += calls[node];
    if (node < this.countedUpTo[func]) return;
    this.outerCalls[func] += calls[node];
    this.total[func] += total[node];
    this.countedUpTo[func] = tree.end[node];
  }

  /**
   * @param {Func} func
   * @returns {Cost}
   */
  of(func) {
    const { id } = func;
    const [self, total, calls] = [this.self[id], this.total[id], this.calls[id]];
    return { func, self, total, calls, recursiveCalls: calls - this.outerCalls[id] };
  }

  /** The largest first. */
  sorted() {
    return this.sums.tree.profile.functions
      .filter(({ id }) => id && (this.total[id] || this.calls[id]))
      .map((func) => this.of(func))
      .sort((a, b) => b.total - a.total || b.calls - a.calls);
  }
}

/** @param {Sums} sums */
function functionCosts(sums) {
  const { functionOfLabel, label, count } = sums.tree;
  const costs = new CostList(sums);
  for (let node = 1; node < count; node++) costs.add(functionOfLabel[label[node]], node);
  return costs.sorted();
}

/**
 * The author's functions, as src/analysis/costs/own_costs.c has them: `self` is that of the samples
 * in which each is the innermost of them. So it includes libraries, but no garbage collection.
 * @param {Sums} sums
 */
function ownCosts(sums) {
  const { stacks, pathOfRow, labelOfPlace, profile } = sums.tree;
  const { caller, place, places } = stacks;
  const weights = sums.addUp("weight", pathOfRow, caller.length);
  const chargedPlace = new Int32Array(caller.length).fill(-1);
  const weightOfPlace = new Float64Array(labelOfPlace.length);
  for (let path = 1; path < caller.length; path++) {
    const { isOwn, isCollector } = profile.functions[places.func[place[path]]];
    if (labelOfPlace[place[path]] < 0 || !(isOwn || isCollector))
      chargedPlace[path] = chargedPlace[caller[path]];
    else if (isOwn) chargedPlace[path] = place[path];
    if (chargedPlace[path] >= 0) weightOfPlace[chargedPlace[path]] += weights[path];
  }
  const costs = functionCosts(sums).filter(({ func }) => func.isOwn);
  const costOf = new Map(costs.map((cost) => [cost.func.id, Object.assign(cost, { self: 0 })]));
  weightOfPlace.forEach((weight, at) => {
    const cost = costOf.get(places.func[at]);
    if (!cost) return;
    cost.self += weight;
    const [file, line] = [profile.embedded.paths[places.file[at]], places.line[at]];
    // A trace has the time between calls on the first line, where it was not spent.
    const isTrue = line && !(sums.allCalls && line === cost.func.line);
    if (isTrue && weight > (cost.costliestLine?.weight ?? 0))
      cost.costliestLine = { file, line, weight };
  });
  return costs;
}

/**
 * @param {Sums} sums
 * @param {Func} func
 */
function costsAround(sums, func) {
  const { functionOfLabel, label, parent, count } = sums.tree;
  const [own, callers, callees] = [new CostList(sums), new CostList(sums), new CostList(sums)];
  for (let node = 1; node < count; node++) {
    const caller = functionOfLabel[label[parent[node]]];
    const callee = functionOfLabel[label[node]];
    if (caller === func.id) callees.add(callee, node);
    if (callee !== func.id) continue;
    callers.add(caller, node);
    own.add(callee, node);
  }
  return { own: own.of(func), callers: callers.sorted(), callees: callees.sorted() };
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
  const weights = sums.addUp("weight", pathOfRow, caller.length);
  for (let whole = 1; whole < weights.length; whole++) {
    const weight = weights[whole];
    if (!weight || !nearest[whole]) continue;
    let leaf = whole;
    while (leaf && labelOfPlace[place[leaf]] < 0) leaf = caller[leaf];
    for (let path = nearest[leaf]; path; path = nearest[caller[path]]) {
      const [file, line] = [fileNames[places.file[place[path]]], places.line[place[path]]];
      const lines = files.get(file) ?? new Map();
      const cost = lines.get(line) ?? { self: 0, total: 0, lastPath: -1 };
      files.set(file, lines.set(line, cost));
      if (path === leaf) cost.self += weight;
      if (cost.lastPath !== whole) cost.total += weight;
      cost.lastPath = whole;
    }
  }
  return files;
}
