#!/usr/bin/env node
/** The package's `stepgate` command, which hands everything to the binary. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";

import { findBinary } from "./binary.js";

/** Holds the parent's process id, by which this script notices that it has started itself. */
const LAUNCHER = "STEPGATE_NPM_LAUNCHER";

try {
  if (process.env[LAUNCHER] === String(process.ppid)) {
    throw new Error("STEPGATE_BIN names the npm package's launcher. Unset it, or set it to the binary itself.");
  }
  const child = spawn(findBinary(process.env, process.cwd()), process.argv.slice(2), {
    env: { ...process.env, [LAUNCHER]: String(process.pid) },
    stdio: "inherit",
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      // A terminal has sent Ctrl-C to the child already, and a second one would mean "stop at once".
      if (signal !== "SIGINT" || !isatty(0)) child.kill(signal);
    });
  }
  const [code, signal] = (await once(child, "exit")) as [number, null] | [null, NodeJS.Signals];
  process.exitCode = signal === null ? code : 128 + constants.signals[signal];
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 2;
}
