// All that the reader has chosen, and its form in the URL's fragment.

/**
 * @typedef {[number, number]} Span In nanoseconds from the start. The end is excluded.
 *
 * @typedef {object} State Functions, processes and threads are given by key, and layers by name.
 * @property {string} view "graph", "inverted" or "functions"
 * @property {number} event
 * @property {string} process
 * @property {string[]} thread
 * @property {string} state "running" or "waiting", or "" for both
 * @property {string[]} by The keys that group the samples.
 * @property {string[]} where Conditions, as in "route=/b".
 * @property {Span | null} time The range that narrows every view.
 * @property {Span | null} span The range that the timeline shows.
 * @property {string[]} without Layers.
 * @property {string[]} hide Functions.
 * @property {string} focus
 * @property {boolean} allFrames
 * @property {boolean} lines
 * @property {string} search
 * @property {string} zoom The keys of the labels on the way from the root, joined by dots.
 * @property {string} selected
 * @property {boolean} details
 * @property {string} sort A column of the table, after a minus for the reverse order.
 * @property {boolean} bySize
 * @property {boolean} flipped
 * @property {boolean} timeline
 * @property {string} theme "light", "dark", or "" for the system's
 */

const VIEWS = ["graph", "inverted", "functions"];

/** @returns {Partial<State>} */
function noFilters() {
  const samples = { process: "", thread: [], state: "", time: null, span: null, focus: "" };
  return { ...samples, where: [], without: [], hide: [] };
}

/** @param {Profile} profile */
function initialState(profile) {
  return /** @type {State} */ ({
    view: "graph",
    event: 0,
    ...profile.embedded.defaults,
    ...noFilters(),
    search: "",
    zoom: "",
    selected: "",
    details: false,
    sort: "self",
    bySize: false,
    flipped: false,
    timeline: true,
    theme: "",
  });
}

/**
 * As --time takes it: "1.5-3".
 * @param {Span} span
 */
function spanToText(span) {
  return span.map((time) => (time / 1e9).toFixed(9).replace(/\.?0+$/, "")).join("-");
}

/**
 * @param {string} text
 * @param {Embedded} embedded
 * @returns {Span | null}
 */
function spanFromText(text, { tick, extent }) {
  const ends = /^([\d.]*)-([\d.]*)$/.exec(text);
  if (!ends) return null;
  const [from, to] = extent.map((whole, i) =>
    ends[i + 1] ? clamp(Math.round((Number(ends[i + 1]) * 1e9) / tick), ...extent) : whole,
  );
  return from < to ? [from * tick, to * tick] : null;
}

/**
 * Holds only what differs from the initial state.
 * @param {State} state
 * @param {Profile} profile
 */
function stateToFragment(state, profile) {
  const initial = /** @type {Record<string, unknown>} */ (initialState(profile));
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (JSON.stringify(value) === JSON.stringify(initial[key])) continue;
    if (key === "by" && !state.by.length) parameters.set(key, "");
    else if (key === "time" || key === "span")
      parameters.set(key, spanToText(/** @type {Span} */ (value)));
    else if (Array.isArray(value)) for (const item of value) parameters.append(key, String(item));
    else parameters.set(key, String(typeof value === "boolean" ? Number(value) : value));
  }
  return parameters.toString();
}

/**
 * The file may have been written anew since the link was made, so what it lacks is dropped.
 * @param {string} fragment
 * @param {Profile} profile
 */
function stateFromFragment(fragment, profile) {
  const parameters = new URLSearchParams(fragment);
  const initial = initialState(profile);
  const entries = Object.entries(initial).map(([key, value]) => {
    const text = parameters.get(key);
    if (text === null) return [key, value];
    if (value === null) return [key, spanFromText(text, profile.embedded)];
    if (Array.isArray(value)) return [key, parameters.getAll(key)];
    if (typeof value === "boolean") return [key, text === "1"];
    return [key, typeof value === "number" ? Number(text) : text];
  });
  const state = /** @type {State} */ (Object.fromEntries(entries));
  const threads = profile.threadOf;
  if (!VIEWS.includes(state.view)) state.view = initial.view;
  if (!["running", "waiting"].includes(state.state)) state.state = "";
  if (!profile.events[state.event]) state.event = initial.event;
  if (!threads.some((thread) => thread.process.key === state.process)) state.process = "";
  if (!profile.functionsByKey.has(state.focus)) state.focus = "";
  state.thread = state.thread.filter((key) => threads.some((thread) => thread.key === key));
  state.by = state.by.filter((key) => keysOf(profile).includes(key));
  state.where = state.where.filter((condition) => keyOfCondition(condition, profile));
  state.hide = state.hide.filter((key) => profile.functionsByKey.has(key));
  state.without = state.without.filter((name) =>
    profile.layers.some((layer) => layer.isCode && layer.name === name),
  );
  return withoutRangeOfPeak(state, profile, false);
}
