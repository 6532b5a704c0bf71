// Webhooks both ways, against the format's own library.

import assert from "node:assert/strict";
import { EventEmitter, on } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Webhook } from "standardwebhooks";

import { Project, call, listen, say } from "./project.js";

test("a notice outlives a killed server, and a signed answer to it counts once", { timeout: 120_000 }, async (t) => {
  const project = await Project.create(t);
  for (const name of ["OUT", "IN"]) project.env[name] = (await project.run("token", "--webhook")).secret;
  const arrivals = new EventEmitter();
  const notices = on(arrivals, "notice");
  const next = async () => (await notices.next()).value[0];
  const chat = await listen(t, async (request, response) => {
    const notice = new Webhook(project.env.OUT).verify(await text(request), request.headers);
    response.end();
    arrivals.emit("notice", notice);
  });
  project.append("stepgate.toml", `[server.webhooks.chat]\nurl = "${chat}"\nsecret_env = "OUT"
[server.operators.bot]\nrole = "approver"\nwebhook_secret_env = "IN"\n`);

  await project.stop((await project.serve()).child, "SIGKILL");
  await project.start("r1", "Refund A17", [call("refund", { amount: 40 }), say("Done.")]);
  const { url } = await project.serve();
  const { type, data } = await next();
  assert.deepEqual([type, data.url], ["run.waiting", `${url}runs/r1/approvals/ap_0_0`]);

  const answer = { run: data.run.id, approval: data.approval.id, answer: { hash: data.approval.hash } };
  const [body, now] = [JSON.stringify({ type: "approval.approve", data: answer }), new Date()];
  const headers = {
    "webhook-id": "msg_1",
    "webhook-timestamp": Math.floor(now / 1000),
    "webhook-signature": new Webhook(project.env.IN).sign("msg_1", now, body),
  };
  const send = () => fetch(`${url}api/v1/webhooks/bot`, { method: "POST", headers, body });
  assert.equal((await send()).status, 200);
  assert.equal((await (await send()).json()).code, "replayed");

  await project.run("resume", "r1");
  assert.equal((await next()).type, "run.ended");
  assert.deepEqual(project.payments(), [{ amount: 40 }]);
});
