// Numbers and places as text. Shares are in search.js, which the SVG image uses too.

const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

/**
 * "1 sample", "1,200 samples"
 * @param {number} count
 * @param {string} noun
 */
function formatCountOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds */
function formatDuration(nanoseconds) {
  const units = ["ns", "µs", "ms", "s"];
  let [value, step] = [nanoseconds, 0];
  for (; value >= 999.5 && step < units.length - 1; step++) value /= 1000;
  const decimals = step ? Number(value < 9.995) + Number(value < 99.95) : 0;
  return `${value.toFixed(decimals)} ${units[step]}`;
}

/** @param {number} bytes */
function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let [value, step] = [bytes, 0];
  for (; value >= 999.5 && step < units.length - 1; step++) value /= 1024;
  const decimals = step ? Number(value < 9.995) + Number(value < 99.95) : 0;
  return `${value.toFixed(decimals)} ${units[step]}`;
}

/**
 * @param {number} weight
 * @param {string} unit
 */
function formatWeight(weight, unit) {
  if (unit === "nanoseconds") return formatDuration(weight);
  if (unit === "bytes") return formatSize(weight);
  return formatCount(weight) + (unit === "count" ? "" : ` ${unit}`);
}

/**
 * For a column: in at most 8 characters, and so without a long unit. "19.4 M"
 * @param {number} weight
 * @param {string} unit
 */
function formatWeightBriefly(weight, unit) {
  if (unit === "bytes" || (unit === "nanoseconds" && weight < 1e14))
    return formatWeight(weight, unit);
  const [amount, ending] = unit === "nanoseconds" ? [weight / 1e9, "s"] : [weight, ""];
  if (amount < 1e5) return formatCount(amount);
  const prefixes = ["", "k", "M", "G", "T", "P", "E"];
  let [value, step] = [amount, 0];
  for (; value >= 999.5 && step < prefixes.length - 1; step++) value /= 1000;
  return `${value.toPrecision(3)} ${prefixes[step]}${ending}`;
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * @param {string} file
 * @param {number} line
 */
function formatPlace(file, line) {
  return file && line ? `${file}:${line}` : file;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/**
 * By code unit, as in the other outputs. It is many times faster than localeCompare.
 * @param {string} a
 * @param {string} b
 */
function compareText(a, b) {
  return a < b ? -1 : Number(a > b);
}
