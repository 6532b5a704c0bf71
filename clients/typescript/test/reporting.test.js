import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { NothingHappened, UnknownOutcome } from "stepgate-sdk";

import { ALLOW, deferred, Project, refundTool, SHORT_LEASE, thrown, until } from "./support/project.js";

const A17 = { order: "A17" };
const raise = (error) => () => Promise.reject(error);

describe("reporting what happened", { concurrency: 4 }, () => {
  test("a mutation that throws has an unknown outcome until a person resolves it", async (t) => {
    const project = new Project(t, ALLOW);
    const cause = new Error("the bank hung up");
    const { refund, runs } = refundTool(project.gate(), {}, raise(cause));
    const error = await thrown(refund(A17));
    assert.ok(error instanceof UnknownOutcome);
    assert.equal(error.cause, cause);
    assert.match(error.message, /^UNKNOWN_OUTCOME[^]*the bank hung up/);
    await assert.rejects(refund(A17), { name: "UnknownOutcome", id: error.id });
    assert.equal(project.notices.length, 1);
    assert.ok(project.notices[0].endsWith(`resolve ${error.id}`));
    await project.decide("resolve", error.id, "--happened", "--result", '{"receipt": 7}');
    assert.deepEqual(await refund(A17), { receipt: 7 });
    assert.equal(runs.length, 1);
  });

  test("a tool that makes its own call gets an error", { timeout: 20_000 }, async (t) => {
    const { refund } = refundTool(new Project(t, ALLOW).gate(), {}, (args) => thrown(refund(args)));
    assert.match((await refund(A17)).message, /refund made the call that it is serving/);
  });

  test("a tool can close its gate, and is still reported", { timeout: 20_000 }, async (t) => {
    const project = new Project(t, ALLOW);
    const gate = project.gate();
    const { refund } = refundTool(gate, {}, () => gate.close().then(() => "The first."));
    assert.equal(await refund(A17), "The first.");
    await gate.close();
    assert.equal(await refundTool(project.gate()).refund(A17), "The first.");
  });

  test("credential headers stay out of the record, and in the first result", async (t) => {
    const response = (secret) => ({
      data: { cookie: "oatmeal" },
      headers: { "set-cookie": [secret], etag: "1" },
      config: { headers: { Authorization: secret, common: { "X-API-Key": secret } } },
      request: { headers: [["Cookie", secret]] },
    });
    const { refund } = refundTool(new Project(t, ALLOW).gate(), {}, () => response("hunter2"));
    assert.deepEqual(await refund(A17), response("hunter2"));
    assert.deepEqual(await refund(A17), response("[redacted]"));
  });

  test("integers name a conversation, a user and a label, and other values are refused at once", async (t) => {
    const gate = new Project(t, `${ALLOW}when = "run.requester == '42' && run.labels.team == '7'"`).gate();
    const { refund } = refundTool(gate);
    assert.equal(await gate.conversation(12, { user: 42n, labels: { team: 7 } }, () => refund(A17)), "Refunded.");
    assert.throws(() => gate.conversation(2 ** 53, assert.fail), /conversation's id/);
    assert.throws(() => gate.conversation("c", { user: { id: 1 } }, assert.fail), /`user`/);
    assert.throws(() => gate.conversation("c", { labels: { team: true } }, assert.fail), /`team`/);
    assert.throws(() => gate.conversation("c", { labels: ["eu"] }, assert.fail), /`labels`/);
  });

  test("a declared failure, or any error of a read, is rethrown and may be tried again", async (t) => {
    const gate = new Project(t, ALLOW).gate();
    const cases = [
      [new NothingHappened("closed"), {}],
      [new RangeError("too much"), { failures: [RangeError] }],
      [{ status: 402 }, { failures: ({ status }) => status === 402 }],
      [new Error("timed out"), { name: "look_up", effect: "read_only" }],
    ];
    for (const [error, options] of cases) {
      const { refund, runs } = refundTool(gate, options, raise(error));
      assert.equal(await thrown(refund(A17)), error);
      assert.equal(await thrown(refund(A17)), error);
      assert.equal(runs.length, 2);
    }
  });

  test("an inner call that did nothing does not speak for the tool that made it", async (t) => {
    const gate = new Project(t, ALLOW).gate();
    const lookUp = gate.tool({ name: "look_up", effect: "read_only" }, raise(new NothingHappened("no address")));
    const { refund, runs } = refundTool(gate, {}, () => lookUp());
    await assert.rejects(refund(A17), UnknownOutcome);
    await assert.rejects(refund(A17), UnknownOutcome);
    assert.equal(runs.length, 1);
  });

  test("a tool that returns a generator has not succeeded", async (t) => {
    async function* pay() {
      yield "paid";
    }
    await assert.rejects(refundTool(new Project(t, ALLOW).gate(), {}, () => pay()).refund(A17), UnknownOutcome);
  });

  test("a misspelt option and a second argument are errors, and nothing runs", async (t) => {
    const gate = new Project(t, ALLOW).gate();
    assert.throws(() => refundTool(gate, { keys: ({ order }) => order }), /no option `keys`/);
    const { refund, runs } = refundTool(gate);
    await assert.rejects(refund(A17, 40), /in one object/);
    assert.equal(runs.length, 0);
  });

  test("the record holds no connection's insides, and each part of a cycle once", async (t) => {
    class Request extends EventEmitter {
      header = "authorization: Bearer sk_live";
    }
    const items = Array.from({ length: 6 }, (_, id) => ({ id }));
    for (const item of items) item.related = [...items];
    const shared = { currency: "EUR" };
    const result = { request: new Request(), items, prices: [shared, shared] };
    const { refund } = refundTool(new Project(t, ALLOW).gate(), {}, () => result);
    await refund(A17);
    const recorded = await refund(A17);
    assert.equal(JSON.stringify(recorded.items).match(/"id"/g).length, items.length);
    assert.equal(recorded.request, "[Request]");
    assert.deepEqual(recorded.prices, result.prices);
  });

  test("the config's effect wins over a declared read", async (t) => {
    const gate = new Project(t, `${ALLOW}[tools.refund]\neffect = "remote_mutation"`).gate();
    await assert.rejects(
      refundTool(gate, { effect: "read_only" }, raise(new Error("lost"))).refund(A17),
      UnknownOutcome,
    );
  });

  test("a result that JSON cannot hold is returned as it is, and recorded by a stand-in", async (t) => {
    const gate = new Project(t, ALLOW).gate();
    const cycle = { id: 1 };
    cycle.self = cycle;
    const cases = [
      [undefined, null],
      [
        { cents: 10n ** 20n, rate: NaN },
        { cents: "100000000000000000000", rate: "NaN" },
      ],
      [cycle, { id: 1, self: "[circular]" }],
      ["a\ud800", "a\ufffd"],
      [new Map([["at", new Set([new Date(0)])]]), { at: ["1970-01-01T00:00:00.000Z"] }],
      [
        { id: 1, log: "x".repeat(9 << 20) },
        { id: 1, log: `${"x".repeat(1 << 20)}[${8 << 20} more characters]` },
      ],
    ];
    for (const [order, [result, recorded]] of cases.entries()) {
      const { refund, runs } = refundTool(gate, {}, () => result);
      assert.equal(await refund({ order }), result);
      assert.deepEqual(await refund({ order }), recorded);
      assert.equal(runs.length, 1);
    }
  });

  test("a secret field is masked in what an operator is shown", async (t) => {
    const project = new Project(t, ALLOW);
    const { refund } = refundTool(project.gate(), { secret: ["card"] }, (_, { id }) => id);
    const shown = JSON.stringify(await project.cli("show", await refund({ ...A17, card: "4242-4242" })));
    assert.match(shown, /A17/);
    assert.doesNotMatch(shown, /4242-4242/);
  });

  test("a tool that outlasts its lease keeps it, and a second caller waits for its result", async (t) => {
    const { refund, runs } = refundTool(new Project(t, `lease_ttl = "2s"\n${ALLOW}`).gate(), {}, () =>
      sleep(3000, "Refunded."),
    );
    assert.deepEqual(await Promise.all([refund(A17), refund(A17)]), ["Refunded.", "Refunded."]);
    assert.equal(runs.length, 1);
  });

  test("a server that is killed while the tool runs is started again, and takes the result", async (t) => {
    const project = new Project(t, SHORT_LEASE + ALLOW);
    const { refund, runs } = refundTool(project.gate(), {}, () => (project.killPrivateServer(), "Refunded."));
    assert.deepEqual([await refund(A17), await refund(A17)], ["Refunded.", "Refunded."]);
    assert.equal(runs.length, 1);
    assert.equal(project.lines("pids").length, 2);
  });

  test("closing lets a running tool report", async (t) => {
    const project = new Project(t, ALLOW);
    const gate = project.gate();
    const done = deferred();
    const { refund, runs } = refundTool(gate, {}, () => done.promise);
    const call = refund(A17);
    await until(() => runs.length === 1);
    const closed = gate.close();
    done.resolve("The first.");
    await Promise.all([call, closed]);
    assert.equal(await refundTool(project.gate()).refund(A17), "The first.");
  });
});
