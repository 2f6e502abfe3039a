// Where a search matches in a call tree.

/** @param {Label} label */
function subjectOf(label) {
  const { name, suffix, func, source } = label;
  return (label.subject ??= new Subject(
    name + suffix,
    func && [func.module, func.file, label.line ? source : ""],
  ));
}

class Matches {
  /**
   * @param {CallTree} tree
   * @param {string} query
   */
  constructor(tree, query) {
    const labels = tree.shownLabels();
    const { found, isByPlace, hasMoreByPlace } = search(query, labels.map(subjectOf));
    const matched = labels.filter((_, i) => found[i]);
    this.isByPlace = isByPlace;
    this.hasMoreByPlace = hasMoreByPlace;
    this.any = matched.length > 0;
    this.functions = new Set(matched.map(({ func }) => func));
    this.byLabel = new Uint8Array(tree.labels.all.length);
    for (const { id } of matched) this.byLabel[id] = 1;
    /** Whether a node matches, or one above it. */
    this.covered = new Uint8Array(tree.count);
    for (let node = 1; node < tree.count; node++) {
      this.covered[node] = this.byLabel[tree.label[node]] | this.covered[tree.parent[node]];
    }
  }
}
