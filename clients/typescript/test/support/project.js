// A temporary folder with a config, a database and a home of its own.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Gate } from "stepgate-sdk";

export const BINARY = process.env.STEPGATE_BIN;
if (!BINARY) throw new Error("Set STEPGATE_BIN to the binary to test.");
process.umask(0o077);

export const ALLOW = `[[policy.rule]]\nname = "refunds"\ntool = "refund"\noutcome = "allow"\n`;
export const SHORT_LEASE = `lease_ttl = "1s"\n`;
export const NO_REPEAT_WINDOW = `[proxy]\nrepeat_window = "0s"\n`;

export async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`This never came true: ${condition}`);
    await sleep(25);
  }
}

/** The error that a promise is rejected with. */
export function thrown(promise) {
  return promise.then(
    (value) => Promise.reject(new Error(`Nothing was thrown. It gave ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

export function deferred() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}

export class Project {
  folder = mkdtempSync(join(tmpdir(), "sg-"));
  notices = [];
  #cleanups = [];

  constructor(t, config) {
    mkdirSync(this.path("tmp"));
    if (config !== undefined) this.write("stepgate.toml", config);
    // The wrapper notes the id of each server, so that a test can kill that very process.
    const wrapper = `#!/bin/sh\necho $$ >> "$HOME/pids"\nexec "$REAL_BIN" "$@"\n`;
    writeFileSync(this.path("stepgate"), wrapper, { mode: 0o700 });
    this.env = {
      PATH: process.env.PATH,
      HOME: this.folder,
      XDG_CONFIG_HOME: this.path("config"),
      TMPDIR: this.path("tmp"),
      STEPGATE_BIN: this.path("stepgate"),
      REAL_BIN: BINARY,
    };
    t.after(async () => {
      for (const cleanup of this.#cleanups.reverse()) await cleanup();
      rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  path(name) {
    return join(this.folder, name);
  }

  write(name, text) {
    writeFileSync(this.path(name), text);
  }

  lines(name) {
    return existsSync(this.path(name)) ? readFileSync(this.path(name), "utf8").trim().split("\n") : [];
  }

  /** A gate that is made in this folder. The process then leaves the folder, which the gate must remember. */
  gate(options = {}, env = {}) {
    const [outerEnv, outerFolder] = [process.env, process.cwd()];
    process.env = { ...this.env, ...env };
    process.chdir(this.folder);
    try {
      const gate = new Gate({ onNotice: (text) => this.notices.push(text), ...options });
      this.#cleanups.push(() => gate.close());
      return gate;
    } finally {
      process.env = outerEnv;
      process.chdir(outerFolder);
    }
  }

  killPrivateServer() {
    process.kill(Number(this.lines("pids").at(-1)), "SIGKILL");
  }

  async cli(...args) {
    const { stdout } = await promisify(execFile)(BINARY, ["--json", ...args], { cwd: this.folder, env: this.env });
    return JSON.parse(stdout);
  }

  async approvals() {
    const listed = await this.cli("approvals");
    return listed.approvals ?? listed;
  }

  /** Runs `approve`, `reject` or `resolve` on the call's waiting request. */
  async decide(verb, id, ...flags) {
    const { hash } = (await this.approvals()).find((approval) => JSON.stringify(approval).includes(id));
    await this.cli(verb, id, "--hash", hash, ...flags);
  }

  spawn(command, args, options = {}) {
    const child = spawn(command, args, { cwd: this.folder, env: this.env, ...options });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (output[name] += chunk));
    const ended = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
    this.#cleanups.push(() => (child.kill("SIGKILL"), ended));
    return { child, ended };
  }

  /** Starts a file of `programs` in a new process. */
  start(program, settings = {}, options = {}) {
    const path = fileURLToPath(new URL(`../programs/${program}.js`, import.meta.url));
    return this.spawn(process.execPath, [path, JSON.stringify(settings)], options);
  }

  /** Runs a program, which must end by itself, and gives the JSON that it printed. */
  async run(program, settings) {
    const { code, stdout, stderr } = await this.start(program, settings).ended;
    if (code !== 0) throw new Error(`${program} ended with ${code}: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** Starts a shared server, and gives its address and a caller's token. */
  async serve() {
    const { config, token } = await this.cli("token", "bot", "--role", "caller");
    this.write("stepgate.toml", this.lines("stepgate.toml").join("\n") + config);
    const { child } = this.spawn(BINARY, ["serve", "--listen", "0"]);
    for await (const line of createInterface(child.stderr)) {
      const url = /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0];
      if (url) return (child.stderr.resume(), { url, token });
    }
    throw new Error("The server did not start.");
  }
}

/** A gated `refund` that notes the arguments of each run. */
export function refundTool(gate, options = {}, body = () => "Refunded.") {
  const runs = [];
  const refund = gate.tool({ name: "refund", key: ({ order }) => order, ...options }, (args, call) => {
    runs.push(args);
    return body(args, call);
  });
  return { refund, runs };
}
