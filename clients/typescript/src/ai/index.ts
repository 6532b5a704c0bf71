/** Puts the tools of a Vercel AI SDK agent behind the gate. */

export { currentCall } from "./execute.js";
export { gateTools, type GatedTools, type GateToolsOptions } from "./gate-tools.js";
export { pendingCalls, resume } from "./pause.js";
