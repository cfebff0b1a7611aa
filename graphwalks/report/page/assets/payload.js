// Decoding of the data that payload.py encodes.

const ARRAY_TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

async function decodePayload(base64Text) {
  const binaryText = atob(base64Text);
  const compressed = new Uint8Array(binaryText.length);
  for (let index = 0; index < compressed.length; index++) {
    compressed[index] = binaryText.charCodeAt(index);
  }
  const stream = new Response(compressed).body.pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const headerLength = bytes.indexOf("\n".charCodeAt(0));
  const header = new TextDecoder().decode(bytes.subarray(0, headerLength));
  const arrayBytes = bytes.subarray(headerLength + 1);
  return JSON.parse(header, (_, value) => (value?.dtype ? decodeArray(value, arrayBytes) : value));
}

/** Interleave the byte planes of one array. */
function decodeArray({ dtype, offset, length }, arrayBytes) {
  const array = new ARRAY_TYPES[dtype](length);
  const itemSize = array.BYTES_PER_ELEMENT;
  const bytes = new Uint8Array(array.buffer);
  for (let plane = 0; plane < itemSize; plane++) {
    for (let index = 0; index < length; index++) {
      bytes[index * itemSize + plane] = arrayBytes[offset + plane * length + index];
    }
  }
  return array;
}
