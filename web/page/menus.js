// The menus that choose the event, a process, a thread, a state and a group.

/**
 * A menu with nothing to choose from is left out.
 * @param {string} id
 * @param {string[][]} choices Each with its value and its text.
 * @param {string} [all] The text of one more choice, whose value is "".
 */
function fillMenu(id, choices, all) {
  const options = document.createDocumentFragment();
  if (all) options.append(new Option(all, ""));
  for (const [value, text] of choices) options.append(new Option(text, value));
  menu(id).replaceChildren(options);
  menu(id).hidden = choices.length < 2;
}

/**
 * Shows what is chosen, also if it is not offered, as in an event where it has no samples.
 * @param {string} id
 * @param {string} value
 * @param {string} text For that case.
 */
function showChoice(id, value, text) {
  const box = menu(id);
  box.querySelector(":disabled")?.remove();
  box.value = value;
  if (box.selectedIndex >= 0) return;
  box.append(Object.assign(new Option(text, value, false, true), { disabled: true }));
  box.hidden = false;
}

const MOST_VALUES_OFFERED = 1000;

class Menus {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.taskInputs = new Inputs();
    this.valueInputs = new Inputs();
    const { profile } = app;
    fillMenu(
      "event",
      profile.events.map(({ name }, id) => [String(id), name]),
    );
    fillMenu(
      "by",
      keysOf(profile).map((key) => [key, `By ${key}`]),
      "Not grouped",
    );
    /** @type {(id: string, change: (value: string) => Partial<State>) => void} */
    const onChoice = (id, change) =>
      menu(id).addEventListener("change", () => app.change(change(menu(id).value)));
    onChoice("event", (value) => ({ event: Number(value), state: "", ...NO_ZOOM }));
    onChoice("process", (process) => ({ process, thread: [] }));
    onChoice("thread", (key) => ({ thread: key ? [key] : [] }));
    onChoice("state", (state) => ({ state }));
    onChoice("by", (key) => ({ by: key ? [key] : [], ...NO_ZOOM }));
    onChoice("where", (condition) => {
      const others = this.otherConditions();
      return { where: condition ? [...others, condition] : others };
    });
  }

  render() {
    const { state, analysis, profile, timeline } = this.app;
    if (!timeline.isDragging()) {
      if (this.taskInputs.changed(analysis.tasks(), state.process)) this.fillTasks();
      if (this.valueInputs.changed(analysis.sums)) this.fillGroups();
    }
    const { by, process, thread } = state;
    const condition = this.chosenCondition();
    menu("event").value = String(state.event);
    menu("state").value = state.state;
    menu("state").hidden = !analysis.event.hasWaiting;
    showChoice("process", process, `${profile.processWith(process)?.title} · no samples`);
    const [first = ""] = thread;
    if (thread.length > 1) showChoice("thread", "several", "Several threads");
    else showChoice("thread", first, `${profile.threadWith(first)?.title} · no samples`);
    showChoice("by", by.join(), `By ${by.join(", ")}`);
    const weight = analysis.sums.whole;
    showChoice("where", condition, condition + (weight ? "" : " · no samples"));
  }

  fillTasks() {
    const { analysis, state } = this.app;
    const tasks = analysis.tasks();
    const threads = tasks.threadsOf(state.process);
    fillMenu(
      "process",
      tasks.processes.map((process) => [
        process.key,
        `${process.title} · ${formatShare(tasks.weightOf(process), tasks.whole)}`,
      ]),
      "All processes",
    );
    fillMenu(
      "thread",
      threads.map((each) => [each.key, `${each.title} · ${tasks.shareOf(each, state.process)}`]),
      "All threads",
    );
    // Threads that are not told from their processes would only repeat the other menu.
    menu("thread").hidden ||= threads.length === tasks.processes.length && !state.process;
  }

  /** With the values of the first key. */
  fillGroups() {
    const { analysis, state } = this.app;
    const [key] = state.by;
    const values = key ? analysis.valuesOf(key, this.otherConditions()) : [];
    const whole = values.reduce((sum, { weight }) => sum + weight, 0);
    fillMenu(
      "where",
      values
        .slice(0, MOST_VALUES_OFFERED)
        .map(({ value, weight }) => [
          `${key}=${value}`,
          `${value || `No ${key}`} · ${formatShare(weight, whole)}`,
        ]),
      "All groups",
    );
    menu("where").hidden &&= !this.chosenCondition();
  }

  /** The one that the menu of groups stands for, or "". */
  chosenCondition() {
    const { state, profile } = this.app;
    return state.where.find((each) => keyOfCondition(each, profile) === state.by[0]) ?? "";
  }

  otherConditions() {
    const chosen = this.chosenCondition();
    return this.app.state.where.filter((other) => other !== chosen);
  }
}
