// An agent that goes on from its saved messages, and can be killed just after it pays.

import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";

import { generateText, isStepCount, tool } from "ai";
import { Gate } from "stepgate-sdk";
import { gateTools, pendingCalls, resume } from "stepgate-sdk/ai";
import { z } from "zod";

import { scriptedModel, shownTo } from "../support/model.js";

const { killAt, callId = "call_0", hasKey } = JSON.parse(process.argv[2]);
const reach = (point) => point === killAt && process.kill(process.pid, "SIGKILL");

const refund = tool({
  inputSchema: z.object({ order: z.string(), amount: z.number().transform((dollars) => dollars * 100) }),
  execute: ({ order, amount }) => {
    appendFileSync("ledger", `${order} ${amount}\n`);
    reach("paid");
    return `Refunded ${amount} cents.`;
  },
});
const options = { conversation: "chat-1", tools: { refund: hasKey ? { key: ({ order }) => order } : {} } };
const model = scriptedModel([[callId, { order: "A17", amount: 40 }]]);
const saved = existsSync("saved")
  ? JSON.parse(readFileSync("saved", "utf8"))
  : [{ role: "user", content: "Refund A17." }];

try {
  const messages = resume(saved);
  const result = await generateText({
    model,
    messages,
    stopWhen: isStepCount(5),
    ...gateTools(new Gate(), { refund }, options),
  });
  reach("reported");
  messages.push(...result.responseMessages);
  writeFileSync("saved", JSON.stringify(messages));
  console.log(JSON.stringify({ pending: pendingCalls(messages), shown: shownTo(model) }));
} catch (error) {
  console.log(JSON.stringify({ error: error.name, id: error.id }));
}
