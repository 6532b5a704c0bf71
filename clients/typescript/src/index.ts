/** The client of Stepgate, the gate that an agent's tool calls pass through. */

export type { CallOptions } from "./calls.js";
export type { Conversation, ConversationOptions } from "./conversation.js";
export type { CallStatus, Decision, DecisionsOptions, WaitOptions } from "./decisions.js";
export {
  AlreadyRan,
  CallError,
  GateError,
  GateUnavailable,
  NothingHappened,
  Pending,
  Refused,
  UnknownOutcome,
} from "./errors.js";
export { Gate, type GateOptions } from "./gate.js";
export type { Effect } from "./protocol.js";
export type { JsonSchema, StandardSchema } from "./schema.js";
export type { Failures, GatedFunction, ToolCall, ToolDefinition, ToolOptions } from "./tool.js";
