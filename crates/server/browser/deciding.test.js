// Judging a call, deciding it, and learning what came of that.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Project, button, call, caller, launch, loggedIn, logIn, open, say } from "./project.js";

const browser = await launch();
after(() => browser.close());

const refund = (amount) => [call("refund", { order_id: "A17", amount }), say("Refunded.")];
const field = (page, name) => page.getByLabel(name, { exact: true });

test("Approve approves whichever arguments the page shows", async (t) => {
  const project = await Project.create(t);
  for (const id of ["r1", "r2"]) await project.start(id, "Refund A17", refund(40));
  const { page, url } = await loggedIn(t, browser, project);
  for (const [id, closesTheEditor] of [["r1", false], ["r2", true]]) {
    await page.goto(`${url}runs/${id}/approvals/ap_0_0`);
    await page.getByText("Edit the arguments").click();
    await field(page, "amount").fill("10");
    assert.doesNotMatch(await page.locator("#request").innerText(), /^40$/m);
    if (closesTheEditor) await page.getByText("Edit the arguments").click();
    assert.equal(await field(page, "amount").isVisible(), !closesTheEditor);
    assert.deepEqual([await page.getByRole("button", { name: /Approve/ }).count(), await page.getByLabel("Note").count()], [1, 1]);
    await button(page, "Approve").click();
    await page.getByText("It waits for a worker").waitFor();
    await project.run("resume", id);
  }
  assert.deepEqual(project.payments().map((paid) => paid.amount), [10, 40]);
});

test("a double click acts once, with the script and without it", async (t) => {
  const project = await Project.create(t);
  const token = await project.admit("lead", "admin");
  const { url } = await project.serve();
  for (const [index, javaScriptEnabled] of [true, false].entries()) {
    const page = await open(t, browser, { javaScriptEnabled });
    await logIn(page, `${url}runs`, token);
    await page.getByText("Start a run").click();
    await page.getByLabel("Its goal").fill(`Count the stock, ${index}`);
    await button(page, "Queue it for a worker").dblclick({ delay: 5 });
    await page.getByText("Timeline").waitFor();
    assert.deepEqual([(await project.run("runs")).length, await page.getByRole("alert").count()], [index + 1, 0]);
  }
});

test("what was typed outlasts an ended login, and a link outlasts the printed one", async (t) => {
  const project = await Project.create(t);
  await project.start("r1", "Refund A17", refund(40));
  const { page, url, login } = await loggedIn(t, browser, project);
  await page.goto(`${url}runs/r1/approvals/ap_0_0`);
  await page.getByText("Edit the arguments").click();
  await field(page, "amount").fill("10");
  await page.getByLabel("Note").fill("Checked the return");
  await page.context().clearCookies();
  await button(page, "Approve").click();
  await page.getByText("nothing was recorded").waitFor();

  const tab = await page.context().newPage();
  await tab.goto(login);
  await tab.waitForURL("**/runs/r1/approvals/ap_0_0*");
  await field(tab, "amount").waitFor();
  await button(tab, "Approve").click();
  await tab.locator("#standing").getByText("Checked the return").waitFor();
  await project.run("resume", "r1");
  assert.equal(project.payments()[0].amount, 10);
});

