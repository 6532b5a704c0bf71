/** What the developer is told, and the model is not. */

import type { Status } from "./protocol.js";
import { Recent } from "./recent.js";

export class Notices {
  readonly #write: (text: string) => void;
  readonly #told = new Recent();

  constructor(write?: (text: string) => void) {
    this.#write =
      write ??
      ((text) => {
        console.error(`stepgate: ${text}`);
      });
  }

  say(text: string): void {
    try {
      this.#write(text);
    } catch {
      // A broken logger must not cost the program a result.
    }
  }

  /** Says how a person can move a call on, once for each call. */
  explain(tool: string, { state, id, code }: Status, command: string | undefined): void {
    if (command === undefined || id === null || (state !== "pending" && state !== "unknown")) return;
    const key = `${state} ${id}`;
    if (this.#told.has(key)) return;
    this.#told.add(key);
    if (state === "unknown") {
      // Whoever pastes the command as it is must not settle the call by accident.
      const advice = "Find out, and then run this with --happened or --not-happened";
      this.say(`nobody knows whether a call of ${tool} took effect. ${advice}:\n  ${command} resolve ${id}`);
    } else if (code === "paused") {
      this.say(`a call of ${tool} is on hold. To see what it needs, run:\n  ${command} show ${id}`);
    } else {
      this.say(`a call of ${tool} waits for approval. To approve it, run:\n  ${command} approve ${id}`);
    }
  }
}
