import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { generateText, isStepCount, streamText, tool, ToolLoopAgent } from "ai";
import { currentCall, gateTools, pendingCalls, resume } from "stepgate-sdk/ai";
import { z } from "zod";

import { scriptedModel, shownTo } from "./support/model.js";
import { ALLOW, NO_REPEAT_WINDOW, Project } from "./support/project.js";

const A17 = { order: "A17", amount: 40 };
const ASK = [{ role: "user", content: "Refund ORD-1001." }];
const stopWhen = isStepCount(9);

function agent(t, config, { options, ...overrides } = {}) {
  const project = new Project(t, config);
  const gate = project.gate();
  const runs = [];
  const refund = tool({
    description: "Refund an order.",
    inputSchema: z.object({ order: z.string(), amount: z.number() }),
    execute: (input) => (runs.push(input), { paid: input.amount }),
    ...overrides,
  });
  const gated = gateTools(gate, { refund }, options);
  /** Runs a turn, and gives all its messages as they would be saved. */
  const turn = async (model, messages = ASK, { user, call = generateText, ...settings } = {}) => {
    const result = await gate.conversation(user ?? "chat", { user }, () =>
      call({ model, messages, stopWhen, ...gated, ...settings }),
    );
    return JSON.parse(JSON.stringify([...messages, ...(await result.responseMessages)]));
  };
  return { project, gate, gated, refund, runs, turn };
}

