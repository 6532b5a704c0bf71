/** The two ways to hear that a person has decided. */

import type { Calls } from "./calls.js";
import { callPath, type Status } from "./protocol.js";
import { countdown, longPoll } from "./transport/connection.js";

export interface WaitOptions {
  /** The most seconds to wait. The default is `Infinity`, and 0 only looks. */
  wait?: number | undefined;
  signal?: AbortSignal | undefined;
}

/** Where a call stands. An `approved` call starts when it is made again. */
export interface CallStatus extends Status {
  id: string;
}

export interface DecisionsOptions {
  /** The `cursor` of the last decision that you dealt with, or `"start"`. Without it, the list begins now. */
  after?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** What became of a call that waited for a person. */
export interface Decision {
  /** The call's id. */
  id: string;
  decision: "approved" | "edited" | "rejected" | "expired" | "resolved" | "cancelled";
  /** When it was decided, in RFC 3339. */
  at: string;
  tool?: string | null;
  conversation?: string | null;
  user?: string | null;
  /** Save this once you have dealt with the decision. From it, a decision may come again, and none is missed. */
  cursor: string;
}

interface Page {
  decisions: Omit<Decision, "cursor">[];
  next: string;
}

/** @internal */
export async function waitFor(calls: Calls, id: string, { wait = Infinity, signal }: WaitOptions): Promise<CallStatus> {
  const patience = countdown(wait);
  return calls.untilClosed(signal, (stop) =>
    longPoll(
      (hold) => calls.connection.send<CallStatus>(`${callPath(id)}?wait=${hold}`, { holdSeconds: hold, signal: stop }),
      ({ state }) => (state === "pending" || state === "in_progress" ? patience() : 0),
      wait,
      stop,
    ),
  );
}

/** @internal */
export async function* follow(calls: Calls, { after, signal }: DecisionsOptions): AsyncGenerator<Decision, void> {
  const get = (path: string, holdSeconds: number, stop: AbortSignal) =>
    calls.connection.send<Page>(path, { holdSeconds, signal: stop });
  // "Now" is fixed first, so that a request that has to be sent again does not move it.
  let cursor = after ?? (await calls.untilClosed(signal, (stop) => get("decisions", 0, stop))).next;
  for (;;) {
    const path = `decisions?after=${encodeURIComponent(cursor)}`;
    const { decisions, next } = await calls.untilClosed(signal, (stop) =>
      longPoll(
        (hold) => get(`${path}&wait=${hold}`, hold, stop),
        (page) => (page.decisions.length === 0 && page.next === cursor ? Infinity : 0),
        Infinity,
        stop,
      ),
    );
    for (const [index, decision] of decisions.entries()) {
      // The gate's cursor is past the whole page, so only the page's last decision may carry it.
      yield { ...decision, cursor: index === decisions.length - 1 ? next : cursor };
    }
    cursor = next;
  }
}
