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
  const { state } = app;
  const isGraph = !showsTable(state);
  const isZoomed = isGraph && state[zoomKeyOf(state)];
  if (state.search && (document.activeElement === byId("search") || !isZoomed))
    app.change({ search: "" });
  else if (isZoomed) app.change({ [zoomKeyOf(state)]: "" });
  else if (state.details && isGraph) app.change({ details: false });
  else app.change(noFilters());
  app.focusView();
}

/**
 * With the panel open, pointing at another function moves it there and does not close it.
 * @param {App} app
 */
function togglePanel({ state, flame, details }) {
  const pointed = flame.hovered?.label.func;
  const selected = flame.currentFunction()?.key ?? state.selected;
  if (!state.details) return { details: true, selected };
  return pointed && pointed !== details.func ? { selected: pointed.key } : { details: false };
}

/**
 * A switch that is not shown would change nothing in sight.
 * @param {string} id
 */
function flipSwitch(id) {
  if (inputBox(id).offsetParent) inputBox(id).click();
}

/**
 * @param {App} app
 * @returns {Actions}
 */
function generalActions(app) {
  const { state } = app;
  const func = app.currentFunction();
  return {
    1: () => app.show("graph"),
    2: () => app.show("inverted"),
    3: () => app.show("functions"),
    4: () => app.show("own"),
    "/": startSearch,
    "?": () => helpDialog().showModal(),
    n: () => app.view().nextMatch(1),
    N: () => app.view().nextMatch(-1),
    s: () => showsTable(state) || app.change(togglePanel(app)),
    i: () => /** @type {HTMLElement | null} */ (byId("details").querySelector(".to-code"))?.click(),
    o: () => func && app.focusOn(func),
    h: () => func && app.hide(func),
    a: () => flipSwitch("allFrames"),
    l: () => flipSwitch("lines"),
    b: () => flipSwitch("bySize"),
    f: () => flipSwitch("flipped"),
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
  if (target instanceof HTMLSelectElement) return generalActions(app)[key];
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
