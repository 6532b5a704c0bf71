/** Lets an adapter ask on behalf of a function from `gate.tool`, so that one call is judged once. */

import { AsyncLocalStorage } from "node:async_hooks";

import type { ToolCall, ToolOptions } from "./tool.js";

/** @internal What `gate.tool` was told about a function. */
export interface Declared {
  name: string;
  options: ToolOptions<unknown>;
  /** The business key that the function would give these arguments, if it has keys and accepts the arguments. */
  keyOf(args: unknown): Promise<string | undefined>;
}

/** @internal A `go` that an adapter has for one run of a function. */
export interface Cover {
  name: string;
  key: string | undefined;
  call: ToolCall;
  isUsed: boolean;
}

/** @internal The functions of one gate. */
export class Functions {
  readonly #byFunction = new WeakMap<object, Declared>();
  readonly #byName = new Map<string, Declared>();
  readonly #cover = new AsyncLocalStorage<Cover | undefined>();

  add(gated: object, declared: Declared): void {
    this.#byFunction.set(gated, declared);
    this.#byName.set(declared.name, declared);
  }

  has(execute: object): boolean {
    return this.#byFunction.has(execute);
  }

  /** The function that a framework's tool is, or has the name of. */
  find(execute: object, name: string): Declared | undefined {
    return this.#byFunction.get(execute) ?? this.#byName.get(name);
  }

  withCover<T>(cover: Cover | undefined, work: () => T): T {
    return this.#cover.run(cover, work);
  }

  /** Uses up the `go` that an adapter has for this run, if any. Another key names another effect. */
  takeCover(name: string, key: string | undefined): ToolCall | undefined {
    const cover = this.#cover.getStore();
    if (!cover || cover.isUsed || cover.name !== name || cover.key !== key) return undefined;
    cover.isUsed = true;
    return cover.call;
  }
}
