// A model that follows a script.

import { MockLanguageModelV4, simulateReadableStream } from "ai/test";

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

/** Each step is a list of `[id, input, tool]` calls. The step is chosen by the prompt, so a new process goes on where another stopped. */
export function scriptedModel(...steps) {
  const answer = ({ prompt }) => {
    const calls = steps[prompt.filter(({ role }) => role === "assistant").length] ?? [];
    const content = calls.map(([toolCallId, input, toolName = "refund"]) => {
      return { type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) };
    });
    return { content, finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop" }, usage, warnings: [] };
  };
  return new MockLanguageModelV4({
    doGenerate: async (options) => answer(options),
    doStream: async (options) => {
      const { content, finishReason } = answer(options);
      return { stream: simulateReadableStream({ chunks: [...content, { type: "finish", finishReason, usage }] }) };
    },
  });
}

/** The tool results in the model's last prompt. */
export function shownTo(model) {
  const prompt = [...model.doGenerateCalls, ...model.doStreamCalls].at(-1)?.prompt ?? [];
  const outputs = prompt
    .filter(({ role }) => role === "tool")
    .flatMap(({ content }) => content.map((part) => part.output));
  return outputs.map((output) => output.value ?? output.reason);
}
