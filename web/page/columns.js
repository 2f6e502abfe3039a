// The columns of the tables of functions.

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} [hint]
 * @property {(analysis: Analysis) => boolean} [isShown]
 * @property {(a: Cost, b: Cost) => number} compare In the order that a first click gives.
 * @property {(cost: Cost, analysis: Analysis, room: number) => HTMLElement} cell `room` is the
 *   number of characters that fit in the column of names.
 */

/**
 * @param {number} weight
 * @param {Analysis} analysis
 */
function weightCell(weight, analysis) {
  const amount = formatWeightBriefly(weight, analysis.event.type.unit);
  const parts = weight ? [analysis.share(weight), amount] : [];
  const cell = element("span.weight", ...parts.map((text) => element("span", text)));
  cell.title = analysis.amount(weight);
  return withBar(cell, weight, analysis.sums.whole);
}

/**
 * @param {Func} func
 * @param {Profile} profile
 * @param {number} room In characters.
 */
function nameCell(func, profile, room) {
  const cell = element("span.name", swatch(profile.layers[func.layer]), shortName(func.name, room));
  cell.title = func.name;
  return cell;
}

/**
 * The names of assemblies differ at their ends.
 * @param {Func} func
 */
function shortOrigin(func) {
  const { origin } = func;
  return origin.endsWith(".dll") ? shortName(origin.replace(/\.dll$/, ""), 18) : origin;
}

/**
 * The total counts an instant once, however deep the recursion, and so must the calls.
 * @param {Cost} cost
 */
function weightPerCall({ total, calls, recursiveCalls }) {
  return calls > recursiveCalls ? total / (calls - recursiveCalls) : 0;
}

/**
 * @param {Cost} cost
 * @param {Analysis} analysis
 */
function lineCell({ costliestLine }, analysis) {
  if (!costliestLine) return element("span");
  const { file, line, weight } = costliestLine;
  const excerpts = analysis.profile.sources.get(file)?.excerpts ?? [];
  const text = excerpts.map(([first, lines]) => lines[line - first]).find(Boolean) ?? "";
  const cell = element(
    "span",
    element("span.share", analysis.share(weight)),
    element("span.faint", formatPlace(baseName(file), line)),
    element("code", ...highlight(text.trim(), file)),
  );
  return Object.assign(cell, { title: text.trim() });
}

/** @param {Analysis} analysis */
function showsOwnCode({ state }) {
  return state.view === "own";
}

/** @type {Column[]} */
const COLUMNS = [
  {
    key: "self",
    title: "Own",
    hint: "The function with the libraries that it calls, but without your other functions",
    isShown: showsOwnCode,
    compare: (a, b) => b.self - a.self,
    cell: (cost, analysis) => weightCell(cost.self, analysis),
  },
  {
    key: "self",
    title: "Self",
    isShown: (analysis) => !showsOwnCode(analysis),
    compare: (a, b) => b.self - a.self,
    cell: (cost, analysis) => weightCell(cost.self, analysis),
  },
  {
    key: "total",
    title: "Total",
    compare: (a, b) => b.total - a.total,
    cell: (cost, analysis) => weightCell(cost.total, analysis),
  },
  {
    key: "calls",
    title: "Calls",
    isShown: ({ event }) => event.hasCalls,
    compare: (a, b) => b.calls - a.calls,
    cell: ({ calls }) => element("span", calls ? formatCount(calls) : ""),
  },
  {
    key: "per-call",
    title: "Total/call",
    hint: "The total, divided by the calls that are not recursive",
    isShown: (analysis) =>
      analysis.event.hasCalls &&
      analysis.event.type.unit === "nanoseconds" &&
      !showsOwnCode(analysis),
    compare: (a, b) => weightPerCall(b) - weightPerCall(a),
    cell: (cost, analysis) =>
      element("span", cost.calls > cost.recursiveCalls ? analysis.amount(weightPerCall(cost)) : ""),
  },
  {
    key: "name",
    title: "Function",
    compare: (a, b) => compareText(a.func.name, b.func.name),
    cell: ({ func }, { profile }, room) => nameCell(func, profile, room),
  },
  {
    key: "costliest",
    title: "Costliest line",
    isShown: showsOwnCode,
    compare: (a, b) => (b.costliestLine?.weight ?? 0) - (a.costliestLine?.weight ?? 0),
    cell: lineCell,
  },
  {
    key: "origin",
    title: "Module or file",
    isShown: (analysis) => !showsOwnCode(analysis),
    compare: (a, b) => compareText(a.func.origin, b.func.origin),
    cell: ({ func }) =>
      Object.assign(element("span.faint", shortOrigin(func)), { title: func.module || func.file }),
  },
];
