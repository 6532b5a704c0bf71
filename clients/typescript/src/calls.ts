/** Takes one call through the gate: asks, holds the lease while the tool runs, and reports. */

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";

import { errorFor, GateError, GateUnavailable } from "./errors.js";
import { standIn, withoutCredentials } from "./json.js";
import { keepLease } from "./lease.js";
import type { Notices } from "./notices.js";
import { Outbox } from "./outbox.js";
import type { CallRequest, Go, Report, Status } from "./protocol.js";
import { Connection, countdown, longPoll } from "./transport/connection.js";
import type { Endpoint } from "./transport/endpoint.js";

/** Options for one call of a gated tool. */
export interface CallOptions {
  /** How many seconds to wait for a person before throwing `Pending`. It may be `Infinity`. The default is 0. */
  wait?: number | undefined;
  /** Stops the waiting. A tool that has started is handed the signal, and decides for itself. */
  signal?: AbortSignal | undefined;
}

/** @internal A call that is ours to run. Exactly one of `succeeded`, `failed` and `threw` must be called. */
export interface Started extends Go {
  /** By `performance.now()`. */
  startedAt: number;
  /** Runs the tool's own code, so that the gate knows what is asked from inside this call. */
  inside<T>(work: () => T): T;
  succeeded(result: unknown): Promise<void>;
  /** Reports that nothing happened. */
  failed(error: unknown): Promise<void>;
  /** Reports that anything may have happened, and gives the error to throw. */
  threw(error: unknown): Promise<unknown>;
}

/** @internal A call that has run already. */
export type Replayed = Status & { state: "done" };

const UNREPORTED =
  "UNKNOWN_OUTCOME: This call was sent, and nobody knows whether it took effect. Do not repeat it or get it done " +
  "another way. A person must find out; tell the user so.";

/** @internal */
export class Calls {
  readonly connection: Connection;
  readonly #endpoint: Endpoint;
  readonly #notices: Notices;
  readonly #outbox: Outbox;
  readonly #closing = new AbortController();
  /** A promise for each call between its first request and its report. */
  readonly #active = new Set<Promise<void>>();
  /** The calls whose tools led to the code that is running. */
  readonly #enclosing = new AsyncLocalStorage<readonly { id: string; isRunning: boolean }[]>();

