// Finding out what happened.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Project, button, call, caller, launch, loggedIn, say } from "./project.js";

const browser = await launch();
after(() => browser.close());

const outcomes = (page) => page.locator("#calls summary .badge").allInnerTexts();

test("a conversation is one timeline, and a search narrows the calls of all", async (t) => {
  const project = await Project.create(t);
  const token = await project.admit("desk", "caller");
  const { page, url } = await loggedIn(t, browser, project);
  const [hank, ruth] = [caller(url, token, "ticket-7", "hank"), caller(url, token, "ticket-8", "ruth")];
  await hank.say("Pay invoice INV-7.");
  for (const tool of ["send_payout", "delete_order", "send_payout"]) await hank.call(tool, { invoice: "INV-7" });
  await project.run("reject", (await ruth.call("refund", { amount: 40, memo: "Cracked leg" })).id, "--by", "ann");

  await page.getByRole("link", { name: "Conversations" }).click();
  await page.getByRole("link", { name: /hank through desk 3 calls 1 refused/ }).click();
  await page.getByRole("heading", { name: "Conversation ticket-7" }).waitFor();
  assert.deepEqual(await outcomes(page), ["succeeded", "denied", "repeat"]);
  assert.match(await page.locator("#calls").innerText(), /Pay invoice INV-7[^]*"INV-7"[^]*destructive[^]*result of the first call/);

  for (const [label, text, found] of [
    ["Text in arguments", "cracked LEG", ["rejected"]],
    ["Tool", "delete_order", ["denied"]],
    ["User", "hank", ["repeat", "denied", "succeeded"]],
    ["Approver", "ann", ["rejected"]],
    ["Outcome", "refused", ["rejected", "denied"]],
    ["To (UTC)", "2020-01-01", []],
  ]) {
    await page.goto(`${url}calls`);
    await (label === "Outcome" ? page.getByLabel(label).selectOption(text) : page.getByLabel(label).fill(text));
    await button(page, "Search").click();
    await page.waitForURL(/outcome=/);
    assert.deepEqual(await outcomes(page), found, label);
  }
  await page.goto(`${url}runs`);
  assert.doesNotMatch(await page.locator("main").innerText(), /goal failed|\$0\.00|stepgate\./);
  assert.deepEqual(page.faults, []);
});

test("a long run leads to its denials, has no cost without a price, and is given a higher limit", async (t) => {
  const project = await Project.create(t);
  project.edit(/price = .*/, "");
  project.edit("[limits]", '[limits]\nmax_steps = 30\non_limit = "pause"');
  const steps = Array.from({ length: 32 }, (_, step) => call(step === 2 ? "delete_order" : "echo", { step }));
  await project.start("long", "Tidy the Orders up", [...steps, say("Tidy.")]);
  const { page, url } = await loggedIn(t, browser, project);
  await page.goto(`${url}runs`);
  await page.getByLabel("Text in the goal").fill("the orders");
  await button(page, "Filter").click();
  await page.waitForURL(/goal=/);
  await page.getByRole("link", { name: "Tidy the Orders up" }).click();
  assert.match(await page.locator(".totals").innerText(), /Cost\s+unknown/);

  await page.getByLabel("the limit is 30").fill("20");
  await button(page, "Raise it, and resume").click();
  await page.getByRole("alert").getByText("must be more than 30").waitFor();
  await page.getByLabel("the limit is 30").fill("40");
  await button(page, "Raise it, and resume").click();
  await page.getByText("Limits changed").waitFor();
  assert.equal((await project.run("resume", "long")).status, "completed");

  await page.getByRole("link", { name: "Refused calls" }).click();
  await page.getByText("delete_order").click();
  assert.deepEqual(await outcomes(page), ["denied"]);
  await page.getByRole("link", { name: "long", exact: true }).click();
  await page.locator("#step-2").getByText("delete_order").first().waitFor();
});
