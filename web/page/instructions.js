// The hot instructions of one function, from src/formats/html/instructions.c.
// Stacks in the page have no addresses, so these costs are always of the whole recording.

/**
 * @typedef {[string, number, string]} PlaceRow The file and the line, and what is inlined there.
 * @typedef {[string, number, string, string, number?, number?, number?]} InstructionRow Its
 *   address, whether it is a branch's target, its text and its callees; sampled, self and total.
 *
 * @typedef {object} CodePiece
 * @property {number} event
 * @property {number[]} functions The real one, and then those inlined into it.
 * @property {string} note
 * @property {number} whole The weight of the event.
 * @property {number} sampled The weight of the samples in this code.
 * @property {(PlaceRow | InstructionRow | [])[]} rows An empty one stands for those left out.
 */

/**
 * @param {Func} func
 * @param {App} app
 */
function codePiecesOf(func, { profile, state }) {
  return profile.embedded.instructions.filter(
    ({ event, functions }) =>
      event === state.event && functions.some((id) => profile.functions[id].key === func.key),
  );
}

/**
 * @param {number} part
 * @param {number} whole
 */
function exactShare(part, whole) {
  return part ? `${((100 * part) / whole).toFixed(2)}%` : "";
}

/**
 * @param {PlaceRow} row
 * @param {(path: string) => Map<number, string>} textsOf
 */
function placeRow([path, line, inlined], textsOf) {
  const place = line ? formatPlace(baseName(path), line) : "no line";
  const text = highlight(textsOf(path).get(line)?.trim() ?? "", path);
  const cell = element(
    "td.code",
    element("span.faint", `${place}  `),
    ...text,
    element("span.faint", inlined && `    ${inlined}`),
  );
  return element(
    "tr.place",
    Object.assign(element("td"), { colSpan: 3 }),
    Object.assign(cell, { colSpan: 2, title: path }),
  );
}

/**
 * @param {InstructionRow} row
 * @param {CodePiece} piece
 * @param {number} largest
 */
function instructionRow(row, piece, largest) {
  const [address, isTarget, text, callees, sampled = 0, self = 0, total = 0] = row;
  const made = element(
    total && total === largest ? "tr.hottest" : "tr",
    element("td", exactShare(sampled, piece.sampled)),
    element("td", exactShare(self, piece.whole)),
    withBar(element("td", exactShare(total, piece.whole)), total, largest),
    element("td.faint", `${address} ${isTarget ? "▸" : " "}`),
    element("td.code", text, element("span.faint", callees && `    → ${callees}`)),
  );
  made.style.setProperty("--heat", String(total && total / largest));
  return made;
}

/**
 * @param {CodePiece} piece
 * @param {Profile} profile
 * @param {(path: string) => Map<number, string>} textsOf
 */
function listPiece(piece, profile, textsOf) {
  const largest = piece.rows.reduce((most, row) => Math.max(most, Number(row.at(6) ?? 0)), 0);
  const rows = piece.rows.map((row) => {
    if (row.length === 0) {
      return element("tr.faint", Object.assign(element("td", "⋮"), { colSpan: 4 }));
    }
    return row.length === 3 ? placeRow(row, textsOf) : instructionRow(row, piece, largest);
  });
  const host = shortName(profile.functions[piece.functions[0]].name, BESIDE_SOURCE.room);
  const columns = ["Sampled", "Self", "Total", "Address", `${host}, in the whole recording`];
  const titles = columns.map((title) => element("th", title));
  titles[0].title = "A share of the samples in this code, as in perf annotate";
  const body = element("tbody");
  for (const row of rows) body.append(row);
  return element("table", element("thead", element("tr", ...titles)), body);
}

/**
 * @param {CodePiece[]} pieces
 * @param {Profile} profile
 */
function instructionsOf(pieces, profile) {
  /** @type {Map<string, Map<number, string>>} */
  const files = new Map();
  /** @param {string} path */
  const textsOf = (path) => {
    const texts = files.get(path) ?? textsByLine(profile.sources.get(path));
    files.set(path, texts);
    return texts;
  };
  const scope = "Of the whole recording, whatever is selected or hidden.";
  return element(
    "div.source.instructions",
    element("p.faint", `${scope} ${pieces[0].note}`),
    ...pieces.map((piece) => listPiece(piece, profile, textsOf)),
  );
}
