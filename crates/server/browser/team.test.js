// A gate as a team runs it.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";

import { Project, button, call, caller, launch, open, say } from "./project.js";
import { SECRET, freePort, fromManual, identityProvider, nginx, otherUser, postgres, scratch, service } from "./services.js";

const browser = await launch();
after(() => browser.close());

async function signIn(t, url, name) {
  const page = await open(t, browser, { ignoreHTTPSErrors: true });
  await page.goto(url);
  await page.getByRole("link", { name: "Sign in with your organisation" }).click();
  await page.getByPlaceholder("Enter any login").fill(name);
  await page.getByPlaceholder("and password").fill("any");
  await button(page, "Sign-in").click();
  await button(page, "Continue").click();
  return page;
}

test("people sign in through OpenID Connect, to two servers on PostgreSQL behind nginx with TLS and a prefix", async (t) => {
  const [project, port] = [await Project.create(t), await freePort()];
  const url = `https://127.0.0.1:${port}/stepgate`;
  const people = { ann: ["money"], bo: ["money", "all"], cy: ["support"], di: ["all"], eve: ["guests"], unverified: ["money"] };
  const issuer = await identityProvider(t, `${url}/login/callback`, people);
  Object.assign(project.env, { STEPGATE_DB: await postgres(t), OIDC_SECRET: SECRET });
  project.edit("approvers = 2", 'approvers = 2\ngroup = "finance"');
  project.append(
    "stepgate.toml",
    `[server]\nurl = "${url}"\n[server.oidc]\nissuer = "${issuer}"\nclient_id = "stepgate"\nclient_secret_env = "OIDC_SECRET"
    roles = { approver = ["money", "support"], viewer = ["all"] }\ngroups = { finance = ["money"] }\n`,
  );
  await project.start("r1", "Refund B42", [call("refund", { amount: 620 }), say("Refunded.")]);
  const ports = [String(await freePort()), String(await freePort())];
  const servers = [await project.serve(ports[0]), await project.serve(ports[1])];
  assert.equal(servers[0].login, null);
  await nginx(t, port, fromManual("operating.md", "nginx"), ports);
  const link = `${url}/runs/r1/approvals/ap_0_0`;

  for (const [name, told] of [
    ["eve", "eve@example.com is in no group"],
    ["unverified", "The sign-in failed"],
    ["di", "Only an approver can decide it"],
    ["cy", "The policy asks for somebody else"],
  ]) {
    await (await signIn(t, link, name)).getByText(told).waitFor();
  }
  const ann = await signIn(t, link, "ann");
  await button(ann, "Approve").click();
  await ann.getByText("It needs another approval: 1 of the group finance").waitFor();
  const [session] = (await ann.context().cookies()).filter((cookie) => cookie.name === `stepgate_${port}`);
  assert.deepEqual([session.secure, session.httpOnly, session.path], [true, true, "/stepgate/"]);

  const bo = await signIn(t, link, "bo");
  await button(bo, "Approve").waitFor();
  for (const [index, { child }] of servers.entries()) {
    await project.stop(child);
    await project.serve(ports[index]);
  }
  await button(bo, "Approve").click();
  await bo.getByText("It waits for a worker").waitFor();
  await project.run("resume", "r1");
  await ann.getByText("Approved by ann@example.com and bo@example.com").waitFor();
  await ann.getByText(/It ran/).waitFor();
  await bo.goto(`${url}/calls?approver=bo@example.com`);
  await bo.locator("#calls summary").getByText("succeeded").waitFor();

  project.edit('["money", "support"]', '["support"]');
  await ann.getByText("Logged out").waitFor();
  await bo.reload();
  await bo.locator("#who").getByText("viewer").waitFor();

  await bo.goto(`${url}/login/callback?code=made-up&state=made-up`);
  await bo.getByText("not begun in this browser").waitFor();
  assert.deepEqual([ann.faults, bo.faults], [[], []]);
});

test("the manual's unit is valid, runs the gate as a user of its own, and is backed up while it runs", async (t) => {
  const [root, user, port] = [scratch(), otherUser(), await freePort()];
  const here = (text) => text.replaceAll(/\/(usr\/local\/bin|etc\/stepgate|var\/lib\/stepgate|var\/backups)/g, `${root}$&`);
  const folder = (name, mode) => fs.mkdirSync(here(name), { recursive: true, mode });
  fs.chmodSync(root, 0o755);
  for (const name of ["/usr/local/bin", "/etc/stepgate", "/var/lib/stepgate", "/var/backups"]) folder(name, 0o755);
  fs.chownSync(here("/var/lib/stepgate"), user.uid, user.gid);
  fs.chmodSync(here("/var/lib/stepgate"), 0o700);
  const program = here("/usr/local/bin/stepgate");
  fs.copyFileSync(process.env.STEPGATE, program);
  const made = JSON.parse(execFileSync(program, ["--json", "token", "bot", "--role", "caller"], { cwd: root }));
  fs.writeFileSync(here("/etc/stepgate/stepgate.toml"), made.config, { mode: 0o644 });

  const unit = here(fromManual("operating.md", "systemd"));
  fs.writeFileSync(path.join(root, "stepgate.service"), unit);
  const checked = spawnSync("systemd-analyze", ["verify", path.join(root, "stepgate.service")], { encoding: "utf8" });
  assert.deepEqual([checked.status, checked.stderr.split("\n").filter((line) => line.includes("stepgate"))], [0, []]);

  const setting = (name) => unit.match(new RegExp(`^${name}=(.*)`, "m"))[1];
  const options = { ...user, cwd: "/", env: Object.fromEntries([setting("Environment").split("=")]) };
  await service(t, [...setting("ExecStart").split(" "), "--listen", port], "listening on", options);
  const url = `http://127.0.0.1:${port}/`;
  assert.equal((await fetch(`${url}readyz`)).status, 200);
  assert.equal((await caller(url, made.token, "chat").call("refund", { amount: 1 })).state, "pending");
  const stored = fs.statSync(options.env.STEPGATE_DB);
  assert.deepEqual([stored.uid, stored.mode & 0o077], [user.uid, 0]);

  fs.chownSync(here("/var/backups"), user.uid, user.gid);
  const env = { ...options.env, PATH: `${path.dirname(program)}:${process.env.PATH}` };
  const said = execFileSync("sh", ["-ec", here(fromManual("operating.md", "bash"))], { ...options, env, encoding: "utf8" });
  assert.match(said, /1 run.*intact/);
});
