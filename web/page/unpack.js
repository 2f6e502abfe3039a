// Unpacks the tables of numbers that src/formats/html/table.c packs.

/**
 * @typedef {object} PackedTable
 * @property {number} count Of rows.
 * @property {Record<string, [number, string]>} columns The largest number and, unless all are the
 *   same, Base64 of zlib of a LEB128 number for each row.
 *
 * @typedef {Uint32Array | Float64Array} Numbers
 * @typedef {Record<string, Numbers>} Table By column.
 */

/** @param {string} text */
async function inflateBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const inflater = new DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  const [inflated] = await Promise.all([
    new Response(inflater.readable).arrayBuffer(),
    writer.write(bytes),
    writer.close(),
  ]);
  return new Uint8Array(inflated);
}

/**
 * @param {Uint8Array} bytes
 * @param {Numbers} numbers
 */
function decodeNumbers(bytes, numbers) {
  for (let i = 0, at = 0; i < numbers.length; i++) {
    let value = 0;
    let scale = 1;
    for (; bytes[at] > 127; scale *= 128) value += (bytes[at++] - 128) * scale;
    numbers[i] = value + bytes[at++] * scale;
  }
}

/**
 * @param {PackedTable} table
 * @returns {Promise<Table>}
 */
async function unpackTable({ count, columns }) {
  const unpacked = Object.entries(columns).map(async ([name, [largest, text]]) => {
    const numbers = largest < 2 ** 32 ? new Uint32Array(count) : new Float64Array(count);
    if (text) decodeNumbers(await inflateBase64(text), numbers);
    else if (largest) numbers.fill(largest);
    return [name, numbers];
  });
  return Object.fromEntries(await Promise.all(unpacked));
}

/**
 * @param {Numbers} numbers
 * @param {number} from
 * @param {number} to
 */
function sumOfRange(numbers, from, to) {
  let sum = 0;
  for (let i = from; i < to; i++) sum += numbers[i];
  return sum;
}

/**
 * Turns the distances between the numbers of a range into the numbers.
 * @param {Numbers} numbers
 * @param {number} from
 * @param {number} to
 */
function accumulate(numbers, from, to) {
  for (let i = from + 1; i < to; i++) numbers[i] += numbers[i - 1];
}
