import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Project } from "./support/project.js";

const firstExample = (page) => /```ts\n([^]*?)```/.exec(readFileSync(new URL(page, import.meta.url), "utf8"))[1];

test("the guide's first example waits for approval, and then refunds once", async (t) => {
  const project = new Project(t);
  mkdirSync(project.path("node_modules"));
  for (const [name, path] of [
    ["stepgate-sdk", ".."],
    ["zod", "../node_modules/zod"],
  ]) {
    symlinkSync(fileURLToPath(new URL(path, import.meta.url)), project.path(`node_modules/${name}`));
  }
  project.write("refund.mjs", firstExample("../../../docs/typescript.md"));
  const run = () => project.spawn(process.execPath, ["refund.mjs"]).ended;

  const { stdout, stderr } = await run();
  const [, id] = / approve (\S+)$/m.exec(stderr);
  assert.equal(stdout, `Waiting for approval: ${id}\n`);
  await project.decide("approve", id);
  assert.equal((await run()).stdout, "Paying 40 for A17\nRefunded A17.\n");
  assert.equal((await run()).stdout, "Refunded A17.\n");
});

test("the README shows the same example", () => {
  assert.equal(firstExample("../README.md"), firstExample("../../../docs/typescript.md"));
});
