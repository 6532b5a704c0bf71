// Compiled and never run: what the published declarations accept, and what they refuse.

import { generateText, type LanguageModel, streamText, tool, ToolLoopAgent } from "ai";
import { Gate } from "stepgate-sdk";
import { currentCall, gateTools, resume } from "stepgate-sdk/ai";
import { z } from "zod";

declare const model: LanguageModel;
await using gate = new Gate();

const schema = z.object({ order: z.string(), amount: z.string().transform(Number) });
const refund = gate.tool({ name: "refund", schema, key: ({ order }) => order }, ({ amount }) => amount);
(await refund({ order: "A17", amount: "40" }, { wait: 5 })) satisfies number;
// @ts-expect-error A caller gives the schema's input, and not its output.
await refund({ order: "A17", amount: 40 });
// @ts-expect-error The arguments are required.
await refund();
// @ts-expect-error A key is never missing.
gate.tool({ name: "refund", schema, key: () => undefined }, () => 1);

const plain = gate.tool(
  { name: "plain", schema: { type: "object" }, key: (args) => args.id },
  (args: { id: string }) => args.id,
);
(await plain({ id: "1" })) satisfies string;
(await gate.tool({ name: "now", failures: [RangeError] }, () => 1)()) satisfies number;

const tools = {
  pay: tool({ inputSchema: schema, execute: ({ amount }, options) => ({ amount, id: currentCall(options).id }) }),
};
const gated = gateTools(gate, tools, {
  tools: { pay: { key: ({ order }) => order } },
  toolApproval: { pay: "user-approval" },
});
const result = await generateText({ model, messages: resume([]), ...gated });
result.staticToolResults[0]?.output.amount satisfies number | undefined;
// @ts-expect-error The output keeps its type.
result.staticToolResults[0]?.output.amount satisfies string | undefined;
streamText({ model, prompt: "Pay.", ...gateTools(gate, tools) });
new ToolLoopAgent({ model, ...gated });
// @ts-expect-error There is no such tool.
gateTools(gate, tools, { tools: { pya: {} } });

const byId = z.object({ id: z.string() });
gateTools(gate, { plain: tool({ inputSchema: byId, execute: plain }) }, { conversation: { id: 12, user: 42n } });
