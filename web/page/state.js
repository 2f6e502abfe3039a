// All that the reader has chosen, and its form in the URL's fragment.

/**
 * @typedef {[number, number]} Span In nanoseconds from the start. The end is excluded.
 *
 * @typedef {object} State Functions, processes and threads are given by key, and layers by name.
 * @property {string} view "graph", "inverted", "functions" or "own"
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
 * @property {string} invertedZoom
 * @property {string} selected
 * @property {boolean} details
 * @property {boolean} instructions In place of the source, where a function has them.
 * @property {string} sort A column of the table, after a minus for the reverse order.
 * @property {boolean} bySize
 * @property {boolean} flipped
 * @property {boolean} timeline
 * @property {string} theme "light", "dark", or "" for the system's
 */

const VIEWS = ["graph", "inverted", "functions", "own"];
const NO_ZOOM = { zoom: "", invertedZoom: "" };
const NAME_IN_URL = 40;

/** @param {Profile} profile */
function viewsOf({ functions }) {
  return VIEWS.filter((view) => view !== "own" || functions.some(({ isOwn }) => isOwn));
}

/** @param {State} state */
function showsTable({ view }) {
  return view === "functions" || view === "own";
}

/**
 * Each graph has a zoom of its own.
 * @param {State} state
 */
function zoomKeyOf({ view }) {
  return view === "inverted" ? "invertedZoom" : "zoom";
}

/**
 * "parse~1x9k2f". The name is only for people, since it can grow in a run that has a namesake.
 * @param {string} key
 * @param {Profile} profile
 */
function functionToText(key, profile) {
  const name = shortName(profile.functionsByKey.get(key)?.name ?? "", NAME_IN_URL);
  return `${[...name].slice(0, NAME_IN_URL).join("")}~${key}`;
}

/**
 * Also takes a name that only one function has. Gives "" for a function that is not there.
 * @param {string} text
 * @param {Profile} profile
 */
function functionFromText(text, profile) {
  if (!text) return "";
  const key = text.slice(text.lastIndexOf("~") + 1);
  if (profile.functionsByKey.has(key)) return key;
  const named = profile.functions.filter(({ name }) => name === text);
  return named.length === 1 ? named[0].key : "";
}

/**
 * Inputs can have events of one name in different units.
 * @param {Profile} profile
 */
function eventKeysOf({ events }) {
  return events.map(({ name }, id) =>
    events.findIndex((event) => event.name === name) < id ? `${name}~${id}` : name,
  );
}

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
    ...NO_ZOOM,
    selected: "",
    details: false,
    instructions: false,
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
    else if (key === "event") parameters.set(key, eventKeysOf(profile)[state.event]);
    else if (key === "focus" || key === "selected" || key === "hide")
      for (const each of [state[key]].flat()) parameters.append(key, functionToText(each, profile));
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
    return [key, key === "event" ? eventKeysOf(profile).indexOf(text) : text];
  });
  const state = /** @type {State} */ (Object.fromEntries(entries));
  if (!viewsOf(profile).includes(state.view)) state.view = initial.view;
  if (!["running", "waiting"].includes(state.state)) state.state = "";
  if (!profile.events[state.event]) state.event = initial.event;
  if (!profile.processWith(state.process)) state.process = "";
  state.focus = functionFromText(state.focus, profile);
  state.selected = functionFromText(state.selected, profile);
  state.thread = state.thread.filter((key) => profile.threadWith(key));
  state.by = state.by.filter((key) => keysOf(profile).includes(key));
  state.where = state.where.filter((condition) => keyOfCondition(condition, profile));
  state.hide = state.hide.map((text) => functionFromText(text, profile)).filter(Boolean);
  state.without = state.without.filter((name) =>
    profile.layers.some((layer) => layer.isCode && layer.name === name),
  );
  return withoutRangeOfPeak(state, profile, false);
}
