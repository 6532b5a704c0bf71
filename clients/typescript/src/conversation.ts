/** The chat, thread or session that calls belong to. */

import { randomUUID } from "node:crypto";

import type { Calls } from "./calls.js";
import { exactCopy } from "./json.js";
import type { Scope } from "./protocol.js";

export interface ConversationOptions {
  /** The person whom the agent acts for. Rules see this as `run.requester`. */
  user?: string | undefined;
  /** Rules and caps see these as `run.labels`. */
  labels?: Readonly<Record<string, string>> | undefined;
  /** Any JSON value. Rules and caps see it as `run.context`. */
  context?: unknown;
}

export interface Conversation {
  readonly id: string;
  /**
   * Records what the user said, for rules and for approvers. Send only what a person wrote.
   * With an `id`, sending a message twice adds it once.
   */
  userSaid(text: string, options?: { id?: string | undefined }): Promise<void>;
}

/** @internal */
export interface OpenConversation extends Conversation {
  readonly scope: Scope;
}

/** @internal */
export function openConversation(calls: Calls, id: string, options: ConversationOptions): OpenConversation {
  // An id that is missing by mistake would put strangers' calls in one conversation.
  if (typeof id !== "string" || id === "")
    throw new TypeError("A conversation's id must be a string that is not empty.");
  const { user, labels, context } = options;
  const scope = exactCopy({ conversation: id, user, labels, context }, "conversation");
  return {
    id,
    scope,
    async userSaid(text, { id: messageId = randomUUID() } = {}) {
      const body = { text: text.toWellFormed(), id: messageId, conversation: id, user, labels: scope.labels };
      await calls.untilClosed(undefined, (signal) => calls.connection.send("messages", { body, signal }));
    },
  };
}
