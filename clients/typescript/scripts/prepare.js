// Fills `dist` for a package: compiles the sources, and adds the binary and the licences.

import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const home = fileURLToPath(new URL("..", import.meta.url));
const repository = join(home, "../..");
const dist = join(home, "dist");

/** Builds the binary, and gives the path that cargo reports, which follows cargo's own settings. */
function build() {
  const command = ["build", "--release", "--locked", "-p", "stepgate", "--message-format=json-render-diagnostics"];
  const options = { cwd: repository, encoding: "utf8", maxBuffer: Infinity, stdio: ["ignore", "pipe", "inherit"] };
  let output;
  try {
    output = execFileSync("cargo", command, options);
  } catch (cause) {
    throw new Error("cargo could not build stepgate. Install Rust, or set STEPGATE_BIN to a built binary.", { cause });
  }
  const messages = output
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return messages.findLast((message) => message.executable && message.target.name === "stepgate").executable;
}

// npm runs this in the package's folder, so a relative path is taken from where the user ran npm.
const { STEPGATE_BIN, INIT_CWD = "." } = process.env;
const binary = STEPGATE_BIN ? resolve(INIT_CWD, STEPGATE_BIN) : build();

rmSync(dist, { recursive: true, force: true });
// Stdout is left to `npm pack`, which prints the package's name there.
const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
execFileSync(process.execPath, [tsc], { cwd: home, stdio: ["ignore", process.stderr, "inherit"] });

const { PACKAGED_BINARY } = await import("../dist/binary.js");
mkdirSync(dirname(PACKAGED_BINARY), { recursive: true });
copyFileSync(binary, PACKAGED_BINARY);
for (const program of [PACKAGED_BINARY, join(dist, "cli.js")]) chmodSync(program, 0o755);
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(join(repository, licence), join(dist, licence));