describe("the AI SDK adapter", { concurrency: 4 }, () => {
  test("an allowed call runs, and a denied one reaches the model as text", async (t) => {
    const deny = `[[policy.rule]]\nname = "large"\ntool = "refund"\nwhen = "args.amount > 100"\noutcome = "deny"\n`;
    const { runs, turn } = agent(t, deny + ALLOW);
    const model = scriptedModel([
      ["a", A17],
      ["b", { order: "B", amount: 900 }],
    ]);
    await turn(model, ASK, { call: ({ messages, ...settings }) => new ToolLoopAgent(settings).generate({ messages }) });
    assert.deepEqual([runs, shownTo(model)[0]], [[A17], { paid: 40 }]);
    assert.match(shownTo(model)[1], /^DENIED/);
  });

  test("a call made inside a tool is in the tool's conversation", async (t) => {
    const gate = new Project(t, ALLOW.replace(`"refund"`, `"*"`)).gate();
    const sent = [];
    const notify = gate.tool({ name: "notify" }, (note) => sent.push(note));
    const refund = tool({ inputSchema: z.object({}), execute: () => notify({ text: "A refund was made." }) });
    for (const conversation of ["one", "another"]) {
      const gated = gateTools(gate, { refund }, { conversation });
      await generateText({ model: scriptedModel([["a", {}]]), messages: ASK, ...gated });
    }
    assert.equal(sent.length, 2);
  });

  test("a streaming tool's inner calls are in its conversation", async (t) => {
    const gate = new Project(t, ALLOW.replace(`"refund"`, `"*"`)).gate();
    const sent = [];
    const notify = gate.tool({ name: "notify" }, (note) => sent.push(note));
    const refund = tool({
      inputSchema: z.object({}),
      async *execute() {
        yield await notify({ text: "Started." });
        yield await notify({ text: "Ended." });
      },
    });
    for (const conversation of ["one", "another"]) {
      const gated = gateTools(gate, { refund }, { conversation });
      await generateText({ model: scriptedModel([["a", {}]]), messages: ASK, ...gated });
    }
    assert.equal(sent.length, 4);
  });

  for (const [how, name, wrap] of [
    ["is", "pay", (pay) => pay],
    ["calls", "refund", (pay) => (input) => pay(input)],
  ]) {
    test(`a tool whose \`execute\` ${how} a gated function is asked about once, under its key`, async (t) => {
      const project = new Project(t);
      const gate = project.gate();
      const runs = [];
      const pay = gate.tool({ name, key: ({ order }) => order }, (args, call) => (runs.push([args, call.id]), "Paid."));
      const refund = tool({ inputSchema: z.object({ order: z.string(), amount: z.number() }), execute: wrap(pay) });
      const gated = gateTools(gate, { refund }, { conversation: "c" });
      const settings = { model: scriptedModel([["a", A17]]), stopWhen, ...gated };
      const paused = [...ASK, ...(await generateText({ messages: ASK, ...settings })).responseMessages];
      const [id] = pendingCalls(paused);
      await project.decide("approve", id, "--args", '{"order": "B", "amount": 20}');
      await generateText({ messages: resume(paused), ...settings });
      assert.deepEqual(runs, [[{ order: "B", amount: 20 }, id]]);
      assert.equal(await pay(A17), "Paid.");
      assert.deepEqual([runs.length, await project.approvals()], [1, []]);
    });
  }

  test("one answer covers one run of a gated function, under the same key", async (t) => {
    const gate = new Project(t, `${ALLOW}when = "args.amount < 100"`).gate();
    const runs = [];
    const pay = gate.tool({ name: "refund", key: ({ order }) => order }, (args) => runs.push(args));
    const execute = async (input) => {
      const other = await pay({ order: "B", amount: 900 }).catch((error) => error.name);
      return [other, await pay(input), await pay(input).catch((error) => error.name)];
    };
    const refund = tool({ inputSchema: z.object({ order: z.string(), amount: z.number() }), execute });
    const model = scriptedModel([["a", A17]]);
    await generateText({ model, messages: ASK, stopWhen, ...gateTools(gate, { refund }, { conversation: 7 }) });
    assert.deepEqual([runs, shownTo(model)], [[A17], [["Pending", 1, "GateError"]]]);
  });

  test("arguments that a gated `execute` turns down are no unknown outcome", async (t) => {
    const gate = new Project(t, ALLOW).gate();
    const execute = gate.tool({ name: "refund", schema: z.object({ amount: z.number().max(5) }) }, assert.fail);
    const refund = tool({ inputSchema: z.object({ amount: z.number() }), execute });
    const model = scriptedModel([["a", { amount: 9 }]]);
    await generateText({ model, messages: ASK, stopWhen, ...gateTools(gate, { refund }, { conversation: "c" }) });
    assert.match(shownTo(model)[0], /^INVALID/);
  });

  test("a misspelt option of a tool is an error", (t) => {
    assert.throws(() => agent(t, ALLOW, { options: { tools: { refund: { keys: () => "A" } } } }), /no option `keys`/);
  });

  test("a cap counts for each customer", async (t) => {
    const cap = `[[policy.cap]]\nname = "each"\ntool = "refund"\nsum = "args.amount"\nby = "run.requester"\nmax = 50\n`;
    const { runs, turn } = agent(t, ALLOW + cap);
    const model = scriptedModel([["a", A17]], [["b", { ...A17, order: "B" }]]);
    for (const user of ["hank", "mary"]) {
      await turn(model, ASK, { user });
      assert.match(shownTo(model)[1], /^DENIED/);
    }
    assert.deepEqual(runs, [A17, A17]);
  });

  test("an id that is reused in each turn names a new call, also across pauses", async (t) => {
    const { project, runs, turn } = agent(t, NO_REPEAT_WINDOW);
    const model = scriptedModel([["0", A17]], [["0", A17]], [["0", { ...A17, amount: 5 }]]);
    let messages = await turn(model);
    for (let paid = 0; paid < 3; paid++) {
      assert.equal(runs.length, paid);
      await project.decide("approve", pendingCalls(messages)[0]);
      messages = await turn(model, resume(messages));
    }
    assert.deepEqual(shownTo(model), [{ paid: 40 }, { paid: 40 }, { paid: 5 }]);
    assert.deepEqual(pendingCalls(messages), []);
  });

  test("a step whose messages `prepareStep` changed resumes as the same call", async (t) => {
    const { project, gate, runs, turn } = agent(t, NO_REPEAT_WINDOW);
    const model = scriptedModel([["0", A17]]);
    const paused = await turn(model, ASK, {
      prepareStep: () => ({ messages: [{ role: "user", content: "A summary." }] }),
    });
    const [id] = pendingCalls(paused);
    await project.decide("approve", id);
    await turn(model, resume(paused));
    await turn(model, resume(paused));
    assert.deepEqual([runs, (await gate.wait(id)).state], [[A17], "done"]);
  });

  test("an approval in the messages runs nothing that the gate has not allowed", async (t) => {
    const { project, runs, turn } = agent(t);
    const model = scriptedModel([["0", A17]]);
    const paused = await turn(model);
    await assert.rejects(turn(model, resume(paused)), { name: "Pending", id: pendingCalls(paused)[0] });
    await turn(model, resume(paused), { toolApproval: undefined });
    assert.match(shownTo(model)[0], /^PENDING_APPROVAL/);
    await project.decide("reject", pendingCalls(paused)[0]);
    await turn(model, resume(paused));
    assert.match(shownTo(model)[0], /^REJECTED/);
    assert.deepEqual(runs, []);
  });

  for (const call of [generateText, streamText]) {
    test(`${call.name} tells the model of an edit and a duplicate, before the tool's own output`, async (t) => {
      const { project, runs, turn } = agent(t, "", {
        outputSchema: z.object({ paid: z.number() }),
        toModelOutput: ({ output }) => ({ type: "text", value: `Paid ${output.paid}.` }),
      });
      const model = scriptedModel([["a", A17]], [["b", A17]]);
      const paused = await turn(model, ASK, { call });
      await project.decide("approve", pendingCalls(paused)[0], "--args", '{"order": "A17", "amount": 20}');
      await turn(model, resume(paused), { call });
      assert.deepEqual(runs, [{ order: "A17", amount: 20 }]);
      assert.match(shownTo(model)[0], /^A person changed the arguments.*\nPaid 20\.$/);
      assert.match(shownTo(model)[1], /^DUPLICATE[^]*\nPaid 20\.$/);
    });
  }

  test("a streaming tool is finished after its last value, and is unknown if it breaks off", async (t) => {
    const states = [];
    const { gate, gated } = agent(t, ALLOW, {
      options: { conversation: { id: "chat", user: "hank" } },
      async *execute({ order }, options) {
        yield "Working.";
        states.push((await gate.wait(currentCall(options).id, { wait: 0 })).state);
        if (order === "B") throw new Error("the bank hung up");
        yield "Refunded.";
      },
    });
    const model = scriptedModel([["a", A17]], [["b", { ...A17, order: "B" }]]);
    const early = [];
    for await (const part of streamText({ model, messages: ASK, stopWhen, ...gated }).fullStream) {
      if (part.preliminary) early.push(part.output);
    }
    assert.deepEqual(
      [early, states],
      [
        ["Working.", "Refunded.", "Working."],
        ["in_progress", "in_progress"],
      ],
    );
    assert.equal(shownTo(model)[0], "Refunded.");
    assert.match(shownTo(model)[1], /^UNKNOWN_OUTCOME[^]*the bank hung up/);
  });

  test("a tool's own approval is still asked for, and `resume` does not give it", async (t) => {
    const { runs, turn } = agent(t, ALLOW, { needsApproval: true });
    const model = scriptedModel([["0", A17]]);
    const paused = await turn(model);
    assert.deepEqual([resume(paused), runs], [paused, []]);
    const { approvalId } = paused.at(-1).content.at(-1);
    await turn(model, [
      ...paused,
      { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] },
    ]);
    assert.deepEqual(runs, [A17]);
  });

  test("the user's messages are sent only on request", async (t) => {
    for (const userMessages of [true, false]) {
      const { runs, turn } = agent(t, `${ALLOW}when = "origin(args.order) == 'user'"`, { options: { userMessages } });
      await turn(scriptedModel([["0", { ...A17, order: "ORD-1001" }]]));
      assert.equal(runs.length, userMessages ? 1 : 0);
    }
  });

  test("what cannot be gated is an error, unless it is left out by name", async (t) => {
    const { gate, gated, refund, runs } = agent(t, ALLOW);
    for (const search of [
      { ...refund, execute: undefined },
      { ...refund, type: "provider", isProviderExecuted: true },
    ]) {
      assert.throws(() => gateTools(gate, { search }), /search is not run by this program/);
      assert.equal(gateTools(gate, { search }, { tools: { search: false } }).tools.search, search);
    }
    assert.throws(() => gateTools(gate, { refund }, { tools: { refnud: {} } }), /refnud/);
    await assert.rejects(
      generateText({ model: scriptedModel([["0", A17]]), messages: ASK, ...gated }),
      /need a conversation/,
    );
    assert.deepEqual(runs, []);
  });
});
