/** Delivers what came of each call, however long the gate is away. */

import { GateError } from "./errors.js";
import type { Notices } from "./notices.js";
import { callPath, type Report, type Status } from "./protocol.js";
import type { Connection, SendOptions } from "./transport/connection.js";

const RETRY_EVERY_MS = 1_000;
const LAST_TRY_MS = 3_000;
/** The statuses by which the gate says that it will never take this report. */
const FINAL = new Set([400, 404, 409]);
const TOO_LARGE = 413;

export class Outbox {
  /** The outboxes that hold reports. They share one listener, so that many gates set off no leak warning. */
  static readonly #waiting = new Set<Outbox>();
  static readonly #beforeExit = (): void => {
    for (const outbox of Outbox.#waiting) void outbox.flush();
  };

  readonly #connection: Connection;
  readonly #notices: Notices;
  readonly #reports = new Map<Report, string>();
  #timer: NodeJS.Timeout | undefined;

  constructor(connection: Connection, notices: Notices) {
    this.#connection = connection;
    this.#notices = notices;
  }

  /** Gives the gate's answer to a report. If there is none, the report is offered again in the background. */
  async deliver(id: string, report: Report): Promise<Status | undefined> {
    try {
      return await this.#send(id, report, {});
    } catch (error) {
      this.#notices.say(`the outcome of call ${id} is not recorded yet, and will be offered again. ${String(error)}`);
      this.#reports.set(report, id);
      if (Outbox.#waiting.size === 0) process.on("beforeExit", Outbox.#beforeExit);
      Outbox.#waiting.add(this);
      this.#schedule();
      return undefined;
    }
  }

  /** Offers each report a last time, and gives up on those that the gate still does not take. */
  async flush(): Promise<void> {
    const reports = [...this.#reports];
    this.#reports.clear();
    this.#rest();
    const offers = reports.map(async ([report, id]) => {
      try {
        await this.#send(id, report, { signal: AbortSignal.timeout(LAST_TRY_MS) });
      } catch {
        this.#notices.say(
          `the outcome of call ${id} was "${report.outcome}", and was never recorded. Resolve it by hand.`,
        );
      }
    });
    await Promise.all(offers);
  }

  #schedule(): void {
    this.#timer ??= setTimeout(() => void this.#offerAll(), RETRY_EVERY_MS).unref();
  }

  async #offerAll(): Promise<void> {
    for (const [report, id] of this.#reports) {
      try {
        await this.#send(id, report, { isBackground: true });
        this.#reports.delete(report);
      } catch {
        // It stays for the next round.
      }
    }
    this.#timer = undefined;
    if (this.#reports.size > 0) this.#schedule();
    else this.#rest();
  }

  #rest(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    Outbox.#waiting.delete(this);
    if (Outbox.#waiting.size === 0) process.off("beforeExit", Outbox.#beforeExit);
  }

  /** Throws only if a later try may fare better. */
  async #send(id: string, report: Report, options: SendOptions): Promise<Status | undefined> {
    const post = (body: Report) => this.#connection.send<Status>(`${callPath(id)}/finish`, { ...options, body });
    try {
      return await post(report);
    } catch (error) {
      if (!(error instanceof GateError)) throw error;
      // A proxy may allow less than the gate does, and the outcome matters more than the result.
      if (error.status === TOO_LARGE) return post({ ...report, result: "[a result too large to deliver]" });
      if (error.code === undefined || !FINAL.has(error.status)) throw error;
      this.#notices.say(`the gate did not take the outcome "${report.outcome}" of call ${id}: ${error.message}`);
      return undefined;
    }
  }
}
