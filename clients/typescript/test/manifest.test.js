import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");

test("the repository's package.json, which an install from Git reads, describes this package", () => {
  const own = JSON.parse(read("../package.json"));
  const root = JSON.parse(read("../../../package.json").replaceAll("clients/typescript/", ""));
  const shared = [
    "name",
    "version",
    "engines",
    "exports",
    "bin",
    "scripts",
    "peerDependencies",
    "peerDependenciesMeta",
  ];
  for (const field of shared) assert.deepEqual(root[field], own[field], field);
  for (const [name, version] of Object.entries(root.devDependencies)) {
    assert.equal(version, own.devDependencies[name], name);
  }
  assert.deepEqual([root.dependencies, own.dependencies], [undefined, undefined]);
});
