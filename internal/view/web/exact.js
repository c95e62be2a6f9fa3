// JSON that keeps NaNs and 64-bit integers. The build makes H5Web use it.

/** Parses a reply, in which null is NaN, unless it is the shape of a null dataspace. */
export function parseExact(text) {
  if (!/null|\d{16}/.test(text)) {
    return JSON.parse(text); // a reviver is many times slower
  }
  return JSON.parse(text, (key, value, context) => {
    if (value === null && key !== 'shape') {
      return NaN;
    }
    const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
    return rounded && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value;
  });
}

/** Is JSON.stringify, but spells out the numbers that it would drop or refuse. */
export function stringifyExact(value, replacer, indent) {
  return JSON.stringify(
    value,
    (key, stored) => {
      const part = replacer ? replacer(key, stored) : stored;
      const unusual = typeof part === 'bigint' || (typeof part === 'number' && !Number.isFinite(part));
      return unusual ? String(part) : part;
    },
    indent,
  );
}
