/** Runs one of the SDK's tools under the gate. */

import type { Tool, ToolExecuteFunction, ToolExecutionOptions } from "ai";

import type { Calls } from "../calls.js";
import type { Declared, Functions } from "../functions.js";
import type { CallRequest } from "../protocol.js";
import { describeCall, type Failures, inputToRun, reportThrow, type ToolCall } from "../tool.js";
import { type InputSchema, isObject } from "./input.js";
import { afterMessage, forModel, modelOutput, type Remarks } from "./output.js";

type Options = ToolExecutionOptions<unknown>;
type Runner = <T>(work: () => T) => T;

/** @internal */
export type RunnableTool = Tool<unknown, unknown> & { execute: ToolExecuteFunction<unknown, unknown, unknown> };

/** @internal */
export interface Gating {
  calls: Calls;
  functions: Functions;
  /** The function from `gate.tool` that the tool stands for. */
  declared: Declared | undefined;
  schema: InputSchema;
  failures: Failures | undefined;
  requestFor: (input: unknown, options: Options) => Promise<CallRequest>;
  /** Gives a function that runs work so that the gated calls which it makes are in the agent's conversation. */
  bindConversation: () => Runner;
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
  const { calls, functions, declared, schema, failures, requestFor, bindConversation } = gating;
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
    const described = describeCall(call, signal);
    running.set(options, described);
    const cover = declared && { name: declared.name, key: await declared.keyOf(input), call: described, isUsed: false };
    let isReported = false;
    try {
      let last: unknown;
      const inConversation = bindConversation();
      const inTool: Runner = (work) => inConversation(() => call.inside(() => functions.withCover(cover, work)));
      const output = await inTool(() => tool.execute(input, options));
      for await (last of isAsyncIterable(output) ? steppedBy(inTool, output) : [output]) yield last;
      isReported = true;
      await call.succeeded(last);
    } catch (error) {
      isReported = true;
      // A function from `gate.tool` that turns its arguments down has done nothing.
      const neverRan = functions.has(tool.execute) && !cover?.isUsed;
      throw afterMessage(call.message, await reportThrow(call, error, neverRan ? () => true : failures));
    } finally {
      if (cover) cover.isUsed = true;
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

/** A generator's body runs in the async context of whoever asks for its next value, so each step needs `run`. */
function steppedBy(run: Runner, values: AsyncIterable<unknown>): AsyncIterable<unknown> {
  const iterator = run(() => values[Symbol.asyncIterator]());
  return {
    [Symbol.asyncIterator]: () => ({
      next: () => run(() => iterator.next()),
      return: async () => (await run(() => iterator.return?.())) ?? { done: true, value: undefined },
    }),
  };
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return isObject(value) && Symbol.asyncIterator in value;
}
