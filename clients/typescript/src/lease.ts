/** Keeps a running call's lease alive. */

import { GateError } from "./errors.js";
import { callPath, type Go } from "./protocol.js";
import type { Connection } from "./transport/connection.js";

/** The longest delay that a timer takes. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** Extends the lease every third of its length, until the function that this returns is called. */
export function keepLease(connection: Connection, go: Go): () => void {
  const extend = async () => {
    try {
      await connection.send(`${callPath(go.id)}/extend`, { body: { ticket: go.ticket }, isBackground: true });
    } catch (error) {
      // The tool runs on even if the lease is lost, since its late report settles the unknown outcome.
      if (error instanceof GateError && error.code === "lease_lost") clearInterval(timer);
    }
  };
  const timer = setInterval(() => void extend(), Math.min((go.lease_seconds * 1000) / 3, MAX_DELAY_MS)).unref();
  return () => {
    clearInterval(timer);
  };
}
