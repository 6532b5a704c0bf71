/** Runs one of the SDK's tools under the gate. */

import type { Tool, ToolExecuteFunction, ToolExecutionOptions } from "ai";

import type { Calls } from "../calls.js";
import type { CallRequest } from "../protocol.js";
import { describeCall, type Failures, inputToRun, reportThrow, type ToolCall } from "../tool.js";
import { type InputSchema, isObject } from "./input.js";
import { afterMessage, forModel, modelOutput, type Remarks } from "./output.js";

type Options = ToolExecutionOptions<unknown>;

/** @internal */
export type RunnableTool = Tool<unknown, unknown> & { execute: ToolExecuteFunction<unknown, unknown, unknown> };

/** @internal */
export interface Gating {
  calls: Calls;
  schema: InputSchema;
  failures: Failures | undefined;
  requestFor: (input: unknown, options: Options) => Promise<CallRequest>;
  /** Runs some work so that the gated calls which it makes are in the agent's conversation. */
  inConversation: <T>(work: () => T) => T;
}

const running = new WeakMap<object, ToolCall>();

/** The gate's call that a tool is running, with its `id` and `idempotencyKey`. Give it the second argument of `execute`. */
export function currentCall(options: { toolCallId: string }): ToolCall {
  const call = running.get(options);
  if (!call) throw new TypeError("`currentCall` takes the second argument of a gated tool's `execute`.");
  return call;
}

/** @internal A copy of the tool that runs only when the gate says `go`, whatever the messages say. */
export function gatedTool(tool: RunnableTool, gating: Gating): RunnableTool {
  const { calls, schema, failures, requestFor, inConversation } = gating;
  // The SDK hands `toModelOutput` the very input that `execute` had, whereas a call's id need not be unique.
  const remarks = new WeakMap<object, Remarks>();

  async function* stream(own: unknown, options: Options): AsyncGenerator<unknown, void> {
    const signal = options.abortSignal;
    const call = await requestFor(own, options)
      .then((request) => calls.begin(request, { signal }))
      .catch((error: unknown) => {
        throw forModel(error);
      });
    const remark = (input: unknown) => {
      if (isObject(own)) remarks.set(own, { message: call.message, input, isReplayed: call.state === "done" });
    };
    if (call.state === "done") {
      remark(own);
      yield call.result;
      return;
    }

    const input = await inputToRun(call, own, (edit) => schema.parse(edit, call.id), signal).catch((error: unknown) => {
      throw afterMessage(call.message, error);
    });
    remark(input);
    running.set(options, describeCall(call, signal));
    let isReported = false;
    try {
      let last: unknown;
      const output = await inConversation(() => tool.execute(input, options));
      for await (last of isAsyncIterable(output) ? output : [output]) yield last;
      isReported = true;
      await call.succeeded(last);
    } catch (error) {
      isReported = true;
      throw afterMessage(call.message, await reportThrow(call, error, failures));
    } finally {
      if (!isReported) await call.threw("its output was abandoned before the end");
    }
  }

  async function lastValue(own: unknown, options: Options): Promise<unknown> {
    let last: unknown;
    for await (const value of stream(own, options)) last = value;
    return last;
  }

  // The SDK must know at once whether a tool streams, which is before the tool may be called to find out.
  const isStreaming = Object.prototype.toString.call(tool.execute) === "[object AsyncGeneratorFunction]";
  return {
    ...tool,
    inputSchema: schema.watched,
    execute: isStreaming ? stream : lastValue,
    toModelOutput: (result) =>
      modelOutput(tool, result, isObject(result.input) ? remarks.get(result.input) : undefined),
  };
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return isObject(value) && Symbol.asyncIterator in value;
}
