/** A set that a long-lived program can add to for ever. */

const CAPACITY = 50_000;

/** Remembers the latest keys, and forgets the oldest. */
export class Recent {
  readonly #keys = new Set<string>();

  has(key: string): boolean {
    return this.#keys.has(key);
  }

  add(key: string): void {
    this.#keys.add(key);
    for (const oldest of this.#keys) {
      if (this.#keys.size <= CAPACITY) break;
      this.#keys.delete(oldest);
    }
  }
}
