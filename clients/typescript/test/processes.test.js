import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { ALLOW, BINARY, Project, refundTool, SHORT_LEASE, until } from "./support/project.js";

describe("the private server", { concurrency: 3 }, () => {
  test("processes, a worker thread and a cluster child race for one key, pay once, and end unclosed", async (t) => {
    const project = new Project(t, ALLOW);
    const results = await Promise.all(
      [{}, {}, { inside: "worker" }, { inside: "cluster" }].map((how) => project.run("pay", how)),
    );
    assert.deepEqual(results, Array(4).fill("Refunded."));
    assert.deepEqual(project.lines("ledger"), ["A17"]);
    await until(() => readdirSync(project.path("tmp")).length === 0);
  });

  test("kill -9 of the program ends its server, removes its socket, and leaves the outcome unknown", async (t) => {
    const project = new Project(t, SHORT_LEASE + ALLOW);
    const { child } = project.start("pay", { untilSignal: true });
    await until(() => project.lines("ledger").length === 1);
    assert.equal(readdirSync(project.path("tmp")).length, 1);
    child.kill("SIGKILL");
    await until(() => readdirSync(project.path("tmp")).length === 0);
    await until(async () =>
      /^(Z|$)/.test((await project.spawn("ps", ["-o", "stat=", "-p", project.lines("pids")[0]]).ended).stdout),
    );
    assert.equal(await project.run("pay"), "UnknownOutcome");
    assert.deepEqual(project.lines("ledger"), ["A17"]);
  });

  test("Ctrl-C reaches the program and not its server", async (t) => {
    const project = new Project(t, ALLOW);
    const { child, ended } = project.start("pay", { untilSignal: true }, { detached: true });
    await until(() => project.lines("ledger").length === 1);
    process.kill(-child.pid, "SIGINT");
    assert.equal((await ended).stdout, '"Refunded."\n');
    assert.equal(project.lines("pids").length, 1);
  });

  test("a bad config rejects calls with the server's message, until it is mended", async (t) => {
    const project = new Project(t);
    project.write("other.toml", "leese = 1");
    const { refund } = refundTool(project.gate({ config: "other.toml", db: "other.db" }));
    await sleep(200);
    await assert.rejects(refund({ order: "A17" }), {
      name: "GateUnavailable",
      message: /other\.toml.*unknown key `leese`/,
    });
    project.write("other.toml", ALLOW);
    assert.equal(await refund({ order: "A17" }), "Refunded.");
    assert.ok(readdirSync(project.folder).includes("other.db"));
  });

  test("a server whose socket was cleaned away is replaced", async (t) => {
    const project = new Project(t, ALLOW);
    const { refund } = refundTool(project.gate());
    await refund({ order: "A" });
    for (const folder of readdirSync(project.path("tmp"))) rmSync(project.path(`tmp/${folder}`), { recursive: true });
    assert.deepEqual(await Promise.all([refund({ order: "B" }), refund({ order: "C" })]), ["Refunded.", "Refunded."]);
  });

  test("a binary that is not there is named", async (t) => {
    const project = new Project(t);
    const { refund } = refundTool(project.gate({}, { STEPGATE_BIN: "./missing" }));
    await assert.rejects(refund({ order: "A17" }), { name: "GateUnavailable", message: /missing ENOENT/ });
  });

  test("the command runs the binary, and says so if the package's is for another system", async (t) => {
    const project = new Project(t);
    cpSync(new URL("../dist", import.meta.url), project.path("dist"), {
      recursive: true,
      filter: (path) => !path.endsWith("native"),
    });
    project.write("package.json", '{"type": "module"}');
    const command = (STEPGATE_BIN, arg) =>
      project.spawn(process.execPath, ["dist/cli.js", arg], { env: { ...project.env, STEPGATE_BIN } }).ended;
    assert.match((await command(BINARY, "--version")).stdout, /^stepgate \d/);
    assert.equal((await command(BINARY, "--no-such-flag")).code, 2);
    assert.match((await command("", "--version")).stderr, /holds no stepgate binary/);
    mkdirSync(project.path("dist/native/aix-ppc64"), { recursive: true });
    assert.match((await command("", "--version")).stderr, /holds a binary for aix-ppc64, and this system is/);
  });
});
