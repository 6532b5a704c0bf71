/** Finds the `stepgate` binary. */

import { existsSync, readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { GateUnavailable } from "./errors.js";

const PLATFORM = `${process.platform}-${process.arch}`;
const BINARIES = join(dirname(fileURLToPath(import.meta.url)), "native");

/** Where a package that was made for this system has its binary. */
export const PACKAGED_BINARY = join(BINARIES, PLATFORM, "stepgate");

/** The binary that `STEPGATE_BIN` names, or else the packaged one. */
export function findBinary(env: NodeJS.ProcessEnv, cwd: string): string {
  const named = env.STEPGATE_BIN;
  if (named) return named.includes("/") ? resolve(cwd, named) : named;
  if (existsSync(PACKAGED_BINARY)) return PACKAGED_BINARY;

  const others = existsSync(BINARIES) ? readdirSync(BINARIES) : [];
  const problem =
    others.length > 0
      ? `This stepgate-sdk package holds a binary for ${others.join(" and ")}, and this system is ${PLATFORM}.`
      : "This stepgate-sdk package holds no stepgate binary.";
  throw new GateUnavailable(`${problem} Install a package made for this system, or set STEPGATE_BIN to a binary.`);
}
