import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { inspect } from "node:util";

import { context, propagation, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { Gate, GateUnavailable } from "stepgate-sdk";

import { ALLOW, Project, refundTool, thrown, until } from "./support/project.js";
import { relay } from "./support/relay.js";

const A17 = { order: "A17" };
const isFinish = ({ path }) => path.endsWith("/finish");

async function remote(t, fault, body) {
  const project = new Project(t, ALLOW);
  const direct = await project.serve();
  const { url, seen } = await relay(t, direct.url, { fault });
  const options = { url, token: direct.token };
  const gate = project.gate(options);
  return { project, direct, options, gate, seen, ...refundTool(gate, {}, body) };
}

describe("a gate at a URL", { concurrency: 5 }, () => {
  test("a gate that cannot be reached runs no tool, and its token is never shown", async (t) => {
    const { gate, options, refund, runs, seen } = await remote(t, () => 503);
    const error = await thrown(refund(A17));
    assert.ok(error instanceof GateUnavailable);
    assert.ok(seen.length > 1);
    assert.deepEqual(runs, []);
    assert.ok(!inspect([gate, error, refund], { depth: Infinity, showHidden: true }).includes(options.token));
  });

  test("lost answers are asked for again under one nonce, and the tool runs once", async (t) => {
    const faults = ["lose", 503, undefined, "lose"];
    const { refund, runs, seen } = await remote(t, () => faults.shift());
    assert.deepEqual([await refund(A17), await refund(A17)], ["Refunded.", "Refunded."]);
    const nonces = seen.filter(({ path }) => path === "calls").map(({ body }) => body.nonce);
    assert.deepEqual(
      nonces.map((nonce) => nonce === nonces[0]),
      [true, true, true, false],
    );
    assert.equal(runs.length, 1);
  });

  test("a result that cannot be delivered is returned, and delivered later", async (t) => {
    let isDown = true;
    const { gate, project, refund } = await remote(
      t,
      (request) => (isDown && isFinish(request) ? 503 : undefined),
      (_, { id }) => id,
    );
    const id = await refund(A17);
    assert.match(project.notices[0], /not recorded yet/);
    isDown = false;
    await until(async () => (await gate.wait(id, { wait: 0 })).result === id);
  });

  test("an undelivered result gets a last try as the program ends", async (t) => {
    let finishes = 0;
    const { project, options, refund, runs } = await remote(t, (request) =>
      isFinish(request) && ++finishes === 1 ? 500 : undefined,
    );
    assert.equal(await project.run("pay", { gate: options }), "Refunded.");
    assert.equal(finishes, 2);
    assert.equal(await refund(A17), "Refunded.");
    assert.deepEqual(runs, []);
  });

  test("a program ends even if its last try fails, and says what was not recorded", async (t) => {
    const { project, options } = await remote(t, (request) => (isFinish(request) ? 500 : undefined));
    const { code, stdout, stderr } = await project.start("pay", { gate: options }).ended;
    assert.deepEqual([code, stdout], [0, '"Refunded."\n']);
    assert.match(stderr, /was "succeeded", and was never recorded/);
  });

  test("an abort that crosses `go` is reported as a failure, so the call can be made again", async (t) => {
    const controller = new AbortController();
    const { refund, runs, seen } = await remote(t, () => () => controller.abort("enough"));
    assert.equal(await thrown(refund(A17, { signal: controller.signal })), "enough");
    assert.deepEqual([runs, seen.find(isFinish).body.outcome], [[], "failed"]);
    assert.equal(await refund(A17), "Refunded.");
  });

  test("a redirect is not followed, and a wrong token is not tried again", async (t) => {
    const { project, direct, refund, seen } = await remote(t, () => 307);
    await assert.rejects(refund(A17), { name: "GateError", status: 307 });
    assert.equal(seen.length, 1);
    const stranger = refundTool(project.gate({ url: direct.url, token: "sgt_wrong" }));
    await assert.rejects(stranger.refund(A17), { name: "GateError", code: "unauthenticated" });
  });

  test("https works with a certificate that is trusted, and with no other", async (t) => {
    const project = new Project(t, ALLOW);
    const { url: target, token } = await project.serve();
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test";
    await project.spawn("openssl", [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"]).ended;
    const tls = { key: readFileSync(project.path("key")), cert: readFileSync(project.path("cert")) };
    const { url } = await relay(t, target, { tls });
    const untrusting = thrown(refundTool(project.gate({ url, token })).refund(A17));
    project.env.NODE_EXTRA_CA_CERTS = project.path("cert");
    assert.equal(await project.run("pay", { gate: { url, token } }), "Refunded.");
    assert.match((await untrusting).message, /cannot be reached: self.signed/);
  });

  test("the active span is sent as `traceparent`", async (t) => {
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    propagation.setGlobalPropagator(new W3CTraceContextPropagator());
    const { refund, seen } = await remote(t);
    const span = { traceId: "ab".repeat(16), spanId: "cd".repeat(8), traceFlags: 1 };
    await context.with(trace.setSpanContext(context.active(), span), () => refund(A17));
    assert.equal(seen[0].headers.traceparent, `00-${span.traceId}-${span.spanId}-01`);
  });

  test("options that cannot be meant do not fall back to a private gate", () => {
    const url = "http://127.0.0.1";
    const token = "t";
    for (const options of [url, { token }, { url }, { uri: url }, { url: "", token }, { url, token, db: "x" }]) {
      assert.throws(() => new Gate(options), TypeError);
    }
  });
});
