/** The errors that a gated call can throw, and the one that a tool can. */

import type { Status } from "./protocol.js";

/** What the gate said of a call. */
interface CallDetails {
  id?: string | null | undefined;
  code?: string | undefined;
  reason?: string | undefined;
}

/** A call has no result to give. The `message` is written for a model, and never says how to approve the call. */
export abstract class CallError extends Error {
  /** The call's id, which `stepgate show`, `approve` and `resolve` take. A call that was not recorded has none. */
  readonly id: string | undefined;
  /** A word for the particulars, such as `denied` or `rejected`. */
  readonly code: string | undefined;
  /** Why the call waits, is refused or has an unknown outcome. */
  readonly reason: string | undefined;

  constructor(message: string, details: CallDetails = {}, options?: ErrorOptions) {
    super(message, options);
    this.id = details.id ?? undefined;
    this.code = details.code;
    this.reason = details.reason;
  }
}

/** The call waits for a person, and has not run. Make it again once it is approved. */
export class Pending extends CallError {
  override name = "Pending";
  declare readonly id: string;
}

/** The gate did not let the call run. */
export class Refused extends CallError {
  override name = "Refused";
}

/** The call ran earlier, and its result has been pruned. It was not run again. */
export class AlreadyRan extends Refused {
  override name = "AlreadyRan";
}

/** The call was started, and nobody knows whether it took effect. If the tool threw, its error is the `cause`. */
export class UnknownOutcome extends CallError {
  override name = "UnknownOutcome";
  declare readonly id: string;
}

/** The gate could not be started or reached, or has been closed. No tool was run. */
export class GateUnavailable extends Error {
  override name = "GateUnavailable";
}

/** The gate turned the request itself down, as it does for a wrong token or a reserved label. No tool was run. */
export class GateError extends Error {
  override name = "GateError";

  constructor(
    message: string,
    /** The HTTP status. */
    readonly status: number,
    /** The API's word for the problem, such as `unauthenticated`. */
    readonly code?: string,
  ) {
    super(message);
  }
}

/** Throw this from a tool that surely had no effect. The call may then be made again. */
export class NothingHappened extends Error {
  override name = "NothingHappened";
}

/** @internal The error for an answer that gives neither a result nor leave to run. */
export function errorFor(answer: Status, options?: ErrorOptions): CallError {
  // For these two, the gate's message expects the cause to follow it.
  const isExplained = answer.state === "unknown" || answer.code === "failed";
  const lines = isExplained ? [answer.message, answer.reason] : [answer.message ?? answer.reason];
  const message = lines.filter(Boolean).join("\n");
  switch (answer.state) {
    case "pending":
      return new Pending(message, answer, options);
    case "unknown":
      return new UnknownOutcome(message, answer, options);
    case "done":
      return new AlreadyRan(message, answer, options);
    default:
      return new Refused(message, answer, options);
  }
}

/** @internal The error for arguments that the tool's own schema does not accept. */
export function invalidArguments(reason: string, id?: string): Refused {
  return new Refused(`INVALID: This call has not run: ${reason}`, { id, code: "invalid", reason });
}
