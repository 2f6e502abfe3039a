// Searching and shares, the same in the HTML page and in the SVG image.

/**
 * A query matches as plain text or as a regular expression. Case counts only if it has a capital.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
function matcherFor(query) {
  const ignoreCase = query === query.toLowerCase();
  /** @type {(text: string) => boolean} */
  const holdsQuery = (text) => (ignoreCase ? text.toLowerCase() : text).includes(query);
  try {
    const expression = new RegExp(query, ignoreCase ? "i" : "");
    return (text) => holdsQuery(text) || expression.test(text);
  } catch {
    return holdsQuery;
  }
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
