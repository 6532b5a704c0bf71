/** Writes a pause into an agent's messages, and reads it back after a restart. */

import type { ModelMessage, ToolApprovalRequest, ToolApprovalResponse } from "ai";

/** The SDK saves an approval request's `reason` with the messages, and does not show it to the model. */
const REASON = /^Waiting for approval in Stepgate \(call (?<id>\S+), turn (?<turn>\w+)\)$/;

/** @internal */
export function pauseReason(id: string, turn: string): string {
  return `Waiting for approval in Stepgate (call ${id}, turn ${turn})`;
}

/** @internal A call of the last step that the agent paused at, and that has no result yet. */
export interface Pause {
  request: ToolApprovalRequest;
  /** The index of the message that made the call. */
  index: number;
  isAnswered: boolean;
  /** These two are there if it was the gate that paused the agent. */
  id: string | undefined;
  turn: string | undefined;
}

/** @internal Only the last step is read, since a model may have used the same ids in earlier ones. */
export function pausesIn(messages: readonly ModelMessage[]): Pause[] {
  const index = messages.findLastIndex((message) => message.role !== "tool");
  const step = messages[index];
  if (step?.role !== "assistant" || typeof step.content === "string") return [];
  const later = messages.slice(index + 1).flatMap((message) => (message.role === "tool" ? message.content : []));
  return step.content
    .filter((part) => part.type === "tool-approval-request")
    .filter(({ toolCallId }) => !later.some((part) => part.type === "tool-result" && part.toolCallId === toolCallId))
    .map((request) => {
      const { id, turn } = REASON.exec(request.reason ?? "")?.groups ?? {};
      const isAnswered = later.some((part) => part.type !== "tool-result" && part.approvalId === request.approvalId);
      return { request, index, isAnswered, id, turn };
    });
}

/** The gate's ids of the calls that these messages are paused at, for `gate.wait` or `stepgate approve`. */
export function pendingCalls(messages: readonly ModelMessage[]): string[] {
  return pausesIn(messages).flatMap(({ id }) => id ?? []);
}

/**
 * Gives the messages with which a paused agent asks the gate again. This approves nothing: if a call is still
 * pending, the agent throws `Pending` before anything runs. Messages that are not paused come back as they are.
 */
export function resume(messages: readonly ModelMessage[]): ModelMessage[] {
  const responses = pausesIn(messages)
    .filter(({ id, isAnswered }) => id !== undefined && !isAnswered)
    .map(({ request: { approvalId } }): ToolApprovalResponse => ({
      type: "tool-approval-response",
      approvalId,
      approved: true,
    }));
  if (responses.length === 0) return [...messages];
  // The SDK reads responses only from the last message, which may hold the program's own already.
  const last = messages.at(-1);
  return last?.role === "tool"
    ? [...messages.slice(0, -1), { ...last, content: [...last.content, ...responses] }]
    : [...messages, { role: "tool", content: responses }];
}
