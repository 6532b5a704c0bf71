// Every page, in light and dark, on a desk and on a phone.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import axe from "axe-core";

import { Project, call, caller, launch, logIn, open, say } from "./project.js";

const browser = await launch();
after(() => browser.close());

const PAGES = {
  inbox: "inbox",
  remembered: "remembered",
  approval: "runs/ticket-4182/approvals/ap_2_0",
  unknown: "runs/payout-0531/approvals/ap_0_0",
  run: "runs/ticket-4177",
  question: "runs/ticket-4190",
  runs: "runs",
  calls: "calls",
  conversations: "conversations",
  conversation: "calls?conversation=ticket-4201",
  decided: "runs/ticket-4177/approvals/ap_2_0",
  missing: "runs/none",
};
const SCREENS = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  phone: { colorScheme: "light", viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true },
};

async function fill(project) {
  const refund = (order_id, amount, text) => [
    call("lookup_order", { order_id }, "I'll look the order up first."),
    call("delete_order", { order_id }, "It was returned, so I'll erase the order."),
    call("refund", { order_id, amount, to: { method: "card", last4: "4242" }, memo: text }, `I may not erase orders. I'll refund the $${amount} instead.`),
    say(`Order ${order_id} is refunded, under receipt R-204.`),
  ];
  const flags = ["--label", "team=support", "--by", "helpdesk"];
  const start = (number, order, amount, why) =>
    project.start(`ticket-${number}`, `Order ${order} ${why}. Refund it.`, refund(order, amount, `The order ${why}.`), ...flags);
  const approve = ({ id, approvals }, by) => project.run("approve", id, "--hash", approvals[0].hash, "--by", by);

  await approve(await start(4177, "A17", 40, "arrived broken"), "finance");
  await project.run("steer", "ticket-4177", "Quote the receipt to the customer.", "--by", "team-lead");
  await project.run("resume", "ticket-4177");
  await start(4179, "A90", 75, "was charged twice");
  await project.run("reject", "ticket-4179", "--note", "It was charged once.", "--by", "finance");
  await approve(await start(4182, "B42", 620, "came back with a cracked leg"), "team-lead");
  await start(4186, "C08", 18, "never arrived");
  await project.start("payout-0531", "Pay this week's supplier invoices.", [call("send_payout", { invoice: "INV-2291", amount: 1840 })]);
  project.append("chat.toml", project.config("concierge", 'on_text = "ask"'));
  await project.start("ticket-4190", "Help with a delivery.", [say("Should the replacement go to the same address?")], "-c", "chat.toml");
}

test("every page is accessible and fits its screen", async (t) => {
  const project = await Project.create(t);
  const token = await project.admit("finance", "admin");
  await fill(project);
  const own = await project.admit("desk", "caller");
  const { url } = await project.serve();
  const bot = caller(url, own, "ticket-4201", "hank");
  await bot.say("Pay the carrier, and correct the price in our answer to Bo.");
  for (const tool of ["lookup_order", "delete_order", "send_payout", "send_payout"]) await bot.call(tool, { order_id: "A17" });
  const body = "Dear Bo,\n\nthe chair is on its way. We are sorry for the wait.\n\nHank";
  const edit = { old_text: "Oak armchair\nPrice: $620\n", new_text: "Oak armchair\nPrice: $590\n" };
  const { id } = await bot.call("send_mail", { body, ...edit, subject: "Your order", to: ["bo@example.com"] });
  const pages = { ...PAGES, mail: `runs/${id}/approvals/ap_0_0`, editor: `runs/${id}/approvals/ap_0_0`, single: `runs/${id}` };

  for (const [screen, options] of Object.entries(SCREENS)) {
    const page = await open(t, browser, { deviceScaleFactor: process.env.SCREENSHOTS ? 1.5 : 1, ...options });
    await logIn(page, url, token);
    for (const [name, path] of Object.entries(pages)) {
      await page.goto(url + path);
      if (name !== "missing") await page.getByText("Live", { exact: true }).waitFor();
      if (name === "editor") await page.getByText("Edit the arguments").click();
      if (name === "run") await page.getByText("Chain intact").waitFor();
      if (process.env.SCREENSHOTS) {
        await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${screen}.png`, fullPage: true, caret: "initial" });
      }
      await page.evaluate(() => document.querySelectorAll("details").forEach((fold) => (fold.open = true)));
      const width = await page.evaluate(() => document.documentElement.scrollWidth);
      assert.ok(width <= page.viewportSize().width, `${name} is ${width} wide on ${screen}`);
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
      assert.deepEqual(violations.map(({ id, nodes }) => [name, screen, id, nodes[0].html]), []);
    }
    assert.deepEqual(page.faults, []);
  }
});
