/** The object that a program holds. */

import { AsyncLocalStorage } from "node:async_hooks";

import { Calls } from "./calls.js";
import {
  type Conversation,
  type ConversationOptions,
  type Identifier,
  type OpenConversation,
  openConversation,
} from "./conversation.js";
import {
  type CallStatus,
  type Decision,
  type DecisionsOptions,
  follow,
  type WaitOptions,
  waitFor,
} from "./decisions.js";
import { Functions } from "./functions.js";
import { Notices } from "./notices.js";
import type { JsonSchema, StandardSchema } from "./schema.js";
import { type GatedFunction, gateFunction, type ToolCall, type ToolDefinition } from "./tool.js";
import { type Endpoint, remoteEndpoint } from "./transport/endpoint.js";
import { PrivateServer } from "./transport/private-server.js";

export interface GateOptions {
  /** The address of a `stepgate serve`. Without it, the gate starts a private server. */
  url?: string | URL | undefined;
  /** With `url`, a caller's token. */
  token?: string | undefined;
  /** Without `url`, the config file. The default is the one that the command line would find. */
  config?: string | undefined;
  /** Without `url`, a SQLite file or a `postgres://` URL. The default is the config's, or else `stepgate.db`. */
  db?: string | undefined;
  /** Hears what the developer should know, such as how to approve a call. By default that goes to stderr. */
  onNotice?: ((text: string) => void) | undefined;
}

const OPTIONS: readonly string[] = ["url", "token", "config", "db", "onNotice"] satisfies (keyof GateOptions)[];

type Body<T> = (conversation: Conversation) => T;

/** @internal The name under which adapters reach a gate's workings. */
export const internals = Symbol("internals");

/** The gate that a program's tool calls pass through. One serves any number of tools and conversations at once. */
export class Gate implements AsyncDisposable {
  readonly #calls: Calls;
  readonly #conversations = new AsyncLocalStorage<OpenConversation>();
  readonly #functions = new Functions();
  #closed: Promise<void> | undefined;

  constructor(options: GateOptions = {}) {
    const notices = new Notices(options.onNotice);
    this.#calls = new Calls(endpointFor(options, notices), notices);
  }

  /**
   * Gives a function that asks the gate, runs `run` if it may, and reports what happened.
   * That function throws `Pending`, `Refused` or `UnknownOutcome` if the call has no result.
   */
  tool<Input, Args, Result>(
    definition: ToolDefinition<NoInfer<Args>, StandardSchema<Input, Args>> & { schema: StandardSchema<Input, Args> },
    run: (args: NoInfer<Args>, call: ToolCall) => Result,
  ): GatedFunction<Input, Result>;
  tool<Args, Result>(
    definition: ToolDefinition<Args, JsonSchema>,
    run: (args: Args, call: ToolCall) => Result,
  ): GatedFunction<Args, Result>;
  tool(
    definition: ToolDefinition<unknown, JsonSchema | StandardSchema>,
    run: (args: unknown, call: ToolCall) => unknown,
  ): GatedFunction<unknown, unknown> {
    return gateFunction(this.#calls, this.#functions, () => this.#conversations.getStore()?.scope, definition, run);
  }

  /** Runs `body`, and gives what it returns. The calls that it makes, however indirectly, belong to the conversation. */
  conversation<T>(id: Identifier, body: Body<T>): T;
  conversation<T>(id: Identifier, options: ConversationOptions, body: Body<T>): T;
  conversation<T>(id: Identifier, ...rest: [Body<T>] | [ConversationOptions, Body<T>]): T {
    const [options, body] = rest.length === 1 ? [{}, rest[0]] : rest;
    const conversation = openConversation(this.#calls, id, options);
    return this.#conversations.run(conversation, body, conversation);
  }

  /** Waits while a call is pending or in progress, and says where it then stands. This starts nothing. */
  wait(id: string, options: WaitOptions = {}): Promise<CallStatus> {
    return waitFor(this.#calls, id, options);
  }

  /** Yields each decision about this caller's calls, and waits for more. */
  decisions(options: DecisionsOptions = {}): AsyncGenerator<Decision, void> {
    return follow(this.#calls, options);
  }

  /**
   * Refuses new calls, ends all waiting, lets running tools finish and report, and stops a private server.
   * Inside a tool, this resolves at once, and the closing ends after that tool has reported.
   */
  close(): Promise<void> {
    this.#closed ??= this.#calls.close();
    return this.#calls.enclosingIds().length > 0 ? Promise.resolve() : this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  [internals](): { calls: Calls; conversations: AsyncLocalStorage<OpenConversation>; functions: Functions } {
    return { calls: this.#calls, conversations: this.#conversations, functions: this.#functions };
  }
}

/** A mistake here must not quietly swap the intended gate for a private one with another policy. */
function endpointFor(options: GateOptions, notices: Notices): Endpoint {
  if (typeof options !== "object" || options instanceof URL)
    throw new TypeError("Give a gate's address as `{ url, token }`.");
  const stray = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (stray !== undefined) throw new TypeError(`A gate has no option \`${stray}\`. It has ${OPTIONS.join(", ")}.`);

  const { url, token, config, db } = options;
  if (url === undefined) {
    if (token !== undefined) throw new TypeError("The gate was given a `token` and no `url`.");
    return new PrivateServer(config, db, (line) => {
      notices.say(line);
    });
  }
  if (config !== undefined || db !== undefined) {
    throw new TypeError("`config` and `db` are for a private gate. The server at a `url` has its own.");
  }
  return remoteEndpoint(url, token);
}
