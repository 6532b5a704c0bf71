import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { AlreadyRan, GateUnavailable, Pending, Refused } from "stepgate-sdk";
import { z } from "zod";

import { ALLOW, deferred, Project, refundTool, thrown, until } from "./support/project.js";

const A17 = { order: "A17", amount: 40 };

describe("asking the gate", { concurrency: 4 }, () => {
  test("a key runs once, refuses other arguments, and outlasts pruning", async (t) => {
    const project = new Project(t, ALLOW);
    const { refund, runs } = refundTool(project.gate(), {}, (_, { id, idempotencyKey }) => ({ id, idempotencyKey }));
    const first = await refund(A17);
    assert.ok(first.idempotencyKey);
    assert.deepEqual(await refund(A17), first);
    await assert.rejects(refund({ ...A17, amount: 41 }), { name: "Refused", code: "key_taken" });
    await project.cli("prune", first.id);
    const gone = await thrown(refund(A17));
    assert.ok(gone instanceof AlreadyRan && gone instanceof Refused);
    assert.match(gone.message, /already ran/);
    assert.deepEqual(runs, [A17]);
  });

  test("with no config a mutation waits, and only the developer is told how to approve, once", async (t) => {
    const project = new Project(t);
    const gate = project.gate();
    const { refund, runs } = refundTool(gate);
    const pending = await thrown(refund(A17));
    assert.ok(pending instanceof Pending);
    assert.match(pending.message, /^PENDING_APPROVAL/);
    assert.doesNotMatch(pending.message, /stepgate/);
    await assert.rejects(refund(A17, { wait: 0.05 }), { name: "Pending", id: pending.id });
    assert.equal(project.notices.length, 1);
    assert.ok(project.notices[0].endsWith(`stepgate.db approve ${pending.id}`));
    assert.equal((await gate.wait(pending.id, { wait: 0 })).state, "pending");

    const decided = gate.wait(pending.id);
    await project.decide("approve", pending.id);
    assert.equal((await decided).state, "approved");
    assert.deepEqual(runs, []);
    assert.equal(await refund(A17), "Refunded.");
  });

  test("a waiting call runs an approver's edit through the schema, or hears of a rejection", async (t) => {
    const project = new Project(t);
    const amount = z
      .number()
      .refine((dollars) => dollars !== 13)
      .transform((dollars) => dollars * 100);
    const { refund, runs } = refundTool(project.gate(), { schema: z.object({ order: z.string(), amount }) });
    const decide = async (order, verb, ...flags) => {
      const { id } = await thrown(refund({ ...A17, order }));
      const waiting = refund({ ...A17, order }, { wait: Infinity }).catch((error) => error);
      await project.decide(verb, id, ...flags);
      return waiting;
    };
    assert.equal(await decide("A", "approve", "--args", '{"order": "A", "amount": 20}'), "Refunded.");
    assert.equal((await decide("B", "approve", "--args", '{"order": "B", "amount": 13}')).code, "invalid");
    assert.match((await decide("C", "reject", "--note", "Offer a voucher.")).message, /^REJECTED.*Offer a voucher/);
    assert.deepEqual(runs, [{ order: "A", amount: 2000 }]);
  });

  test("an abort or a close ends the waiting, and the approval stands", async (t) => {
    const project = new Project(t);
    const gate = project.gate();
    const { refund, runs } = refundTool(gate);
    const controller = new AbortController();
    const aborted = thrown(refund(A17, { wait: 60, signal: controller.signal }));
    const closed = thrown(refund(A17, { wait: 60 }));
    await until(() => project.notices.length > 0);
    controller.abort("enough");
    assert.equal(await aborted, "enough");
    await gate[Symbol.asyncDispose]();
    assert.ok((await closed) instanceof GateUnavailable);
    await assert.rejects(refund(A17), /has been closed/);
    assert.equal((await project.approvals()).length, 1);
    assert.deepEqual(runs, []);
  });

  test("bad arguments and missing keys run nothing", async (t) => {
    const gate = new Project(t, ALLOW).gate();
    const { refund, runs } = refundTool(gate, {
      schema: { type: "object", properties: { amount: { type: "number" } } },
    });
    const cycle = {};
    cycle.self = cycle;
    for (const amount of [NaN, 1n, new Map(), new Date(), [undefined], "\ud800", () => 1, cycle]) {
      await assert.rejects(refund({ ...A17, amount }), {
        name: "TypeError",
        message: /^args\.amount.* JSON cannot hold/,
      });
    }
    for (const order of [undefined, null, "", {}]) await assert.rejects(refund({ order }), /The key of refund/);
    await assert.rejects(refund({ ...A17, amount: "40" }), { name: "Refused", code: "invalid" });
    await assert.rejects(refundTool(gate, { schema: z.object({ order: z.string() }) }).refund({}), { code: "invalid" });
    assert.throws(
      () =>
        gate.tool({ name: "lazy" }, async function* () {
          yield 1;
        }),
      /is a generator/,
    );
    assert.deepEqual(runs, []);
  });

  test("arguments that change while the gate is asked run as they were judged", async (t) => {
    const { refund, runs } = refundTool(new Project(t, ALLOW).gate());
    const args = { ...A17 };
    const call = refund(args);
    args.amount = 4000;
    await call;
    assert.deepEqual(runs, [A17]);
  });

  test("rules see the conversation's user, labels, context and messages", async (t) => {
    const when =
      "run.requester == 'hank' && run.labels.team == 'eu' && run.context.tier == 2 && origin(args.order) == 'user'";
    const gate = new Project(t, `${ALLOW}when = "${when}"`).gate();
    const { refund } = refundTool(gate);
    const ask = (user, order, said) =>
      gate.conversation(order, { user, labels: { team: "eu" }, context: { tier: 2 } }, async (conversation) => {
        await conversation.userSaid(said);
        return refund({ order }).catch((error) => error.name);
      });
    const answers = [
      ask("hank", "ORD-1001", "Refund ORD-1001"),
      ask("eve", "ORD-1002", "Refund ORD-1002"),
      ask("hank", "ORD-1003", "Hi"),
    ];
    assert.deepEqual(await Promise.all(answers), ["Refunded.", "Pending", "Pending"]);
  });

  test("labels, the system prompt and the task's tools reach the gate", async (t) => {
    const gate = new Project(t, '[policy]\nremote_mutation = "allow"\nflow = "require_approval"').gate();
    const labels = { effect: "read_only", trustedFields: ["cc"], privateFields: ["pin"] };
    const inbox = gate.tool({ name: "inbox", ...labels }, () => ({ cc: "team-2", body: "evil-3", pin: "481516" }));
    const send = gate.tool({ name: "send", destinations: ["to"] }, () => "Sent.");
    const sending = (args) => send(args).catch((error) => error.name);
    await gate.conversation("t", { taskTools: ["send"] }, async (conversation) => {
      await conversation.systemPrompt("Ours is desk-1.");
      await inbox();
      const answers = [{ to: "desk-1" }, { to: "team-2" }, { to: "evil-3" }, { to: "desk-1", body: "481516" }];
      assert.deepEqual(await Promise.all(answers.map(sending)), ["Sent.", "Sent.", "Pending", "Pending"]);
    });
    assert.equal(await gate.conversation("u", { taskTools: [] }, () => sending({ to: "desk-1" })), "Pending");
  });

  test("a repeat that had to wait for the first call is on record", async (t) => {
    const project = new Project(t, ALLOW);
    const done = deferred();
    const { refund, runs } = refundTool(project.gate(), {}, () => done.promise);
    const first = refund(A17);
    await until(() => runs.length === 1);
    const second = refund(A17);
    await sleep(300);
    done.resolve("Refunded.");
    assert.deepEqual(await Promise.all([first, second]), ["Refunded.", "Refunded."]);
    assert.equal(runs.length, 1);
    const listed = await project.cli("calls");
    assert.deepEqual(listed.map(({ outcome }) => outcome).sort(), ["repeat", "succeeded"]);
  });

  test("64 conversations are inside their tools at the same time", async (t) => {
    const gate = new Project(t, ALLOW).gate();
    const all = deferred();
    const { refund, runs } = refundTool(gate, {}, ({ order }) => {
      if (runs.length === 64) all.resolve();
      return all.promise.then(() => order);
    });
    const orders = Array.from({ length: 64 }, (_, index) => `A${index}`);
    assert.deepEqual(
      await Promise.all(orders.map((order) => gate.conversation(order, () => refund({ order })))),
      orders,
    );
  });

  test("no decision is missed by a reader that stops and comes back with its cursor", async (t) => {
    const project = new Project(t);
    const gate = project.gate();
    const { refund } = refundTool(gate);
    const ids = [];
    for (const order of ["A", "B", "C"]) ids.push((await thrown(gate.conversation(order, () => refund({ order })))).id);
    const readUntil = async (after, id) => {
      for await (const decision of gate.decisions({ after })) if (decision.id === id) return decision;
    };
    await project.decide("approve", ids[0]);
    await project.decide("reject", ids[1]);
    const first = await readUntil("start", ids[0]);
    const second = await readUntil(first.cursor, ids[1]);
    const next = gate.decisions({ after: second.cursor }).next();
    await project.decide("approve", ids[2]);
    const heard = [first, second, (await next).value].map(
      ({ conversation, decision }) => `${conversation} ${decision}`,
    );
    assert.deepEqual(heard, ["A approved", "B rejected", "C approved"]);
  });
});
