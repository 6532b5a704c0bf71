// The console, used as a person uses it.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Project, button, call, launch, listen, loggedIn, logIn, open, say } from "./project.js";

const browser = await launch();
after(() => browser.close());

const REFUND = [call("refund", { order_id: "A17", amount: 40 }), say("Refunded.")];

test("an approval arrives live, is edited and approved, and a worker completes the run", async (t) => {
  const project = await Project.create(t);
  const { page, url } = await loggedIn(t, browser, project);
  assert.equal(page.url(), `${url}inbox`);
  await page.getByText("Nothing is waiting").waitFor();
  await page.evaluate(() => (window.isFirstLoad = true));

  project.spawn("worker");
  await project.start("r1", "Refund A17", REFUND, "--detach");
  await page.locator("[data-row]").waitFor();
  assert.equal(await page.evaluate(() => window.isFirstLoad), true);
  assert.equal(await page.title(), "(1) Inbox · Stepgate");

  await page.locator("[data-row]").click();
  await page.getByText("Edit the arguments").click();
  await page.getByLabel("amount", { exact: true }).fill("2.5");
  await page.getByLabel("Note").fill("Only part of it.");
  await page.getByLabel("amount", { exact: true }).press("Enter");
  await button(page, "Approve").click();
  assert.match(await page.getByRole("alert").innerText(), /still pending/);
  assert.equal(await page.getByLabel("amount", { exact: true }).inputValue(), "2.5");

  await page.getByLabel("amount", { exact: true }).fill("25");
  await button(page, "Approve").click();
  await page.locator("#outcome").getByText(/It ran\. It gave.*R-204/).waitFor();
  assert.match(await page.locator("#outcome").innerText(), /Edited and approved by operator/);
  assert.match(await page.locator("#standing").innerText(), /Edited by\s+operator[^]*Only part of it/);
  assert.deepEqual(project.payments(), [{ amount: 25, order_id: "A17" }]);

  await page.getByRole("link", { name: "r1", exact: true }).click();
  await page.getByText("Chain intact").waitFor();
  assert.equal((await project.run("show", "r1")).steps[0].calls[0].edited_by, "operator");
  assert.deepEqual(page.faults, []);
});

test("an approval is remembered, lets a later call run, and is revoked", async (t) => {
  const project = await Project.create(t);
  await project.start("r1", "Refund A17", REFUND);
  const { page, url } = await loggedIn(t, browser, project);
  await page.locator("[data-row]").click();
  assert.equal(await page.getByLabel("For how long").isVisible(), false);
  await page.getByLabel("where `order_id` is A17").check();
  await page.getByLabel("For how long").selectOption({ label: "Every conversation, for a day" });
  await button(page, "Approve").click();
  await page.getByText("nothing more to decide").waitFor();

  await project.start("r2", "Refund A17", REFUND);
  assert.equal(project.payments().length, 1);
  await page.goto(`${url}runs/r2/steps/0`);
  await page.getByRole("link", { name: "operator allowed `refund` where" }).waitFor();
  await page.getByRole("link", { name: "Remembered" }).click();
  await page.getByText("In every conversation").waitFor();
  await button(page, "Revoke").click();
  await page.getByText("Nothing is remembered").waitFor();
  assert.deepEqual(page.faults, []);
});

test("markup and hidden characters stay text on every page, and an approval is never cut", async (t) => {
  const project = await Project.create(t);
  const markup = '</textarea></title><img src=x onerror="alert(1)"><script>alert(2)</script><b id=made>';
  const args = { amount: 1, [markup]: markup, account: "12\u202e34\u200b", memo: `${"x".repeat(30_000)}END` };
  const replies = [call("echo", { markup }, markup), call(markup, {}), call("refund", args, markup), say(markup)];
  await project.start("r1", markup, replies, "--label", `k=${markup}`);
  const { page, url } = await loggedIn(t, browser, project);

  for (const path of ["inbox", "runs", "runs/r1", "runs/r1/steps/0", "calls", "runs/r1/approvals/ap_2_0"]) {
    await page.goto(url + path);
    assert.ok((await page.locator("main").innerText()).includes(markup), path);
    assert.equal(await page.locator("main :is(img, script, #made)").count(), 0, path);
    assert.doesNotMatch(await page.content(), /[\u202e\u200b]/, path);
  }
  const request = page.locator("#request");
  assert.deepEqual(await request.locator("mark").allInnerTexts(), ["\\u202e", "\\u200b"]);
  assert.ok((await request.innerText()).includes(args.memo));
  const isClipped = (cell) => cell.scrollWidth > cell.clientWidth + 1 || cell.scrollHeight > cell.clientHeight + 1;
  for (const cell of await request.locator("dt:visible, dd:visible").all()) assert.equal(await cell.evaluate(isClipped), false);
  assert.equal(JSON.parse(await page.getByLabel("account", { exact: true }).inputValue()), args.account);
  assert.deepEqual(page.faults, []);
});

