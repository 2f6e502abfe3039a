// The reader's steps as entries of the browser's history, the same in the page and in the image.

/** In a notebook, the keyboard belongs to the next cell, and the URL to the notebook. */
const IS_FRAMED = window.self !== window.top;

/** In milliseconds. Browsers refuse a page that rewrites its URL at every move of the pointer. */
const URL_DELAY = 300;

class Steps {
  /** @param {(fragment: string) => void} onMove For Back, Forward, and a URL that was edited. */
  constructor(onMove) {
    this.ownsUrl = !IS_FRAMED && location.protocol !== "about:";
    /** @type {unknown} That of the latest step. */
    this.gesture = undefined;
    this.fragment = location.hash.slice(1);
    this.timer = 0;
    addEventListener("hashchange", () => {
      this.gesture = undefined;
      this.fragment = location.hash.slice(1);
      onMove(this.fragment);
    });
  }

  /**
   * @param {string} fragment
   * @param {unknown} [gesture] Changes in a row with the same one are one step, as those of a drag.
   */
  take(fragment, gesture) {
    if (!this.ownsUrl) return;
    if (gesture !== undefined && gesture === this.gesture) {
      this.fragment = fragment;
      this.timer ||= setTimeout(() => this.amend(this.fragment), URL_DELAY);
      return;
    }
    if (this.timer) this.amend(this.fragment);
    this.gesture = gesture;
    this.fragment = fragment;
    history.pushState(null, "", `#${fragment}`);
  }

  /**
   * Changes the URL without a step.
   * @param {string} fragment
   */
  amend(fragment) {
    clearTimeout(this.timer);
    this.timer = 0;
    this.fragment = fragment;
    if (this.ownsUrl && fragment !== location.hash.slice(1))
      history.replaceState(null, "", `#${fragment}`);
  }
}
