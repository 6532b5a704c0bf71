import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Project } from "./support/project.js";

function blocks(page) {
  const text = readFileSync(new URL(page, import.meta.url), "utf8");
  return Array.from(text.matchAll(/```(?:ts|console|toml)\n([^]*?)```/g), (match) => match[1]);
}

const [example, waiting, approved, rule, allowed] = blocks("../../../docs/guides/typescript.md");

test("the guide runs as it is written", async (t) => {
  const project = new Project(t);
  mkdirSync(project.path("node_modules"));
  for (const [name, path] of [
    ["stepgate-sdk", ".."],
    ["zod", "../node_modules/zod"],
  ]) {
    symlinkSync(fileURLToPath(new URL(path, import.meta.url)), project.path(`node_modules/${name}`));
  }
  project.write("refund.mjs", example);
  const run = () => project.spawn(process.execPath, ["refund.mjs"]).ended;
  const shown = ({ stdout }) => `$ node refund.mjs\n${stdout}`;

  const first = await run();
  const [, id] = / approve (\S+)$/m.exec(first.stderr);
  assert.equal(shown(first), waiting.replace("…", id));
  await project.decide("approve", id);
  assert.equal(shown(await run()) + shown(await run()), approved);

  project.write("stepgate.toml", rule);
  project.write("refund.mjs", example.replace("A17", "B20"));
  assert.equal(shown(await run()), allowed);
});

test("the README shows the same example", () => {
  assert.equal(blocks("../README.md")[0], example);
});
