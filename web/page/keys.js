// The keyboard. page.html lists the keys for the reader.

/** @typedef {Record<string, ((event: KeyboardEvent) => void) | undefined>} Actions By key. */

function helpDialog() {
  return /** @type {HTMLDialogElement} */ (byId("help"));
}

function startSearch() {
  inputBox("search").focus();
  inputBox("search").select();
}

/**
 * Undoes one thing at a time: the search being typed, the zoom, the search, the panel, the filters.
 * @param {App} app
 */
function goBack(app) {
  const { search, zoom, details, view } = app.state;
  const isGraph = view !== "functions";
  if (search && (document.activeElement === byId("search") || !zoom)) app.change({ search: "" });
  else if (zoom) app.change({ zoom: "" });
  else if (details && isGraph) app.change({ details: false });
  else app.change(noFilters());
  app.focusView();
}

/**
 * @param {App} app
 * @returns {Actions}
 */
function generalActions(app) {
  const { state } = app;
  const func = app.view().currentFunction();
  const selected = func?.key ?? state.selected;
  return {
    1: () => app.show("graph"),
    2: () => app.show("inverted"),
    3: () => app.show("functions"),
    "/": startSearch,
    "?": () => helpDialog().showModal(),
    n: () => app.view().nextMatch(1),
    N: () => app.view().nextMatch(-1),
    s: () => app.change({ selected, details: !state.details || selected !== state.selected }),
    o: () => func && app.focusOn(func),
    h: () => func && app.hide(func),
    a: () => app.change({ allFrames: !state.allFrames }),
    l: () => app.change({ lines: !state.lines }),
    b: () => app.change({ bySize: !state.bySize }),
    f: () => app.change({ flipped: !state.flipped }),
    m: () => app.change({ timeline: !state.timeline }),
    z: () => app.zoomTimeline(),
    t: () => app.switchTheme(),
  };
}

/**
 * @param {App} app
 * @param {KeyboardEvent} event
 */
function actionFor(app, event) {
  const { key, target } = event;
  if (helpDialog().open || event.altKey) return undefined;
  // The browser's own search cannot see into a canvas.
  if (event.ctrlKey || event.metaKey) return key === "f" ? startSearch : undefined;
  if (key === "Escape") return () => goBack(app);
  if (target === byId("search")) {
    return key === "Enter" ? () => app.view().nextMatch(event.shiftKey ? -1 : 1) : undefined;
  }
  if (target instanceof HTMLSelectElement) return key === "/" ? startSearch : undefined;
  if (target instanceof HTMLButtonElement && key === "Enter") return undefined;
  const isInPanel = target instanceof Node && byId("details").contains(target);
  const local = target === byId("timeline") ? app.timeline.actions() : app.view().actions();
  return (isInPanel ? undefined : local[key]) ?? generalActions(app)[key];
}

/** @param {App} app */
function listenToKeys(app) {
  document.addEventListener("keydown", (event) => {
    const action = actionFor(app, event);
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}
