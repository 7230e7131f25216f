// JSON that changes no value silently. JSON.parse rounds integers above 2^53, and JSON.stringify turns NaN into
// null and a Map into {}.

/** A stored number that neither a `number` nor a `bigint` can hold. It is written back with the same digits. */
export interface RawNumber {
  readonly rawJSON: string;
}

/** The parts of Node.js's JSON object that give access to source text. */
const sourceJSON = JSON as unknown as {
  rawJSON(text: string): RawNumber;
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
};

/** The significant digits that identify any 64-bit float. */
const MAX_FLOAT_DIGITS = 17;

/** Reports whether `value` is finite and, if JSON spells it as an integer, is a safe one. */
function isExactNumber(value: number): boolean {
  const magnitude = Math.abs(value);
  return magnitude <= Number.MAX_SAFE_INTEGER || (magnitude >= 1e21 && magnitude < Infinity);
}

function reviveNumber(value: number, source: string): number | bigint | RawNumber {
  if (/^-?\d+$/.test(source)) {
    return Number.isSafeInteger(value) ? value : BigInt(source);
  }
  const digitCount = source.replace(/e.*|[-.]/gi, "").match(/[1-9](\d*[1-9])?/)?.[0].length ?? 0;
  const hasUnderflowed = value === 0 && digitCount > 0;
  return isExactNumber(value) && digitCount <= MAX_FLOAT_DIGITS && !hasUnderflowed ? value : sourceJSON.rawJSON(source);
}

/** Parses `text`. An unsafe integer becomes a `bigint`, and any other number that would be rounded a `RawNumber`. */
export function parseJSON(text: string): unknown {
  return sourceJSON.parse(text, (_key, value, { source }) => (typeof value === "number" ? reviveNumber(value, source) : value));
}

/** Serializes `root`, and throws a TypeError if a part of it would not be read back as it is. */
export function stringifyJSON(root: unknown): string {
  return JSON.stringify(root, function (this: unknown, key, value: unknown) {
    if (typeof value === "bigint") {
      return sourceJSON.rawJSON(value.toString());
    }
    if (typeof value === "number" && !isExactNumber(value)) {
      throw new TypeError(`property "${key}" is ${value}, expected a finite number; use a bigint for an integer of 2^53 or more`);
    }
    const type = Object.prototype.toString.call(value).slice("[object ".length, -1);
    const isOmitted = value === undefined && !Array.isArray(this);
    if (!isOmitted && !["Null", "Boolean", "Number", "String", "Array", "Object"].includes(type)) {
      throw new TypeError(`property "${key}" has the type ${type}, which JSON cannot represent`);
    }
    return value;
  });
}

/** Returns `value`, which must not be undefined: a request that omits its value would keep the stored one. */
export function requireValue<T>(value: T): T {
  const { toJSON } = (value ?? {}) as { toJSON?: unknown };
  if ((typeof toJSON === "function" ? toJSON.call(value) : value) === undefined) {
    throw new TypeError("value or the result of its toJSON is undefined, which JSON cannot represent");
  }
  return value;
}

/** Passes a `bigint` in a field that the generated types declare as a `number`. */
export function encodeNumber(value: number | bigint): number {
  return value as number;
}

/** Passes a sort key or a priority, which is a 64-bit float and so may be an unsafe integer. */
export function encodeFloat(name: string, value: number): number {
  if (!Number.isFinite(value)) {
    throw new TypeError(`${name} is ${value}, expected a finite number`);
  }
  return sourceJSON.rawJSON(String(value)) as unknown as number;
}

/** Reverses parseJSON's conversion of a 64-bit float that JSON spells as an unsafe integer. */
export function decodeFloat(value: number | bigint): number {
  return Number(value);
}

/** Formats milliseconds as the API's duration, such as "1.500s". */
export function formatDuration(name: string, ms: number | undefined): string | undefined {
  if (ms !== undefined && !(ms >= 0 && ms <= Number.MAX_SAFE_INTEGER)) {
    throw new RangeError(`${name} is ${ms}, expected 0 or more milliseconds`);
  }
  return ms === undefined ? undefined : `${(Math.ceil(ms) / 1000).toFixed(3)}s`;
}
