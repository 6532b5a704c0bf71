/** The chat, thread or session that calls belong to. */

import { randomUUID } from "node:crypto";

import type { Calls } from "./calls.js";
import { exactCopy } from "./json.js";
import type { Scope } from "./protocol.js";

/** An id, a user or the value of a label. The gate is sent an integer as text. */
export type Identifier = string | number | bigint;

export interface ConversationOptions {
  /** The person whom the agent acts for. Rules see this as `run.requester`. */
  user?: Identifier | undefined;
  /** Rules and caps see these as `run.labels`. */
  labels?: Readonly<Record<string, Identifier>> | undefined;
  /** Any JSON value. Rules and caps see it as `run.context`. */
  context?: unknown;
  /** The tools that the task needs. A mutation by any other then asks a person. */
  taskTools?: readonly string[] | undefined;
}

export interface Conversation {
  readonly id: string;
  /**
   * Records what the user said, for rules and for approvers. Send only what a person wrote.
   * With an `id`, sending a message twice adds it once.
   */
  userSaid(text: string, options?: { id?: string | undefined }): Promise<void>;
  /** Records the agent's system prompt, so that rules trust the addresses in it. Send only what you wrote. */
  systemPrompt(text: string): Promise<void>;
}

/** @internal */
export interface OpenConversation extends Conversation {
  readonly scope: Scope;
}

/** @internal */
export function openConversation(calls: Calls, given: Identifier, options: ConversationOptions): OpenConversation {
  // An id that is missing by mistake would put strangers' calls in one conversation.
  const id = asText(given, "A conversation's id");
  if (id === "") throw new TypeError("A conversation's id must not be empty.");
  const user = isAbsent(options.user) ? undefined : asText(options.user, "A conversation's `user`");
  const labels = isAbsent(options.labels) ? undefined : labelsAsText(options.labels);
  const { context, taskTools } = options;
  const scope = exactCopy({ conversation: id, user, labels, context, task_tools: taskTools }, "conversation");
  async function add(text: string, fields: { id: string } | { role: "system" }) {
    const body = { text: text.toWellFormed(), ...fields, conversation: id, user, labels: scope.labels };
    await calls.untilClosed(undefined, (signal) => calls.connection.send("messages", { body, signal }));
  }
  return {
    id,
    scope,
    userSaid: (text, { id: messageId = randomUUID() } = {}) => add(text, { id: messageId }),
    systemPrompt: (text) => add(text, { role: "system" }),
  };
}

function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

function asText(value: unknown, field: string): string {
  if (typeof value === "string" || typeof value === "bigint" || Number.isSafeInteger(value)) return String(value);
  throw new TypeError(`${field} must be a string or an exact integer.`);
}

function labelsAsText(labels: object): Record<string, string> {
  if (Object.prototype.toString.call(labels) !== "[object Object]")
    throw new TypeError("A conversation's `labels` must be a plain object.");
  const given = Object.entries(labels).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [name, asText(value, `The label \`${name}\``)]));
}
