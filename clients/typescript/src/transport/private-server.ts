/** Runs a `stepgate serve --private` that ends with this program. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";

import { findBinary } from "../binary.js";
import { GateUnavailable } from "../errors.js";
import { type Address, API_ROOT, type Endpoint } from "./endpoint.js";

const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 5_000;

/** The line that the server prints once it listens. */
interface Hello {
  socket: string;
  command: string;
}

interface Server {
  child: ChildProcessWithoutNullStreams;
  hello: Promise<Hello>;
  ended: Promise<unknown>;
}

/** A server that is started again whenever it is needed and has died. It keeps nothing in memory, so nothing is lost. */
export class PrivateServer implements Endpoint {
  readonly name = "The private gate";
  readonly isSecure = false;
  command: string | undefined;

  // A later server must find the same config and database as the first.
  readonly #cwd = process.cwd();
  readonly #env = { ...process.env };
  readonly #args: string[];
  readonly #log: (line: string) => void;
  #server: Server | undefined;
  #isClosed = false;

  constructor(config: string | undefined, db: string | undefined, log: (line: string) => void) {
    this.#args = [
      ...(config === undefined ? [] : ["--config", config]),
      ...(db === undefined ? [] : ["--db", db]),
      ...["serve", "--private"],
    ];
    this.#log = log;
    // If this fails, the first call starts it again and reports why.
    this.locate().catch(() => undefined);
  }

  async locate(): Promise<Address> {
    if (this.#isClosed) throw new GateUnavailable("The gate has been closed.");
    const server = (this.#server ??= this.#start());
    const { socket, command } = await server.hello;
    this.command = command;
    return {
      options: { socketPath: socket },
      root: API_ROOT,
      onMissing: () => {
        this.#retire(server);
      },
    };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const server = this.#server;
    if (!server) return;
    this.#retire(server);
    // The timer also keeps the program alive until the server has gone.
    const timer = setTimeout(() => server.child.kill("SIGKILL"), STOP_TIMEOUT_MS);
    await server.ended;
    clearTimeout(timer);
  }

  #retire(server: Server): void {
    if (this.#server === server) this.#server = undefined;
    server.child.stdin.destroy();
  }

  #start(): Server {
    // In a session of its own it misses Ctrl-C, so a program that handles the signal can still report its results.
    const child = spawn(findBinary(this.#env, this.#cwd), this.#args, {
      cwd: this.#cwd,
      env: this.#env,
      detached: true,
    });
    const ended = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
    const server = { child, ended, hello: readHello(child, this.#log) };
    const retire = () => {
      this.#retire(server);
    };
    server.hello.then(() => ended).then(retire, retire);
    return server;
  }
}

/** Waits for the server to listen. From then on, it does not keep this program alive. */
async function readHello(child: ChildProcessWithoutNullStreams, log: (line: string) => void): Promise<Hello> {
  const early: string[] = [];
  let hear = (line: string): void => void early.push(line);
  let timer: NodeJS.Timeout | undefined;
  try {
    const line = await new Promise<string>((resolve, reject) => {
      child.on("error", reject).on("close", (code, signal) => {
        reject(new Error(early.join("\n") || `it ended with ${signal ?? `status ${String(code)}`}`));
      });
      createInterface(child.stdout).once("line", resolve);
      createInterface(child.stderr).on("line", (text) => {
        hear(text);
      });
      timer = setTimeout(reject, START_TIMEOUT_MS, new Error("it did not answer in time"));
    });
    const hello = JSON.parse(line) as Partial<Hello>;
    if (!hello.socket || !hello.command) throw new Error("it did not name its socket");
    hear = log;
    early.forEach(log);
    child.unref();
    for (const pipe of [child.stdin, child.stdout, child.stderr]) (pipe as Socket).unref();
    return { socket: hello.socket, command: hello.command };
  } catch (cause) {
    child.kill("SIGKILL");
    throw new GateUnavailable(`The private gate could not start: ${(cause as Error).message}`, { cause });
  } finally {
    clearTimeout(timer);
  }
}
