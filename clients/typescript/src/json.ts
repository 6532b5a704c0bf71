/** Turns a program's values into JSON: exactly for arguments, and as nearly as can be for results. */

import { EventEmitter } from "node:events";

const MAX_RESULT_BYTES = 8 << 20;

/** How much of each text and each list is kept. */
interface Limits {
  characters: number;
  items: number;
}

/** The state of one pass over a result. */
interface Walk {
  /** The objects above this one, and those in a cycle. Following every path of a cycle would take factorial time. */
  seen: Set<object>;
  /** How often an object in `seen` has been met again. */
  cycles: number;
}

/** Tried in order, until a result fits. Cutting values and not the whole keeps secret fields recognisable. */
const LIMITS: readonly Limits[] = [
  { characters: Infinity, items: Infinity },
  { characters: 1 << 20, items: 10_000 },
  { characters: 1 << 10, items: 100 },
];

/**
 * Copies a value that JSON holds exactly, and throws for any other. The gate must judge the very values that the
 * tool gets, whatever the program does to the original meanwhile. A property that is `undefined` is left out.
 */
export function exactCopy<T>(value: T, path: string, parents: readonly object[] = []): T {
  const refuse = (what: string): never => {
    throw new TypeError(`${path} is ${what}, which JSON cannot hold. Pass plain data, such as a string.`);
  };
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : refuse(String(value));
  if (typeof value === "string") return value.isWellFormed() ? value : refuse("a string with a lone surrogate");
  if (typeof value !== "object") return refuse(value === undefined ? "undefined" : `a ${typeof value}`);
  if (parents.includes(value)) return refuse("a circular reference");

  const chain = [...parents, value];
  if (Array.isArray(value)) {
    return Array.from(value, (item: unknown, index) => exactCopy(item, `${path}[${index}]`, chain)) as T;
  }
  // Plain objects are told by the depth of their prototype, since those of another realm have their own.
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) {
    return refuse(`an instance of ${prototype.constructor.name}`);
  }
  const entries = Object.entries(value as Record<string, unknown>)
    .filter(([, item]) => item !== undefined)
    .map(([name, item]) => [exactCopy(name, `a name in ${path}`), exactCopy(item, `${path}.${name}`, chain)]);
  return Object.fromEntries(entries) as T;
}

/** The JSON value that stands for a result in the record. This never throws. */
export function standIn(result: unknown): unknown {
  for (const limits of LIMITS) {
    try {
      const value = approximate(result, limits, { seen: new Set(), cycles: 0 }) ?? null;
      if (Buffer.byteLength(JSON.stringify(value)) <= MAX_RESULT_BYTES) return value;
    } catch {
      // It is too long or too deep for `stringify`, and may not be under the next limits.
    }
  }
  return "[a result too large to record]";
}

const CREDENTIALS = /^(authorization|proxy-authorization|cookie|set-cookie|x-api-key)$/i;

/** Copies a JSON value, without the values of credential headers anywhere under a field named `headers`. */
export function withoutCredentials(value: unknown, inHeaders = false): unknown {
  if (typeof value !== "object" || value === null) return value;
  const clean = (name: unknown, item: unknown) => {
    if (typeof name !== "string") return withoutCredentials(item, inHeaders);
    if (inHeaders && CREDENTIALS.test(name)) return Array.isArray(item) ? item.map(() => "[redacted]") : "[redacted]";
    return withoutCredentials(item, inHeaders || name.toLowerCase() === "headers");
  };
  // In a list, a header's value follows its name.
  if (Array.isArray(value)) return value.map((item, index) => clean(index % 2 === 1 && value[index - 1], item));
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, clean(name, item)]));
}

function approximate(value: unknown, limits: Limits, walk: Walk): unknown {
  switch (typeof value) {
    case "string": {
      const excess = value.length - limits.characters;
      return (excess > 0 ? `${value.slice(0, limits.characters)}[${excess} more characters]` : value).toWellFormed();
    }
    case "number":
      return Number.isFinite(value) ? value : String(value);
    case "bigint":
    case "symbol":
      return value.toString().toWellFormed();
    case "function":
      return "[function]";
    case "object": {
      if (value === null) return null;
      if (walk.seen.has(value)) {
        walk.cycles += 1;
        return "[circular]";
      }
      const cyclesBefore = walk.cycles;
      walk.seen.add(value);
      try {
        return approximateObject(value, limits, walk);
      } catch {
        return "[unreadable]";
      } finally {
        if (walk.cycles === cyclesBefore) walk.seen.delete(value);
      }
    }
    default:
      return value;
  }
}

function approximateObject(value: object, limits: Limits, walk: Walk): unknown {
  const inner = (item: unknown) => approximate(item, limits, walk);
  if ("toJSON" in value && typeof value.toJSON === "function") return inner((value.toJSON as () => unknown)());
  if (value instanceof Error) return inner(String(value));
  // A request, a socket or a client is not data, and its fields hold credentials.
  if (value instanceof EventEmitter) return `[${value.constructor.name}]`;
  if (Array.isArray(value) || value instanceof Set) {
    const items = [...(value as Iterable<unknown>)];
    const kept = items.slice(0, limits.items).map(inner);
    return items.length > kept.length ? [...kept, `[${items.length - kept.length} more items]`] : kept;
  }
  const entries = value instanceof Map ? [...(value as Map<unknown, unknown>)] : Object.entries(value);
  const nameOf = (name: unknown) => (typeof name === "string" ? name.toWellFormed() : JSON.stringify(inner(name)));
  return Object.fromEntries(entries.map(([name, item]) => [nameOf(name), inner(item)]));
}
