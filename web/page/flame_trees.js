// The frames of a flame graph, from the root down or inverted. The children of a frame are made
// when they are first asked for, so the work follows what is on the screen.

/**
 * @typedef {object} Frame
 * @property {Label} label
 * @property {Frame | null} parent
 * @property {number} depth
 * @property {number} start The weight to the left of it.
 * @property {number} total
 * @property {number} from With `to`: the range of the tree's nodes or leaves that it stands for.
 * @property {number} to
 * @property {Frame[] | null} children
 *
 * @typedef {{samples: number, calls: number}} Counts
 *
 * @typedef {object} Direction
 * @property {Frame} root
 * @property {(frame: Frame) => Frame[]} expand Makes its children, once.
 * @property {(frame: Frame) => number | null} selfOf
 * @property {(frame: Frame) => Counts} countsOf
 * @property {(frame: Frame, matches: Matches) => number} matchedWeight
 * @property {(matches: Matches, tree: FlameTree) => MatchList} listMatches
 *
 * @typedef {object} MatchList The frames that match, the largest first.
 * @property {number} count
 * @property {boolean} isPartial
 * @property {(position: number) => Frame} at
 */

/**
 * @param {Label} label
 * @param {Frame | null} parent
 * @param {number} total
 * @param {number} from
 * @param {number} to
 * @returns {Frame}
 */
function newFrame(label, parent, total, from, to) {
  return {
    label,
    parent,
    depth: parent ? parent.depth + 1 : 0,
    start: 0,
    total,
    from,
    to,
    children: null,
  };
}

/** @implements {Direction} */
class Downwards {
  /** @param {Sums} sums */
  constructor(sums) {
    this.sums = sums;
    this.root = newFrame(sums.tree.labelOf(0), null, sums.whole, 0, sums.tree.count);
  }

  /** @param {Frame} frame */
  expand(frame) {
    const { tree, total } = this.sums;
    const children = [];
    for (let node = frame.from + 1; node < frame.to; node = tree.end[node]) {
      if (!total[node]) continue;
      children.push(newFrame(tree.labelOf(node), frame, total[node], node, tree.end[node]));
    }
    return children;
  }

  /** @param {Frame} frame */
  selfOf({ from }) {
    return this.sums.self[from];
  }

  /** @param {Frame} frame */
  countsOf({ from, to }) {
    return { samples: sumOfRange(this.sums.ownSamples(), from, to), calls: this.sums.calls[from] };
  }

  /**
   * @param {Frame} frame
   * @param {Matches} matches
   */
  matchedWeight({ from }, matches) {
    return this.sums.matchedWeight(from, matches);
  }

  /**
   * @param {Matches} matches
   * @param {FlameTree} frames
   */
  listMatches({ byLabel }, frames) {
    const { tree, total } = this.sums;
    /** @type {number[]} */
    const nodes = [];
    for (let node = 1; node < tree.count; node++) {
      if (byLabel[tree.label[node]] && total[node]) nodes.push(node);
    }
    nodes.sort((a, b) => total[b] - total[a]);
    /** @param {number} position */
    const at = (position) => {
      const path = [];
      for (let node = nodes[position]; node; node = tree.parent[node])
        path.push(tree.labelOf(node));
      return path.reduceRight((frame, label) => frames.childWith(frame, label), this.root);
    };
    return { count: nodes.length, isPartial: false, at };
  }
}

const MOST_MATCHES_LISTED = 500;

/**
 * A frame stands for a range of `leaves`. Expanding it groups that range by the next caller.
 * @implements {Direction}
 */
class Upwards {
  /** @param {Sums} sums */
  constructor(sums) {
    const { tree, self } = sums;
    const leaves = [];
    for (let node = 1; node < tree.count; node++) if (self[node]) leaves.push(node);
    this.sums = sums;
    this.leaves = Uint32Array.from(leaves);
    /** For each leaf, the node on its way to the root that is to be shown next. */
    this.next = this.leaves.slice();
    this.root = newFrame(tree.labelOf(0), null, sums.whole, 0, leaves.length);
  }

  /** @param {Frame} frame */
  expand(frame) {
    const { tree, self } = this.sums;
    const leaves = this.leaves.slice(frame.from, frame.to);
    const next = this.next.slice(frame.from, frame.to);
    /** @type {Map<number, Frame>} Until it is placed, `to` counts a child's leaves. */
    const byLabel = new Map();
    const owners = Array.from(next, (node, i) => {
      let child = byLabel.get(tree.label[node]);
      if (!child)
        byLabel.set(tree.label[node], (child = newFrame(tree.labelOf(node), frame, 0, 0, 0)));
      child.total += self[leaves[i]];
      child.to++;
      return child;
    });
    let taken = frame.from;
    for (const child of byLabel.values()) {
      child.from = taken;
      taken += child.to;
      child.to = child.from;
    }
    owners.forEach((child, i) => {
      this.leaves[child.to] = leaves[i];
      this.next[child.to++] = tree.parent[next[i]];
    });
    byLabel.delete(tree.label[0]);
    return [...byLabel.values()];
  }

