// A host on either official TypeScript client. It follows the plan on stdin, and prints what it got.
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";

const require = createRequire(`${process.env.NODE_MODULES}/`);
const plan = await json(process.stdin);

const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
const answers = {
  "elicitation/create": ({ params }) => (params.mode === "url" ? { action: "accept" } : plan.answers.form),
  "sampling/createMessage": () => plan.answers.sample,
  "roots/list": () => plan.answers.roots,
};
const own = { name: "host", version: "1" };

function firstVersion() {
  const load = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
  const [{ Client }, types] = [load("client/index"), load("types")];
  const client = new Client(own, { capabilities });
  for (const schema of [types.ElicitRequestSchema, types.CreateMessageRequestSchema, types.ListRootsRequestSchema]) {
    client.setRequestHandler(schema, answers[schema.shape.method.value]);
  }
  return { client, ...load("client/stdio"), ...load("client/streamableHttp") };
}

function secondVersion() {
  const main = require("@modelcontextprotocol/client");
  const client = new main.Client(own, { capabilities, versionNegotiation: { mode: plan.mode } });
  for (const [method, answer] of Object.entries(answers)) {
    client.setRequestHandler(method, answer);
  }
  return { ...main, client, ...require("@modelcontextprotocol/client/stdio") };
}

const sdk = plan.client === "sdk" ? firstVersion() : secondVersion();
const transport = plan.url
  ? new sdk.StreamableHTTPClientTransport(new URL(plan.url))
  : new sdk.StdioClientTransport(plan.program);
await sdk.client.connect(transport);
const { tools } = await sdk.client.listTools();
const results = [];
for (const [name, args] of plan.calls) {
  results.push(await sdk.client.callTool({ name, arguments: args }));
}
console.log(JSON.stringify({ tools, results, instructions: sdk.client.getInstructions() }));
await sdk.client.close();
