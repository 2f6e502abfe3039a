// Searching and shares, the same in the HTML page and in the SVG image.

/** Starts a query that is sought only in modules and files. */
const PLACE_PREFIX = "in:";

/** What a query is sought in: a function, or a frame that groups them, such as a process. */
class Subject {
  /**
   * @param {string} caption As it is shown: "parse (app.py)".
   * @param {string[] | null} places Its module and files. Null if it is no function.
   */
  constructor(caption, places) {
    this.caption = caption;
    this.places = places;
    /** Without a file or a module. Code that has no symbol has nothing else, and so no name. */
    this.name =
      !places || caption.includes("+0x") ? "" : caption.replace(/( \((?!or )[^()]*\))+$/, "");
    /** @type {string | null} */
    this.knownPlainName = null;
  }

  /** As people type it: "std::vector::push_back", or "_ext+0x1a40". */
  plainName() {
    return (this.knownPlainName ??= /<|\+0x/.test(this.caption)
      ? (shorterNames(this.name || this.caption)[1] ?? "").replaceAll("<…>", "")
      : "");
  }
}

/** @typedef {(text: string) => boolean} TextTest */

/**
 * The ways to read a query, in the order in which they are tried: as text, in which an ellipsis
 * stands for what a shortened name has lost, and as a regular expression. Brackets and dots alone
 * do not make one, since names are full of them.
 * @param {string} query
 * @returns {TextTest[]}
 */
function readingsOf(query) {
  const ignoreCase = query === query.toLowerCase();
  const pieces = query.split(/…|\.\.\./);
  /** @type {TextTest} */
  const holdsText = (text) => {
    const sought = ignoreCase ? text.toLowerCase() : text;
    let from = 0;
    return pieces.every((piece) => {
      const at = sought.indexOf(piece, from);
      from = at + piece.length;
      return at >= 0;
    });
  };
  if (!/[|^$*+?\\]|\[\w-\w|\{\d/.test(query)) return [holdsText];
  try {
    const expression = new RegExp(query, ignoreCase ? "i" : "");
    return expression.test("") ? [holdsText] : [holdsText, (text) => expression.test(text)];
  } catch {
    return [holdsText];
  }
}

/**
 * Many functions share a place, so each place is tested once.
 * @param {TextTest} test
 * @returns {(subject: Subject) => boolean}
 */
function placeTest(test) {
  /** @type {Map<string, boolean>} */
  const known = new Map([["", false]]);
  return ({ places }) =>
    (places ?? []).some((place) => known.get(place) ?? known.set(place, test(place)).get(place));
}

/**
 * @typedef {object} Findings
 * @property {boolean[]} found By subject.
 * @property {boolean} isByPlace
 * @property {boolean} hasMoreByPlace The query would find others after PLACE_PREFIX.
 */

/**
 * The first of these that holds the query decides: the names of functions, their modules and files,
 * and the other frames. So "solve" does not find all of a program that is called "solver".
 * @param {string} typed
 * @param {Subject[]} subjects
 * @returns {Findings}
 */
function search(typed, subjects) {
  const whole = typed.trim();
  const onlyPlaces = whole.startsWith(PLACE_PREFIX) && !whole.startsWith(`${PLACE_PREFIX}:`);
  const query = onlyPlaces ? whole.slice(PLACE_PREFIX.length).trim() : whole;
  const spansParts = /::|\+0x|\w\.\w/.test(query);
  for (const test of query ? readingsOf(query) : []) {
    const isInPlace = placeTest(test);
    /** @type {((subject: Subject) => boolean)[]} */
    const rounds = [
      ({ name }) => name !== "" && test(name),
      (subject) => spansParts && subject.name !== "" && test(subject.plainName()),
      (subject) =>
        subject.places !== null &&
        (isInPlace(subject) || test(subject.caption) || (spansParts && test(subject.plainName()))),
      ({ caption }) => test(caption),
    ];
    for (const round of onlyPlaces ? [isInPlace] : rounds) {
      const found = subjects.map(round);
      if (!found.includes(true)) continue;
      const isByName = rounds.slice(0, 2).includes(round);
      const hasPlace = subjects.some((subject, i) => found[i] !== isByName && isInPlace(subject));
      return { found, isByPlace: hasPlace && !isByName, hasMoreByPlace: hasPlace && isByName };
    }
  }
  return { found: subjects.map(() => false), isByPlace: false, hasMoreByPlace: false };
}

/**
 * The position that a step through a list leads to. It wraps around.
 * @param {number} position -1 before the first step.
 * @param {number} step
 * @param {number} count
 */
function stepAround(position, step, count) {
  return (Math.max(position + step, -1) + count) % count;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.01) return "<0.01%";
  return `${percent.toFixed(percent > 0 && percent < 1 ? 2 : 1)}%`;
}