  /**
   * @param {Frame} frame
   * @param {(leaf: number) => number} amountOf
   */
  sumOver({ from, to }, amountOf) {
    let sum = 0;
    for (let i = from; i < to; i++) sum += amountOf(this.leaves[i]);
    return sum;
  }

  /** All of a frame's weight is the own time of the function that it leads to. */
  selfOf() {
    return null;
  }

  /** @param {Frame} frame */
  countsOf(frame) {
    const [ownSamples, calls] = [this.sums.ownSamples(), this.sums.calls];
    return {
      samples: this.sumOver(frame, (leaf) => ownSamples[leaf]),
      calls: frame.depth === 1 ? this.sumOver(frame, (leaf) => calls[leaf]) : 0,
    };
  }

  /**
   * @param {Frame} frame
   * @param {Matches} matches
   */
  matchedWeight(frame, { covered }) {
    return this.sumOver(frame, (leaf) => covered[leaf] * this.sums.self[leaf]);
  }

  /**
   * A function has a frame for each path under it, so only the heaviest stacks are followed.
   * @param {Matches} matches
   * @param {FlameTree} frames
   */
  listMatches({ covered, byLabel }, frames) {
    const { tree, self } = this.sums;
    const leaves = this.leaves.filter((leaf) => covered[leaf]).sort((a, b) => self[b] - self[a]);
    /** @type {Set<Frame>} */
    const found = new Set();
    let followed = 0;
    while (followed < leaves.length && Math.max(followed, found.size) < MOST_MATCHES_LISTED) {
      let frame = this.root;
      for (let node = leaves[followed++]; covered[node]; node = tree.parent[node]) {
        frame = frames.childWith(frame, tree.labelOf(node));
        if (byLabel[tree.label[node]]) found.add(frame);
      }
    }
    const sorted = [...found].sort((a, b) => b.total - a.total);
    /** @param {number} position */
    const at = (position) => sorted[position];
    return { count: sorted.length, isPartial: followed < leaves.length, at };
  }
}

const MOST_FRAMES_SEARCHED = 500;

class FlameTree {
  /**
   * @param {Sums} sums
   * @param {boolean} inverted Its frames are always in order of size.
   * @param {boolean} bySize
   */
  constructor(sums, inverted, bySize) {
    /** @type {Direction} */
    this.direction = inverted ? new Upwards(sums) : new Downwards(sums);
    this.root = this.direction.root;
    this.labels = sums.tree.labels;
    this.bySize = bySize || inverted;
  }

  /** @param {Frame} frame */
  childrenOf(frame) {
    if (frame.children) return frame.children;
    frame.children = this.direction
      .expand(frame)
      .sort(
        (a, b) =>
          (this.bySize ? b.total - a.total : 0) ||
          compareText(a.label.name, b.label.name) ||
          a.label.line - b.label.line,
      );
    let { start } = frame;
    for (const child of frame.children) {
      child.start = start;
      start += child.total;
    }
    return frame.children;
  }

  /**
   * @param {Frame} frame
   * @param {Label} label That of one of its children.
   */
  childWith(frame, label) {
    return this.childrenOf(frame).find((child) => child.label === label) ?? frame;
  }

  /**
   * Follows labels from the root. A switch may have taken frames off that way, put others on it or
   * split them by line, and the zoom should outlast that.
   * @param {string[]} keys
   */
  find(keys) {
    let candidates = [this.root];
    for (const key of keys) {
      const children = candidates.flatMap((frame) => this.childrenOf(frame));
      const exact = children.filter(({ label }) => label.key === key);
      const found = exact.length ? exact : this.nearestLike(children, key);
      if (found.length) candidates = found;
    }
    return candidates.reduce((a, b) => (b.total > a.total ? b : a));
  }

  /**
   * The frames of a label's function in this row, or else in the first under it that has any.
   * @param {Frame[]} row
   * @param {string} key
   */
  nearestLike(row, key) {
    const wanted = functionPartOf(key);
    if (!this.labels.functions.has(wanted)) return [];
    for (let seen = 0; row.length && seen < MOST_FRAMES_SEARCHED; seen += row.length) {
      const alike = row.filter(({ label }) => functionPartOf(label.key) === wanted);
      if (alike.length) return alike;
      row = row.flatMap((frame) => this.childrenOf(frame));
    }
    return [];
  }
}

/**
 * The frames from the root to this one.
 * @param {Frame} last
 */
function framesTo(last) {
  const frames = [last];
  for (let frame = last.parent; frame; frame = frame.parent) frames.push(frame);
  return frames.reverse();
}

/**
 * What FlameTree.find() takes.
 * @param {Frame} frame
 */
function keysTo(frame) {
  return framesTo(frame).slice(1).map(({ label }) => label.key);
}
