// The colours of layers, in light and dark. All others are in page.css.

function isDark() {
  return document.documentElement.classList.contains("dark");
}

/** @param {string} name Of a variable of page.css. */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

const SHADE_COUNT = 9;

/**
 * A frame's name varies its colour a little, so that neighbours stand apart.
 * @param {string} name
 */
function shadeOf(name) {
  let hash = 4;
  for (let i = Math.max(name.length - 24, 0); i < name.length; i++) {
    hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  }
  return hash % SHADE_COUNT;
}

/**
 * By shade. Frames have text on them, so these follow the theme.
 * @param {Layer} layer
 */
function frameColours({ hue, saturation }) {
  const [lightness, strength] = isDark() ? [28, 0.75] : [70, 1];
  return Array.from(
    { length: SHADE_COUNT },
    (_, shade) => `hsl(${hue} ${saturation * strength}% ${lightness + shade}%)`,
  );
}

/**
 * For small marks, in either theme. Waiting is pale, so that the work between stands out.
 * @param {Layer} layer
 */
function markColour({ hue, saturation, isWaiting }) {
  return `hsl(${hue} ${saturation * 0.9}% 58% / ${isWaiting ? 0.4 : 1})`;
}

/** @param {Layer} layer */
function swatch(layer) {
  const made = element("span.swatch");
  made.style.color = markColour(layer);
  return made;
}