test("a stale page cannot approve, and a live one offers no button for what changed", async (t) => {
  const project = await Project.create(t);
  const [{ hash }] = (await project.start("r1", "Refund A17", REFUND)).approvals;
  const { page: live, url } = await loggedIn(t, browser, project);
  const stale = await live.context().newPage();
  await stale.route("**/*", (route) => (["fetch", "eventsource"].includes(route.request().resourceType()) ? route.abort() : route.continue()));
  for (const page of [stale, live]) await page.goto(`${url}runs/r1/approvals/ap_0_0`);

  await project.run("approve", "r1", "--hash", hash, "--by", "lead", "--args", '{"order_id": "A17", "amount": 900}');
  await project.run("resume", "r1");
  await live.getByText("See the newer request").waitFor();
  assert.equal(await button(live, "Approve").count(), 0);

  const [answer] = await Promise.all([stale.waitForResponse("**/ap_0_0?*"), button(stale, "Approve").click()]);
  assert.equal(answer.status(), 412);
  assert.match(await stale.getByRole("alert").innerText(), /look at the request again/);
  const [waiting] = await project.run("approvals");
  assert.deepEqual([waiting.args.amount, waiting.votes.filter((vote) => vote.by === "operator")], [900, []]);
  assert.deepEqual(project.payments(), []);
});

test("a page of another origin cannot approve with the reader's session", async (t) => {
  const project = await Project.create(t);
  const [{ hash }] = (await project.start("r1", "Refund A17", REFUND)).approvals;
  const { page, url } = await loggedIn(t, browser, project);
  // Another port is the same site, so the browser does send the cookie.
  const other = await listen(t, (_, response) => {
    response.setHeader("content-type", "text/html");
    response.end(`<form method=post action=${url}runs/r1/approvals/ap_0_0><input name=hash value=${hash}>
      <button name=action value=approve>Go</button></form>`);
  });
  await page.goto(other);
  const [answer] = await Promise.all([page.waitForResponse("**/ap_0_0"), button(page, "Go").click()]);
  assert.equal(answer.status(), 403);
  assert.equal((await project.run("approvals")).length, 1);
});

test("the keyboard alone finds and approves a request, and no single key decides", async (t) => {
  const project = await Project.create(t);
  await project.start("r1", "Refund A17", REFUND);
  await project.start("r2", "Refund A17", REFUND);
  const { page } = await loggedIn(t, browser, project);
  for (const key of ["j", "j", "Enter"]) await page.keyboard.press(key);
  await page.waitForURL("**/r2/approvals/ap_0_0");
  await page.keyboard.press("a");
  assert.equal((await project.run("approvals")).length, 2);
  await page.keyboard.press("Enter");
  await page.getByText("nothing more to decide").waitFor();
  await page.waitForLoadState();
  await page.keyboard.press("i");
  await page.waitForURL("**/inbox");
  assert.deepEqual((await project.run("approvals")).map((approval) => approval.run), ["r1"]);
});

test("a link survives the login, what is being typed survives news, and a login survives a restart but not its token", async (t) => {
  const project = await Project.create(t);
  const token = await project.admit("finance", "approver");
  const [{ hash }] = (await project.start("r1", "Refund B42", [call("refund", { amount: 620 })])).approvals;
  const [{ url, login, child }, page] = [await project.serve(), await open(t, browser)];
  assert.equal(login, null);
  await logIn(page, `${url}runs/r1/approvals/ap_0_0`, token);

  await page.getByLabel("Note (optional)").fill("Checked the return");
  await project.run("approve", "r1", "--hash", hash, "--by", "lead");
  await page.locator("#standing").getByText("lead", { exact: true }).waitFor();
  await button(page, "Approve").click();
  await page.locator("#standing").getByText("Checked the return").waitFor();

  const tab = await page.context().newPage();
  await tab.goto(`${url}login#${token}`);
  await tab.getByText("Logging in again").waitFor();
  assert.equal(await tab.getByLabel("Your token").inputValue(), token);
  await tab.close();

  assert.equal(await project.stop(child), 0);
  await page.getByText("Reconnecting").waitFor();
  await project.serve(new URL(url).port);
  await page.getByText("Live", { exact: true }).waitFor();
  await project.admit("other", "viewer");
  project.edit(/\[server.operators.finance][^[]*/, "");
  await page.getByText("Logged out").waitFor();
});
