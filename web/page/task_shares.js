// What each thread and process has of the samples that pass all filters but the choice among them.

class TaskShares {
  /** @param {Analysis} analysis */
  constructor({ event, sums, state }) {
    /** @type {Map<Thread | Process, {all: number, running: number}>} */
    this.weights = new Map();
    this.whole = 0;
    const { nodeOfRow } = sums.tree;
    const [targets, sum] = [new Uint32Array(nodeOfRow.length), new Float64Array(1)];
    for (const group of event.groups) {
      sum[0] = 0;
      if (isInState(group, state.state)) sums.addGroup(group, "weight", targets, sum);
      this.whole += sum[0];
      for (const task of [group.thread, group.thread.process]) {
        const known = this.weights.get(task) ?? { all: 0, running: 0 };
        known.all += sum[0];
        known.running += group.isWaiting ? 0 : sum[0];
        this.weights.set(task, known);
      }
    }
    this.threads = this.busiestFirst(event.threads);
    this.processes = this.busiestFirst([...new Set(event.threads.map(({ process }) => process))]);
  }

  /**
   * Under --wall all threads that live equally long weigh the same, so running time decides.
   * Differences that do not show leave the order as it is.
   * @template {Thread | Process} Task
   * @param {Task[]} tasks
   */
  busiestFirst(tasks) {
    /** @type {(weight: number) => number} */
    const round = (weight) => Number(weight.toPrecision(3));
    return tasks
      .map((task) => ({ task, ran: round(this.runningOf(task)), all: round(this.weightOf(task)) }))
      .sort((a, b) => b.ran - a.ran || b.all - a.all)
      .map(({ task }) => task);
  }

  /** @param {Thread | Process} task */
  weightOf(task) {
    return this.weights.get(task)?.all ?? 0;
  }

  /** @param {Thread | Process} task */
  runningOf(task) {
    return this.weights.get(task)?.running ?? 0;
  }

  /** @param {string} process A key, or "" for all. */
  threadsOf(process) {
    return this.threads.filter((thread) => !process || thread.process.key === process);
  }

  /**
   * @param {Thread} thread
   * @param {string} process If one is chosen, its threads share the whole.
   */
  shareOf(thread, process) {
    return formatShare(this.weightOf(thread), process ? this.weightOf(thread.process) : this.whole);
  }
}

/**
 * @param {Group} group
 * @param {string} state "running" or "waiting", or "" for both
 */
function isInState({ isWaiting }, state) {
  return state !== (isWaiting ? "running" : "waiting");
}
