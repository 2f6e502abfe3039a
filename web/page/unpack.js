// Unpacks the tables of numbers that src/formats/html/table.c packs.

/**
 * @typedef {object} PackedTable
 * @property {number} count Of rows.
 * @property {Record<string, string>} columns Base64 of zlib of one LEB128 number for each row.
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
 * @param {number} count
 */
function decodeNumbers(bytes, count) {
  const numbers = new Float64Array(count);
  for (let i = 0, at = 0; i < count; i++) {
    let value = 0;
    let scale = 1;
    for (; bytes[at] > 127; scale *= 128) value += (bytes[at++] - 128) * scale;
    numbers[i] = value + bytes[at++] * scale;
  }
  return numbers;
}

/**
 * @param {PackedTable} table
 * @returns {Promise<Record<string, Float64Array>>}
 */
async function unpackTable(table) {
  const columns = Object.entries(table.columns).map(async ([name, text]) => [
    name,
    decodeNumbers(await inflateBase64(text), table.count),
  ]);
  return Object.fromEntries(await Promise.all(columns));
}