test("a call is judged at a glance, with what led to it", async (t) => {
  const project = await Project.create(t);
  const token = await project.admit("desk", "caller");
  const { page, url } = await loggedIn(t, browser, project);
  const bot = caller(url, token, "ticket-7", "hank");
  await bot.say("Tell Bo about the refund.");
  await bot.call("lookup_order", { order_id: "A17" });
  const args = { body: "Dear Bo,\n".repeat(300), subject: "Your refund", to: ["bo@example.com"], old_text: "a\nb\n", new_text: "a\nc\n", script: "cd x\nls" };
  await page.goto(`${url}runs/${(await bot.call("send_mail", args)).id}/approvals/ap_0_0`);

  const request = page.locator("#request");
  assert.deepEqual((await request.locator(".value > dl > dt").allInnerTexts()).slice(0, 3), ["to", "subject", "body"]);
  assert.ok((await request.getByText("bo@example.com").first().boundingBox()).y < 600);
  assert.deepEqual(await Promise.all(["del", "ins", "pre"].map((tag) => request.locator(tag).innerText())), ["b", "c", "cd x\nls"]);
  assert.match(await request.locator("pre").evaluate((code) => getComputedStyle(code).fontFamily), /monospace/);
  const text = await page.locator("main").innerText();
  for (const part of ["Send a mail from the support desk", "changes another system", "Tell Bo about", "lookup_order", "hank through desk"]) {
    assert.ok(text.includes(part), part);
  }
  assert.equal(text.split("Tell Bo about").length, 2);
  await page.getByText("Edit the arguments").click();
  await field(page, "to").fill("bo@example.com\ncy@example.com");
  await field(page, "priority").selectOption("high");
  await button(page, "Approve").click();
  await page.getByText("It waits for the agent").waitFor();
  assert.deepEqual((await bot.call("send_mail", args)).args, { ...args, to: ["bo@example.com", "cy@example.com"], priority: "high" });

  await page.goto(`${url}runs/${(await bot.call("refund", { amount: 40 })).id}/approvals/ap_0_0`);
  await page.getByText("0 of 5000 is used now, and it adds 40").waitFor();
  await page.getByText("Edit the arguments").click();
  await field(page, "amount").fill("6000");
  await button(page, "Approve").click();
  await page.getByText("As things stand, the policy will deny it: The cap").waitFor();

  await page.goto(`${url}runs/${(await bot.call("refund", { amount: 41 })).id}/approvals/ap_0_0`);
  await page.getByText("Edit the arguments").click();
  await field(page, "amount").fill("600");
  await button(page, "Approve").click();
  await page.getByText("It needs more approval: any 2 people").waitFor();
  assert.deepEqual(page.faults, []);
});

test("the page says what came of each decision, and offers the next", async (t) => {
  const project = await Project.create(t);
  await project.start("two", "Refund B42", refund(620), "--by", "ann");
  await project.start("zero", "Refund A17", refund(40));
  await project.start("lost", "Pay", [call("send_payout", { invoice: 1 })]);
  const { page } = await loggedIn(t, browser, project);
  await page.getByRole("link", { name: /620/ }).click();
  await button(page, "Approve").click();
  await page.getByText("It needs another approval: anybody but ann or operator").waitFor();

  await page.getByRole("link", { name: "Next: refund" }).click();
  await page.getByText("Edit the arguments").click();
  await field(page, "amount").fill("0");
  await button(page, "Approve").click();
  await page.getByText("It waits for a worker").waitFor();
  await project.run("resume", "zero");
  await page.getByText("The policy then denied it: A refund of nothing").waitFor();

  await page.getByRole("link", { name: "Next: send_payout" }).click();
  await page.getByLabel("Note").fill("The bank has no such transfer.");
  await page.getByText("It did not happen").click();
  await button(page, "Record that it did not").click();
  await page.getByText("operator found that it did not happen").waitFor();
  assert.match(await page.locator("#standing").innerText(), /Settled by\s+operator[^]*no such transfer/);
  assert.doesNotMatch(await page.locator("main").innerText(), /nobody|superseded|Next:/);
});

test("the inbox has what is mine, never empties on a later page, and is Live only while it is", async (t) => {
  const project = await Project.create(t);
  const [{ hash }] = (await project.start("theirs", "Refund B42", refund(620), "--by", "ann")).approvals;
  await project.run("approve", "theirs", "--hash", hash, "--by", "operator");
  await project.start("mine", "Refund A17", refund(40));
  project.append("chat.toml", project.config("concierge", 'on_text = "ask"'));
  await project.start("asks", "Help.", [say("To the same address?")], "-c", "chat.toml");
  const { page, url } = await loggedIn(t, browser, project);
  const group = (title) => page.locator("section", { has: page.getByRole("heading", { name: title }) }).innerText();
  assert.match(await group("Approvals for you"), /^(?![^]*620)[^]*40[^]*\d\d:\d\d UTC/);
  assert.match(await group("Waiting for others"), /620[^]*Needs anybody but ann or operator/);
  await page.goto(`${url}inbox?after=mine`);
  assert.match(await group("Approvals for you"), /40/);

  await page.getByText("Live", { exact: true }).waitFor();
  await page.getByRole("heading", { name: "Questions" }).selectText();
  await page.getByText("Paused while").waitFor();
  await project.run("reject", "mine");
  await page.evaluate(() => getSelection().removeAllRanges());
  await page.getByRole("heading", { name: "Approvals for you" }).waitFor({ state: "detached" });

  await page.getByRole("link", { name: /same address/ }).click();
  await page.locator("#controls").getByText("To the same address?").waitFor();
  await page.getByLabel("Your reply").fill("Ye");
  await page.getByText("Paused while").waitFor();
  assert.deepEqual(page.faults, []);
});
