// The colours of layers, in light and dark. All others are in page.css.

function isDark() {
  return document.documentElement.classList.contains("dark");
}

/** @param {string} name Of a variable of page.css. */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * For a frame, which has text on it. Its name varies it a little, so that neighbours stand apart.
 * @param {Layer} layer
 * @param {string} name
 * @param {boolean} dark
 */
function frameColour(layer, name, dark) {
  let hash = 4;
  for (let i = Math.max(name.length - 24, 0); i < name.length; i++) {
    hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  }
  const lightness = (dark ? 28 : 70) + (hash % 9);
  return `hsl(${layer.hue} ${layer.saturation * (dark ? 0.75 : 1)}% ${lightness}%)`;
}

/**
 * For small marks, in either theme.
 * @param {Layer} layer
 */
function markColour(layer) {
  return `hsl(${layer.hue} ${layer.saturation * 0.9}% 58%)`;
}

/** @param {Layer} layer */
function swatch(layer) {
  const made = element("span.swatch");
  made.style.color = markColour(layer);
  return made;
}
