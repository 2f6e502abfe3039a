// The source of one function, with the cost of each line.

/** As src/process/source/excerpts.c chooses them. */
const LINES_AROUND = 3;
const LONGEST_STRETCH = 40;
const LINES_OF_BODY = 20;

/**
 * Comments, strings and keywords of one line, in Python and in the languages that look like C.
 * @param {string} text
 * @param {string} file
 */
function highlight(text, file) {
  const comment = /\.(py[xiw]?|pxd|rb|sh|pl)$/.test(file)
    ? "#.*"
    : String.raw`//.*|/\*.*?(?:\*/|$)|^\s*\*(?: .*|/|$)`;
  const string = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
  const keywords =
    "async await break case catch class const continue def do elif else enum except finally fn " +
    "for from func function goto if import in lambda let match new raise return static struct " +
    "switch template throw try while with yield";
  const tokens = new RegExp(`(${comment})|(${string})|\\b(${keywords.replaceAll(" ", "|")})\\b`);
  const kinds = ["", "comment", "string", "keyword"];
  return text
    .split(tokens)
    .flatMap((part, i) => (part ? [i % 4 ? element(`span.${kinds[i % 4]}`, part) : part] : []));
}

/** @param {SourceFile | undefined} source */
function textsByLine(source) {
  /** @type {Map<number, string>} */
  const texts = new Map();
  for (const [first, excerpt] of source?.excerpts ?? []) {
    excerpt.forEach((text, i) => texts.set(first + i, text));
  }
  return texts;
}

/**
 * The lines to list: the marked ones, with what there is of the text around and between them.
 * @param {number[]} marked
 * @param {Map<number, string>} texts
 */
function linesAround(marked, texts) {
  const known = [...new Set(marked)].filter(Boolean).sort((a, b) => a - b);
  const lines = new Set(marked);
  const after = LINES_AROUND + (known.length === 1 ? LINES_OF_BODY : 0);
  known.forEach((line, i) => {
    const next = known[i + 1] - line <= LONGEST_STRETCH ? known[i + 1] : line + after;
    for (let near = line - LINES_AROUND; near <= next; near++) if (texts.has(near)) lines.add(near);
  });
  return [...lines].sort((a, b) => a - b);
}

/**
 * @param {Func} func
 * @param {string} path
 * @param {Map<number, LineCost>} costs
 * @param {Analysis} analysis
 */
function listFile(func, path, costs, analysis) {
  const { sources, embedded } = analysis.profile;
  const texts = textsByLine(sources.get(path));
  const start = path === func.file && texts.has(func.line) ? [func.line] : [];
  // What comes before the definition is another function's, and would seem to cost nothing.
  const lines = linesAround([...start, ...costs.keys()], texts).filter(
    (line) => !start.length || line >= func.line - 1 || costs.has(line),
  );
  const largest = [...costs.values()].reduce((most, { total }) => Math.max(most, total), 0);
  const rows = lines.flatMap((line, i) => {
    const { self, total } = costs.get(line) ?? { self: 0, total: 0 };
    const text = line ? highlight(texts.get(line) ?? "", path) : [element("span.faint", "no line")];
    const row = element(
      total && total === largest ? "tr.hottest" : "tr",
      element("td", self ? analysis.share(self) : ""),
      withBar(element("td", total ? analysis.share(total) : ""), total, largest),
      element("td.faint", line ? String(line) : ""),
      element("td.code", ...text),
    );
    row.style.setProperty("--heat", String(total && total / largest));
    if (total) row.title = `Self ${analysis.amount(self)}, total ${analysis.amount(total)}`;
    const skips = texts.size && lines[i - 1] && line > lines[i - 1] + 1;
    return skips
      ? [element("tr.faint", element("td"), element("td"), element("td", "⋮")), row]
      : [row];
  });

  const titles = ["Self", "Total", "Line", baseName(path)].map((title) => element("th", title));
  const table = element(
    "table",
    element("thead", element("tr", ...titles)),
    element("tbody", ...rows),
  );
  const absence = embedded.sources
    ? "Its source is not in this page."
    : "This page was written with --no-source.";
  const note = sources.get(path)?.note || (texts.size ? "" : absence);
  titles[3].title = path;
  return note ? [element("p.faint", note), table] : [table];
}

/**
 * @param {Func} func
 * @param {Analysis} analysis
 */
function sourceOf(func, analysis) {
  const files = lineCosts(analysis.sums, func);
  if (!files.size) files.set(func.file, new Map());
  const listings = [...files]
    .filter(([path, costs]) => path && (func.line || [...costs.keys()].some(Boolean)))
    .flatMap(([path, costs]) => listFile(func, path, costs, analysis));
  if (listings.length) return element("div.source", ...listings);
  const advice =
    func.module.startsWith("/") && !func.file ? " C and C++ need -g, or their debug files." : "";
  return element("p.faint", `The profile has no source lines for this function.${advice}`);
}