  constructor(endpoint: Endpoint, notices: Notices) {
    this.connection = new Connection(endpoint);
    this.#endpoint = endpoint;
    this.#notices = notices;
    this.#outbox = new Outbox(this.connection, notices);
    setMaxListeners(0, this.#closing.signal);
  }

  /** Does some work under a signal that aborts when the given one does, or when the gate is closed. */
  async untilClosed<T>(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    // `AbortSignal.any` would leave a trace of every call on the long-lived signal.
    const sources = signal ? [signal, this.#closing.signal] : [this.#closing.signal];
    const either = new AbortController();
    const abort = () => {
      either.abort(sources.find((source) => source.aborted)?.reason);
    };
    for (const source of sources) source.throwIfAborted();
    for (const source of sources) source.addEventListener("abort", abort);
    try {
      return await work(either.signal);
    } finally {
      for (const source of sources) source.removeEventListener("abort", abort);
    }
  }

  /** Has a call judged, and any approval asked for, without starting it. */
  async judge(request: CallRequest): Promise<Status> {
    const body = { ...request, start: false };
    const answer = await this.untilClosed(undefined, (signal) =>
      this.connection.send<Status>("calls", { body, signal }),
    );
    this.#explain(request, answer);
    return answer;
  }

  /** Gives leave to run a call, or its earlier result. Any other answer is thrown. */
  async begin(request: CallRequest, { wait = 0, signal }: CallOptions): Promise<Started | Replayed> {
    const release = this.#track();
    let started: Started | undefined;
    try {
      return await this.untilClosed(signal, async (stop) => {
        const answer = await this.#ask(request, countdown(wait), stop);
        if (answer.state === "done" && answer.code !== "result_gone") return answer as Replayed;
        if (answer.state !== "go") throw errorFor(answer);
        started = this.#start(request, answer, release);
        if (stop.aborted) {
          await started.failed("it was aborted before it started");
          throw stop.reason;
        }
        return started;
      });
    } finally {
      if (!started) release();
    }
  }

  /** Ends all waiting, lets running tools finish and report, and then lets go of the server. */
  async close(): Promise<void> {
    this.#closing.abort(new GateUnavailable("The gate has been closed."));
    await Promise.all(this.#active);
    await this.#outbox.flush();
    await this.connection.close();
  }

  /** The ids of the unfinished calls that this code is part of. Waiting for one of them could never end. */
  enclosingIds(): string[] {
    return (this.#enclosing.getStore() ?? []).filter(({ isRunning }) => isRunning).map(({ id }) => id);
  }

  async #ask(request: CallRequest, patience: () => number, signal: AbortSignal): Promise<Go | Status> {
    const body = { ...request, nonce: randomUUID() };
    const secondsLeft = (answer: Status) => {
      this.#explain(request, answer);
      if (answer.state !== "in_progress") return answer.state === "pending" ? patience() : 0;
      if (!this.enclosingIds().includes(String(answer.id))) return Infinity;
      throw new GateError(`${request.tool} made the call that it is serving, and cannot wait for itself.`, 200);
    };
    // A request that is cut off may have been answered `go`, which would become an unknown outcome. So the request
    // that can start the call is short and never aborted, and the ones that wait cannot start it.
    const hold = (wait: number) =>
      this.connection.send<Status>("calls", { body: { ...body, start: false, wait }, holdSeconds: wait, signal });
    for (;;) {
      signal.throwIfAborted();
      let answer = await this.connection.send<Go | Status>("calls", { body });
      if (typeof answer.state !== "string") throw new GateError("The answer is not Stepgate's. Check the URL.", 200);
      if (answer.state === "go") return answer;
      const seconds = secondsLeft(answer);
      // Once an earlier call has ended, this one is asked anew, so that the gate records it as a repeat or lets it run.
      const isBehindAnother = answer.state === "in_progress";
      if (seconds > 0) answer = await longPoll(hold, secondsLeft, seconds, signal);
      if (answer.state !== "approved" && !isBehindAnother) return answer;
    }
  }

  #start(request: CallRequest, go: Go, release: () => void): Started {
    const dropLease = keepLease(this.connection, go);
    const own = { id: go.id, isRunning: true };
    const chain = [...(this.#enclosing.getStore() ?? []).filter(({ isRunning }) => isRunning), own];
    const finish = async (outcome: Report["outcome"], value: unknown) => {
      own.isRunning = false;
      try {
        const result = withoutCredentials(standIn(value));
        return await this.#outbox.deliver(go.id, { ticket: go.ticket, outcome, result });
      } finally {
        dropLease();
        release();
      }
    };
    return {
      ...go,
      startedAt: performance.now(),
      inside: (work) => this.#enclosing.run(chain, work),
      succeeded: async (result) => {
        await finish("succeeded", result);
      },
      failed: async (error) => {
        await finish("failed", error);
      },
      threw: async (error) => {
        // The gate says whether the tool is a read, since its config wins. Only without it does the declaration count.
        const answer = await finish("unknown", error);
        if (answer ? answer.code === "failed" : request.effect === "read_only") return error;
        const unknown: Status =
          answer?.state === "unknown"
            ? answer
            : { state: "unknown", id: go.id, message: UNREPORTED, reason: "the tool threw an error" };
        this.#explain(request, unknown);
        return errorFor(unknown, { cause: error });
      },
    };
  }

  #track(): () => void {
    let settle: () => void;
    const active = new Promise<void>((resolve) => (settle = resolve));
    this.#active.add(active);
    return () => {
      this.#active.delete(active);
      settle();
    };
  }

  #explain(request: CallRequest, answer: Status): void {
    this.#notices.explain(request.tool, answer, this.#endpoint.command);
  }
}
