import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { ALLOW, NO_REPEAT_WINDOW, Project, SHORT_LEASE } from "./support/project.js";

// With no repeat window, every recovery comes after the window has passed, and only the key can prevent a second payment.
const CONFIG = SHORT_LEASE + NO_REPEAT_WINDOW;
const DONE = { pending: [], shown: ["Refunded 4000 cents."] };

async function crash(project, settings) {
  assert.equal((await project.start("agent", settings).ended).signal, "SIGKILL");
}

describe("an AI SDK agent across restarts", { concurrency: 2 }, () => {
  test("a pause outlasts an early resume, and an approved call that was not saved is not paid again", async (t) => {
    const project = new Project(t, CONFIG);
    const [id] = (await project.run("agent")).pending;
    assert.deepEqual(await project.run("agent"), { error: "Pending", id });
    assert.deepEqual(project.lines("ledger"), []);
    await project.decide("approve", id);
    await crash(project, { killAt: "reported" });
    assert.deepEqual(await project.run("agent"), DONE);
    assert.deepEqual(project.lines("ledger"), ["A17 4000"]);
  });

  test("an edit is what runs, transformed once", async (t) => {
    const project = new Project(t, CONFIG);
    const [id] = (await project.run("agent")).pending;
    await project.decide("approve", id, "--args", '{"order": "A17", "amount": 20}');
    assert.match((await project.run("agent")).shown[0], /^A person changed.*\nRefunded 2000 cents\.$/);
    assert.deepEqual(project.lines("ledger"), ["A17 2000"]);
  });

  for (const [name, first, second] of [
    ["the same id", {}, {}],
    ["a business key and a new id", { hasKey: true }, { hasKey: true, callId: "call_9" }],
  ]) {
    test(`killed before the report, with ${name}, it pays once and the model hears that nobody knows`, async (t) => {
      const project = new Project(t, CONFIG + ALLOW);
      await crash(project, { ...first, killAt: "paid" });
      assert.match((await project.run("agent", second)).shown[0], /^UNKNOWN_OUTCOME/);
      assert.deepEqual(project.lines("ledger"), ["A17 4000"]);
    });

    test(`killed before saving, with ${name}, it pays once and the model gets the result`, async (t) => {
      const project = new Project(t, CONFIG + ALLOW);
      await crash(project, { ...first, killAt: "reported" });
      assert.deepEqual(await project.run("agent", second), DONE);
      assert.deepEqual(project.lines("ledger"), ["A17 4000"]);
    });
  }
});
