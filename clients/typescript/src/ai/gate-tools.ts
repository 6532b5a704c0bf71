/** Gates a set of tools, and pauses the agent at a call that waits for a person. */

import type {
  InferToolInput,
  ModelMessage,
  SingleToolApprovalFunction,
  Tool,
  ToolApprovalConfiguration,
  ToolApprovalStatus,
  ToolSet,
} from "ai";

import { type ConversationOptions, type Identifier, type OpenConversation, openConversation } from "../conversation.js";
import { errorFor } from "../errors.js";
import { type Gate, internals } from "../gate.js";
import { exactCopy } from "../json.js";
import type { CallRequest } from "../protocol.js";
import { Recent } from "../recent.js";
import { businessKey, checkOptions, declaredOptions, type ToolOptions } from "../tool.js";
import { gatedTool, type RunnableTool } from "./execute.js";
import { digest, turnAfter, userTexts } from "./history.js";
import { InputSchema } from "./input.js";
import { pauseReason, pausesIn } from "./pause.js";

/** The form of `toolApproval` that has an entry for each tool. */
type Approvals<Tools extends ToolSet> = Exclude<
  ToolApprovalConfiguration<Tools, unknown>,
  (...args: never[]) => unknown
>;

export interface GateToolsOptions<Tools extends ToolSet> {
  /** The conversation, if the agent does not run inside `gate.conversation`. */
  conversation?: Identifier | ({ id: Identifier } & ConversationOptions) | undefined;
  /** What the gate is told about each tool. `false` leaves a tool outside the gate. */
  tools?: { [Name in keyof Tools]?: ToolOptions<InferToolInput<Tools[Name]>> | false } | undefined;
  /** The agent's own approvals, which are asked for before the gate's. */
  toolApproval?: Approvals<Tools> | undefined;
  /** Send the text of the user's messages to the gate. Use this only if a person wrote every one of them. */
  userMessages?: boolean | undefined;
}

/** Settings to spread into `generateText`, `streamText` or an agent. */
export interface GatedTools<Tools extends ToolSet> {
  tools: Tools;
  toolApproval: Approvals<Tools>;
}

type Approver = SingleToolApprovalFunction<unknown, unknown, unknown>;
type OwnApproval = Approver | ToolApprovalStatus;

/** What the SDK says of a call, both when it asks for approval and when it executes. */
interface Step {
  toolCallId: string;
  messages: ModelMessage[];
  context: unknown;
}

/** The user's messages that each gate has been sent by this process. */
const sentMessages = new WeakMap<Gate, Recent>();

/**
 * Puts tools behind the gate.
 *
 * ```ts
 * await generateText({ model, messages: resume(messages), ...gateTools(gate, tools, { conversation: "chat-1" }) });
 * ```
 */
export function gateTools<Tools extends ToolSet>(
  gate: Gate,
  tools: Tools,
  options: GateToolsOptions<NoInfer<Tools>> = {},
): GatedTools<Tools> {
  if (typeof options.toolApproval === "function")
    throw new TypeError("`toolApproval` must have an entry for each tool.");
  const declared = new Map(Object.entries(options.tools ?? {}) as [string, ToolOptions<unknown> | false | undefined][]);
  const approvals = new Map(Object.entries(options.toolApproval ?? {}) as [string, OwnApproval][]);
  const stray = [...declared.keys()].find((name) => !Object.hasOwn(tools, name));
  if (stray !== undefined) throw new TypeError(`There are options for ${stray}, which is not one of the tools.`);

  const gated = new Map(Object.entries(tools) as [string, Tool<unknown, unknown>][]);
  const setting = {
    gate,
    conversation: conversationFinder(gate, options.conversation),
    userMessages: options.userMessages,
  };
  for (const [name, tool] of gated) {
    const toolOptions = declared.get(name) ?? {};
    if (toolOptions === false) continue;
    checkOptions(name, toolOptions);
    if (!tool.execute || tool.isProviderExecuted) {
      throw new TypeError(
        `${name} is not run by this program, so the gate cannot hold it back. ` +
          `To leave it outside the gate, give the option \`tools: { ${name}: false }\`.`,
      );
    }
    const one = gateOne(setting, name, tool, toolOptions, approvals.get(name));
    gated.set(name, one.tool);
    approvals.set(name, one.approver);
  }
  return { tools: Object.fromEntries(gated) as Tools, toolApproval: Object.fromEntries(approvals) as Approvals<Tools> };
}

