/** Checks arguments, which plain JavaScript may get wrong, and turns them into byte strings. */

import { KoblitzError } from "./engine.js";

export function bytes(value: unknown, what: string): Uint8Array {
  // Unlike `instanceof`, this accepts an array from another frame or from a test runner's sandbox.
  if (ArrayBuffer.isView(value) && (value as Uint8Array)[Symbol.toStringTag] === "Uint8Array") {
    const array = value as Uint8Array;
    // This throws if its buffer was transferred to another thread.
    if (array.length === 0) array.slice();
    return array;
  }
  const hint = typeof value === "string" ? ", not a string: decode hex first" : "";
  throw new TypeError(`${what} must be a Uint8Array${hint}`);
}

export function list<T>(value: readonly T[], what: string): readonly T[] {
  if (!Array.isArray(value)) throw new TypeError(`${what} must be an array`);
  // Unlike `map`, this visits holes.
  if (value.includes(undefined)) throw new TypeError(`${what} has a missing item`);
  return value;
}

export function object<T>(value: T, what: string): T {
  if (typeof value !== "object" || !value) throw new TypeError(`${what} must be an object`);
  return value;
}

/** Options, of which a misspelt one must not pass unseen. */
export function only<T extends object>(options: T, ...names: (keyof T & string)[]): T {
  const keys = Object.keys(object(options, "the options"));
  if (Array.isArray(options) || keys.some((key) => !(names as string[]).includes(key))) {
    throw new TypeError(`the options must be an object with only these keys: ${names.join(", ")}`);
  }
  return options;
}

export function text(value: string, what: string): Uint8Array {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string`);
  return new TextEncoder().encode(value);
}

export function numbers(values: readonly number[], what: string): Uint8Array {
  const words = new DataView(new ArrayBuffer(4 * values.length));
  for (const [index, value] of values.entries()) {
    if (!Number.isInteger(value) || value < 0 || value >= 2 ** 32) {
      throw new KoblitzError(`${what} must be a whole number from 0 to 4294967295`);
    }
    words.setUint32(4 * index, value, true);
  }
  return new Uint8Array(words.buffer);
}

export function count(items: readonly unknown[]): Uint8Array {
  return numbers([items.length], "a count");
}

export function flag(value: boolean): Uint8Array {
  return numbers([value ? 1 : 0], "a flag");
}

export function toText(result: Uint8Array): string {
  return new TextDecoder().decode(result);
}

export function toNumbers(result: Uint8Array): number[] {
  const words = new DataView(result.buffer, result.byteOffset, result.length);
  return Array.from({ length: result.length / 4 }, (_, index) => words.getUint32(4 * index, true));
}
