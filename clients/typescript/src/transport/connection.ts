/** Sends requests to the gate, and sends them again while it cannot be reached. */

import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { GateError, GateUnavailable } from "../errors.js";
import type { Address, Endpoint } from "./endpoint.js";
import { traceHeaders } from "./trace.js";

/** How long after its first failure a request is still sent again. */
const RETRY_MS = 3_000;
/** How long the gate may take to answer, on top of any time that it was asked to hold the request. */
const TIMEOUT_MS = 20_000;
/** Well under the ten seconds after which the server closes an idle connection. */
const IDLE_MS = 5_000;
/** The statuses by which the gate, or a proxy in front of it, says "not now". */
const TRANSIENT = new Set([408, 429, 502, 503, 504]);
/** Short enough for the idle limits of common proxies. */
const MAX_HOLD_SECONDS = 25;
/** A busy server answers at once where it was asked to wait, and must not be asked again as fast. */
const MIN_POLL_MS = 250;

export interface SendOptions {
  /** With a body the request is a POST, and otherwise a GET. */
  body?: object;
  signal?: AbortSignal | undefined;
  /** How long the request asks the gate to hold it. */
  holdSeconds?: number;
  /** Try only once, and do not keep the program alive for the answer. */
  isBackground?: boolean;
}

interface Reply {
  status: number;
  body: string;
}

export class Connection {
  readonly #endpoint: Endpoint;
  readonly #agent: http.Agent;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
    this.#agent = new (endpoint.isSecure ? https : http).Agent({ keepAlive: true, timeout: IDLE_MS });
  }

  /** Sends a request, which must be safe to repeat, and gives its answer. */
  async send<Answer>(path: string, options: SendOptions = {}): Promise<Answer> {
    const { signal } = options;
    const body = options.body && JSON.stringify(options.body);
    const trace = await traceHeaders();
    let deadline: number | undefined;
    for (let delay = 10; ; delay = Math.min(delay * 2, 500)) {
      signal?.throwIfAborted();
      const address = await this.#endpoint.locate();
      let failure: Error;
      try {
        return read(await this.#exchange(address, path, body, trace, options)) as Answer;
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof GateError && !TRANSIENT.has(error.status)) throw error;
        failure = error as Error;
      }
      const { code } = failure as NodeJS.ErrnoException;
      if (code === "ENOENT") address.onMissing?.();
      deadline ??= performance.now() + RETRY_MS;
      if (options.isBackground || performance.now() >= deadline) {
        const why = failure.message || String(code);
        throw new GateUnavailable(`${this.#endpoint.name} cannot be reached: ${why}`, { cause: failure });
      }
      await pause(delay * (0.5 + Math.random()), signal);
    }
  }

  async close(): Promise<void> {
    this.#agent.destroy();
    await this.#endpoint.close();
  }

  async #exchange(
    address: Address,
    path: string,
    body: string | undefined,
    trace: Record<string, string>,
    { signal, holdSeconds = 0, isBackground }: SendOptions,
  ): Promise<Reply> {
    const request = (this.#endpoint.isSecure ? https : http).request({
      ...address.options,
      agent: this.#agent,
      method: body === undefined ? "GET" : "POST",
      path: address.root + path,
      headers: { ...address.headers, ...trace, ...(body && { "content-type": "application/json" }) },
      signal,
    });
    if (isBackground) request.on("socket", (socket) => socket.unref());
    const timeout = TIMEOUT_MS + holdSeconds * 1000;
    const timer = setTimeout(() => request.destroy(new Error("it did not answer in time")), timeout).unref();
    try {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
        request.on("response", resolve).on("error", reject).end(body);
      });
      return { status: response.statusCode ?? 0, body: await text(response) };
    } finally {
      clearTimeout(timer);
    }
  }
}

function read({ status, body }: Reply): object {
  let answer: { code?: string; message?: string } | undefined;
  try {
    const value: unknown = JSON.parse(body);
    if (typeof value === "object" && value !== null) answer = value;
  } catch {
    // This is not the gate's answer, and may echo the request's headers, so none of it is shown.
  }
  if (status === 200 && answer) return answer;
  if (answer?.code && answer.message) throw new GateError(answer.message, status, answer.code);
  const hint = status >= 300 && status < 400 ? "Redirects are not followed, so give the final URL." : "Check the URL.";
  throw new GateError(`The answer, with HTTP status ${status}, is not Stepgate's. ${hint}`, status);
}

async function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  // The signal's own reason is thrown, not the timer's wrapping of it.
  await sleep(milliseconds, undefined, { signal }).catch(() => undefined);
  signal?.throwIfAborted();
}

/** Repeats a request that the gate holds, until its answer is no longer one to wait on. */
export async function longPoll<Answer>(
  ask: (holdSeconds: number) => Promise<Answer>,
  secondsLeft: (answer: Answer) => number,
  seconds: number,
  signal: AbortSignal,
): Promise<Answer> {
  for (;;) {
    const started = performance.now();
    const answer = await ask(Math.ceil(Math.min(Math.max(seconds, 0), MAX_HOLD_SECONDS) * 1000) / 1000);
    if (secondsLeft(answer) <= 0) return answer;
    await pause(Math.max(started + MIN_POLL_MS - performance.now(), 0), signal);
    seconds = secondsLeft(answer);
  }
}

/** Starts a clock, and gives a function that says how many of the seconds remain. */
export function countdown(seconds: number): () => number {
  if (!(seconds >= 0)) throw new RangeError(`A time to wait is 0 or more seconds, not ${seconds}.`);
  const end = performance.now() + seconds * 1000;
  return () => (end - performance.now()) / 1000;
}
