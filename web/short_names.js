// Shortens a name by dropping what says least: template arguments, then the outer scopes.

/** An operator's sign is no bracket, and neither is an arrow. */
const NAME_TOKENS =
  /\boperator(?:<=>|<<=?|>>=?|->\*?|[<>]=?|\(\)|\[\])|->|::|[<>()[\]{}./]|\w+|[^]/g;

/**
 * Splits a name at the "::", "." and "/" outside brackets, each of which starts its part.
 * The arguments of templates become "<…>".
 * @param {string} name
 */
function scopesOf(name) {
  const scopes = [""];
  let depth = 0;
  /** The depth that is left when the arguments being skipped end, or -1. */
  let skipTo = -1;
  for (const token of name.match(NAME_TOKENS) ?? []) {
    const scope = scopes[scopes.length - 1];
    if (!depth && scope && ["::", ".", "/"].includes(token)) scopes.push("");
    // Python's "<module>" and Rust's "<T as Trait>" follow no word, and say a lot.
    if (token === "<" && skipTo < 0 && /\w$|^(::)?operator\W+$/.test(scope)) {
      skipTo = depth;
      scopes[scopes.length - 1] = `${scope.trimEnd()}<…`;
    }
    if ("<([{".includes(token)) depth++;
    else if (">)]}".includes(token) && depth) depth--;
    if (depth <= skipTo) skipTo = -1;
    if (skipTo < 0) scopes[scopes.length - 1] += token;
  }
  return scopes;
}

/** Parts that mean nothing without the one before them. */
const DEPENDENT_SCOPE =
  /^(::|\.)(operator\(\)|\{|<|\$_\d|\d|(isra|part|cold|constprop|lto_priv|llvm|func\d+|so|c?ctor)\b)/;

/**
 * Ever shorter forms of a name, from the whole down to the method with its class, and alone.
 * @param {string} name
 */
function shorterNames(name) {
  // "libfoo.so.1+0x1a40" has no scopes.
  const unnamed = /^(.+?)(?:\.(?:cpython|abi3|so)\b.*)?(\+0x[\da-f]+)$/.exec(name);
  if (unnamed) return [...new Set([name, unnamed[1] + unnamed[2]])];
  const scopes = scopesOf(name);
  const starts = [...scopes.keys()].filter(
    (first) => first && !DEPENDENT_SCOPE.test(scopes[first]),
  );
  const tails = starts.slice(-2).map((first) =>
    scopes
      .slice(first)
      .join("")
      .replace(/^(::|[./])/, ""),
  );
  return [...new Set([name, scopes.join(""), ...tails])];
}

/**
 * The longest form that has at most so many characters, or else the shortest.
 * @param {string} name
 * @param {number} room
 */
function shortName(name, room) {
  if (name.length <= room) return name;
  const names = shorterNames(name);
  return names.find((short) => short.length <= room) ?? names[names.length - 1];
}