function conversationFinder(gate: Gate, given: GateToolsOptions<ToolSet>["conversation"]): () => OpenConversation {
  const named = typeof given === "object" || given === undefined ? given : { id: given };
  const fixed = named && openConversation(gate[internals]().calls, named.id, named);
  return () => {
    const conversation = fixed ?? gate[internals]().conversations.getStore();
    if (conversation) return conversation;
    // Without one, two people who wrote the same words could be given each other's results.
    throw new TypeError(
      "Gated tools need a conversation. Run the agent in `gate.conversation`, or give `conversation`.",
    );
  };
}

function gateOne(
  setting: { gate: Gate; conversation: () => OpenConversation; userMessages: boolean | undefined },
  name: string,
  tool: RunnableTool,
  options: ToolOptions<unknown>,
  own: OwnApproval,
): { tool: RunnableTool; approver: Approver } {
  const { calls, conversations, functions } = setting.gate[internals]();
  const declared = functions.find(tool.execute, name);
  const inherited = declared?.options ?? {};
  const { failures = inherited.failures } = options;
  const schema = new InputSchema(tool.inputSchema);

  async function requestFor(input: unknown, step: Step): Promise<CallRequest> {
    const conversation = setting.conversation();
    const { pause, turn } = locate(step);
    const request = {
      ...conversation.scope,
      tool: declared?.name ?? name,
      args: exactCopy(await schema.sourceOf(input, pause?.request), "args"),
      key:
        businessKey(name, options, input) ??
        (await declared?.keyOf(input)) ??
        `ai:${digest([conversation.id, turn, step.toolCallId])}`,
      description:
        typeof tool.description === "function" ? tool.description({ context: step.context }) : tool.description,
      schema: await schema.watched.jsonSchema,
      ...declaredOptions(options, inherited),
    };
    if (setting.userMessages) await sendUserMessages(setting.gate, conversation, step.messages);
    return request;
  }

  const approver: Approver = async (input, asked) => {
    const step = { ...asked, context: asked.toolContext };
    const { pause, turn } = locate(step);
    const status = await ownStatus(tool, own, input, asked);
    const type = typeof status === "object" ? status.type : status;
    if (type === "denied" || (type === "user-approval" && !pause)) return status;

    const answer = await calls.judge(await requestFor(input, step));
    if (answer.state === "refused") return { type: "denied", reason: errorFor(answer).message };
    if (answer.state !== "pending") return status;
    // The SDK cannot pause twice at one call: it would give the call a result and go on. Throwing keeps the pause.
    if (pause) throw errorFor(answer);
    return { type: "user-approval", reason: pauseReason(String(answer.id), turn) };
  };

  const bindConversation = () => {
    const conversation = setting.conversation();
    return <T>(work: () => T) => conversations.run(conversation, work);
  };
  const gating = { calls, functions, declared, schema, failures, requestFor, bindConversation };
  return { tool: gatedTool(tool, gating), approver };
}

/** Finds the turn that made a call, and the call's pause if the agent is resuming from one. */
function locate({ toolCallId, messages }: Step) {
  const pause = pausesIn(messages).find(({ request, isAnswered }) => isAnswered && request.toolCallId === toolCallId);
  return { pause, turn: pause?.turn ?? turnAfter(messages.slice(0, pause?.index)) };
}

/** What the agent would have said without the gate. An entry in `toolApproval` hides the tool's `needsApproval`. */
async function ownStatus(
  tool: RunnableTool,
  own: OwnApproval,
  ...[input, asked]: Parameters<Approver>
): Promise<ToolApprovalStatus> {
  if (own !== undefined) return typeof own === "function" ? own(input, asked) : own;
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- Tools that use it must keep their approval.
  const { needsApproval } = tool;
  const options = { toolCallId: asked.toolCallId, messages: asked.messages, context: asked.toolContext };
  const isNeeded = typeof needsApproval === "function" ? await needsApproval(input, options) : needsApproval;
  return isNeeded ? "user-approval" : undefined;
}

async function sendUserMessages(gate: Gate, conversation: OpenConversation, messages: ModelMessage[]) {
  const sent = sentMessages.get(gate) ?? new Recent();
  sentMessages.set(gate, sent);
  for (const { id, text } of userTexts(messages)) {
    const key = digest([conversation.id, conversation.scope.user, id]);
    if (sent.has(key)) continue;
    await conversation.userSaid(text, { id });
    sent.add(key);
  }
}
