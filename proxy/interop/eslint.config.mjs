import { createRequire } from "node:module";

const js = createRequire(`${process.env.NODE_MODULES}/`)("@eslint/js");

export default [
  js.configs.recommended,
  { languageOptions: { globals: { console: "readonly", process: "readonly", URL: "readonly" } } },
];
