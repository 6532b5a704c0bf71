/** Gets the gate's words to the model, and leaves the tool's own output as its type says. */

import type { JSONValue, Tool, ToolResultPart } from "ai";

import { CallError, GateError, GateUnavailable } from "../errors.js";
import { standIn } from "../json.js";

type ModelOutput = ToolResultPart["output"];

/** What there is to know about a result besides the result. */
export interface Remarks {
  /** The gate's message, such as that the call is a duplicate or was edited. */
  message: string | undefined;
  /** The input that the tool ran with. */
  input: unknown;
  isReplayed: boolean;
}

const UNAVAILABLE = "UNAVAILABLE: The gate could not be asked about this call, so it has not run. Tell the user so.";

/** What the model is shown of a result: the gate's message, and then what it would be shown anyway. */
export async function modelOutput(
  tool: Tool<unknown, unknown>,
  result: { toolCallId: string; input: unknown; output: unknown },
  remarks: Remarks | undefined,
): Promise<ModelOutput> {
  let output: ModelOutput | undefined;
  try {
    output = await tool.toModelOutput?.(remarks ? { ...result, input: remarks.input } : result);
  } catch (error) {
    // A result from the record is JSON, which may not be what the tool expects. That must not block every recovery.
    if (!remarks?.isReplayed) throw error;
  }
  output ??= plainOutput(result.output);
  return remarks?.message ? prefixed(remarks.message, output) : output;
}

function plainOutput(output: unknown): ModelOutput {
  if (typeof output === "string") return { type: "text", value: output };
  try {
    return { type: "json", value: JSON.parse(JSON.stringify(output ?? null)) as JSONValue };
  } catch {
    // The tool has done its work, so a BigInt or a cycle in its result must not fail the step.
    return { type: "json", value: standIn(output) as JSONValue };
  }
}

function prefixed(message: string, output: ModelOutput): ModelOutput {
  switch (output.type) {
    case "text":
    case "error-text":
      return { ...output, value: `${message}\n${output.value}` };
    case "json":
      return { ...output, type: "text", value: `${message}\n${JSON.stringify(output.value)}` };
    case "error-json":
      return { ...output, type: "error-text", value: `${message}\n${JSON.stringify(output.value)}` };
    case "content":
      // eslint-disable-next-line @typescript-eslint/no-deprecated -- Other kinds of part are deprecated, and text is not.
      return { ...output, value: [{ type: "text", text: message }, ...output.value] };
    case "execution-denied":
      return { ...output, reason: `${message}\n${output.reason ?? ""}` };
  }
}

/** The SDK shows a model an error's `toString()`. This words the gate's errors for a model, with no address or path. */
export function forModel(error: unknown): unknown {
  if (error instanceof CallError) return readingAs(error, error.message);
  if (error instanceof GateUnavailable || error instanceof GateError) return readingAs(error, UNAVAILABLE);
  return error;
}

/** The error of a call that had started, after the gate's message about that call if there is one. */
export function afterMessage(message: string | undefined, error: unknown): unknown {
  if (error instanceof CallError) return readingAs(error, message ? `${message}\n${error.message}` : error.message);
  if (!message) return error;
  const text = `${message}\n${String(error)}`;
  return readingAs(new Error(text, { cause: error }), text);
}

function readingAs(error: Error, text: string): Error {
  return Object.defineProperty(error, "toString", { value: () => text, configurable: true, writable: true });
}
