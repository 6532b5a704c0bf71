// What the tests share: a project with a model on loopback, the processes on it, and a browser.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";

import { chromium } from "playwright-core";

const TOOLS = `
[tools.lookup_order]
command = ["sh", "lookup.sh"]
description = "Look an order up."
effect = "read_only"
schema = { type = "object" }

[tools.echo]
command = ["cat"]
description = "Give the arguments back."
effect = "read_only"
schema = { type = "object" }

[tools.refund]
command = ["sh", "-c", "echo $(cat) >>ledger; echo '{\\"receipt\\": \\"R-204\\"}'"]
description = "Pay an amount back."
effect = "remote_mutation"
schema = { type = "object", properties = { amount = { type = "integer" } } }

[tools.send_payout]
command = ["sh", "-c", "echo 'the bank closed the connection' >&2; exit 1"]
description = "Pay a supplier."
effect = "remote_mutation"
schema = { type = "object" }

[tools.send_mail]
command = ["cat"]
description = "Send a mail from the support desk."
effect = "remote_mutation"
schema = { type = "object", properties = { to = { type = "array", items = { type = "string" } }, body = {}, subject = {}, priority = { enum = ["low", "high"] } } }

[tools.delete_order]
command = ["cat"]
description = "Erase an order."
effect = "destructive"
schema = { type = "object" }

[[policy.rule]]
name = "large-refund"
tool = "refund"
when = "args.amount > 500"
outcome = "require_approval"
approvers = 2
reason = "A refund over $500 needs two people."

[[policy.rule]]
name = "no-zero"
tool = "refund"
when = "args.amount == 0"
outcome = "deny"
reason = "A refund of nothing is a mistake."

[[policy.cap]]
name = "daily-refunds"
tool = "refund"
sum = "args.amount"
max = 5000

[[policy.rule]]
name = "usual-payout"
tool = "send_payout"
outcome = "allow"
`;

const LOOKUP = `echo '{"item": "Oak armchair", "paid": 620, "state": "returned", "returned_on": "3 May"}'`;

export const call = (name, args, text = "") => ({
  content: text,
  tool_calls: [{ id: "c", type: "function", function: { name, arguments: JSON.stringify(args) } }],
});
export const say = (text) => ({ content: text });

/** A server on loopback that ends with the test. It gives its URL. */
export async function listen(test, answer) {
  const server = http.createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  test.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export class Project {
  /** The replies to each goal. */
  scripts = new Map();
  env = { PATH: process.env.PATH, USER: "operator" };
  children = [];

  static async create(test) {
    const project = new Project();
    project.folder = fs.mkdtempSync(path.join(os.tmpdir(), "console-"));
    test.after(async () => {
      await Promise.all(project.children.map((child) => project.stop(child, "SIGKILL")));
      fs.rmSync(project.folder, { recursive: true });
    });
    project.model = await listen(test, async (request, response) => {
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify(project.reply((await json(request)).messages)));
    });
    project.append("stepgate.toml", project.config("refunds") + TOOLS);
    project.append("lookup.sh", LOOKUP);
    return project;
  }

  config(name, more = "") {
    return `[agent]\nname = "${name}"\n${more}\n[limits]\napproval_ttl = "24h"\n[model]\nprovider = "openai"
name = "test-model"\nbase_url = "${this.model}/v1"\nstream = false\nprice = { input = 2.5, output = 10 }\n`;
  }

  reply(messages) {
    const turn = messages.filter((message) => message.role === "assistant").length;
    const message = this.scripts.get(messages.find((message) => message.role === "user").content)[turn];
    return {
      choices: [{ message: { role: "assistant", ...message }, finish_reason: message.tool_calls ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: 640 + 180 * turn, completion_tokens: 48 },
    };
  }

  append(file, text) {
    fs.appendFileSync(path.join(this.folder, file), text, { mode: 0o600 });
  }

  edit(from, to) {
    const file = path.join(this.folder, "stepgate.toml");
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(from, to));
  }

  payments() {
    const ledger = path.join(this.folder, "ledger");
    return fs.existsSync(ledger) ? fs.readFileSync(ledger, "utf8").trim().split("\n").map((line) => JSON.parse(line)) : [];
  }

  /** What a command prints, also if it leaves a run waiting or failed. */
  async run(...args) {
    const options = { cwd: this.folder, env: this.env };
    const done = await promisify(execFile)(process.env.STEPGATE, ["--json", ...args], options).catch((error) => error);
    if (!done.stdout) throw new Error(done.stderr);
    return JSON.parse(done.stdout);
  }

  /** Drives a run as far as it goes. */
  start(id, goal, replies, ...flags) {
    this.scripts.set(goal, replies);
    return this.run("run", "--id", id, ...flags, goal);
  }

  /** Adds an operator, and gives their token. */
  async admit(name, role) {
    const { token, config } = await this.run("token", name, "--role", role);
    this.append("stepgate.toml", config);
    return token;
  }

  spawn(...args) {
    const child = spawn(process.env.STEPGATE, ["--json", ...args], { cwd: this.folder, env: this.env });
    child.log = "";
    child.stderr.on("data", (text) => (child.log += text));
    this.children.push(child);
    return child;
  }

  async serve(port = "0") {
    const child = this.spawn("serve", "--listen", port);
    const [line] = await Promise.race([once(child.stdout, "data"), once(child, "close")]);
    if (child.exitCode !== null) throw new Error(child.log);
    return { child, ...JSON.parse(line) };
  }

  async stop(child, signal = "SIGTERM") {
    if (child.exitCode === null && child.signalCode === null) {
      child.kill(signal);
      await once(child, "exit");
    }
    return child.exitCode;
  }
}

/** A program that asks the server at `url` about its calls. Each that may run, it finishes at once. */
export function caller(url, token, conversation, user) {
  const post = async (route, body) => {
    const headers = { authorization: `Bearer ${token}` };
    const text = await (await fetch(`${url}api/v1/${route}`, { method: "POST", headers, body: JSON.stringify(body) })).text();
    return text && JSON.parse(text);
  };
  return {
    say: (text) => post("messages", { conversation, user, text }),
    async call(tool, args, more = {}) {
      const answer = await post("calls", { tool, args, conversation, user, ...more });
      if (answer.state === "go") await post(`calls/${answer.id}/finish`, { ticket: answer.ticket, outcome: "succeeded", result: "Done." });
      return answer;
    },
  };
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });

/** A new page on a new server, logged in by the printed link. */
export async function loggedIn(test, browser, project) {
  const [server, page] = [await project.serve(), await open(test, browser)];
  await page.goto(server.login);
  await page.getByText("Live", { exact: true }).waitFor();
  return { page, ...server };
}

export function launch() {
  // No name resolves, so the browser reaches nothing but the addresses that it is given.
  const args = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath: process.env.CHROMIUM, args });
}

/** A page whose `faults` gathers every script error, dialog and breach of the content policy. */
export async function open(test, browser, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1240, height: 800 }, ...options });
  test.after(() => context.close());
  context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 60_000));
  const page = await context.newPage();
  page.faults = [];
  page.on("pageerror", (error) => page.faults.push(error.message));
  page.on("dialog", (dialog) => page.faults.push(dialog.message()) && dialog.dismiss());
  page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && page.faults.push(line.text()));
  return page;
}

export async function logIn(page, url, token) {
  await page.goto(url);
  await page.getByLabel("Your token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Log out" }).waitFor();
}
