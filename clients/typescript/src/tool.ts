/** Turns a function into one whose calls pass through the gate. */

import { types } from "node:util";

import type { CallOptions, Calls, Started } from "./calls.js";
import { NothingHappened } from "./errors.js";
import type { Functions } from "./functions.js";
import { exactCopy } from "./json.js";
import type { Effect, Scope } from "./protocol.js";
import { type JsonSchema, parserFor, type StandardSchema } from "./schema.js";

/** The errors that mean that a tool surely did nothing: a list of classes, or a test. */
export type Failures = readonly (abstract new (...args: never[]) => unknown)[] | ((error: unknown) => boolean);

/** What the gate is told about a tool. The tool's entry in the config wins over this. */
export interface ToolOptions<Args> {
  /** What the tool can do. The default is `remote_mutation`, which needs a person unless a rule allows it. */
  effect?: Effect | undefined;
  /** Names the one effect that a call has, such as by an order number. The tool runs once for each key, for ever. */
  key?: ((args: Args) => string | number | bigint) | undefined;
  /** The fields of the arguments and the result that are masked wherever they are shown. */
  secret?: readonly string[] | undefined;
  /** False if no outsider can write what the tool returns. */
  untrusted?: boolean | undefined;
  /** The arguments that say where a call goes, or to whom. False if the tool sends nothing anywhere. */
  destinations?: readonly string[] | false | undefined;
  /** The fields of an untrusted result that no outsider can write. */
  trustedFields?: readonly string[] | undefined;
  /** The fields of the result whose values should not leave unasked. */
  privateFields?: readonly string[] | undefined;
  /** The errors after which the call may be made again. Any other error of a mutation is an unknown outcome. */
  failures?: Failures | undefined;
}

export interface ToolDefinition<Args, Schema> extends ToolOptions<Args> {
  /** The name that rules and the record know the tool by. */
  name: string;
  /** What the tool is for. An approver is shown this. */
  description?: string | undefined;
  /** The schema of the arguments. */
  schema?: Schema;
}

/** The call that a tool is running. */
export interface ToolCall {
  readonly id: string;
  /** A key to pass on to a service that can ignore repeats. */
  readonly idempotencyKey: string;
  /** Whether an approver has changed the arguments. */
  readonly edited: boolean;
  /** The signal that the caller gave, if any. */
  readonly signal: AbortSignal | undefined;
}

/** With `& object`, a gated function also fits where a framework passes options of its own, as to `execute`. */
type Options = CallOptions & object;

/** A gated tool. It gives a new result, or the JSON form of the one on record. */
export type GatedFunction<Args, Result> = (
  ...call: unknown extends Args ? [args?: Args, options?: Options] : [args: Args, options?: Options]
) => Promise<Awaited<Result>>;

/** @internal */
export function gateFunction(
  calls: Calls,
  functions: Functions,
  currentScope: () => Scope | undefined,
  definition: ToolDefinition<unknown, JsonSchema | StandardSchema>,
  run: (args: unknown, call: ToolCall) => unknown,
): GatedFunction<unknown, unknown> {
  const { name, description, schema, ...toolOptions } = definition;
  if (!name) throw new TypeError("A tool needs a `name`.");
  checkOptions(name, toolOptions);
  if (types.isGeneratorFunction(run)) {
    throw new TypeError(
      `${name} is a generator, so its work would begin after its call had ended. Use an async function.`,
    );
  }
  const parser = parserFor(name, schema);
  const declaration = { tool: name, description, ...declaredOptions(toolOptions), schema: parser.jsonSchema };

  async function prepare(given: unknown) {
    const args = exactCopy(given, "args");
    const own = await parser.parse(structuredClone(args));
    return { args, own, key: businessKey(name, definition, own) };
  }

  async function runToEnd(input: unknown, call: ToolCall): Promise<unknown> {
    const result = await run(input, call);
    if (types.isGeneratorObject(result)) throw new TypeError(`${name} returned a generator, which has not run.`);
    return result;
  }

  const gated: GatedFunction<unknown, unknown> = async (given = {}, options = {}) => {
    if (typeof options !== "object") throw new TypeError(`${name} takes all its arguments in one object.`);
    const { args, own, key } = await prepare(given);
    const covering = functions.takeCover(name, key);
    if (covering) return runToEnd(own, covering);

    const call = await calls.begin({ ...declaration, ...currentScope(), args, key }, options);
    if (call.state === "done") return call.result;

    const input = await inputToRun(call, own, (edit) => parser.parse(edit, call.id), options.signal);
    let result: unknown;
    try {
      result = await call.inside(() => runToEnd(input, describeCall(call, options.signal)));
    } catch (error) {
      throw await reportThrow(call, error, definition.failures);
    }
    await call.succeeded(result);
    return result;
  };
  const keyOf = async (args: unknown) => (await prepare(args).catch(() => undefined))?.key;
  functions.add(gated, { name, options: toolOptions, keyOf });
  return gated;
}

const OPTIONS: readonly string[] = [
  "effect",
  "key",
  "secret",
  "untrusted",
  "destinations",
  "trustedFields",
  "privateFields",
  "failures",
] satisfies (keyof ToolOptions<unknown>)[];

/** @internal What the gate is sent of a tool's options. One that is not set comes from `inherited`. */
export function declaredOptions(own: ToolOptions<never>, inherited: ToolOptions<never> = {}) {
  return {
    effect: own.effect ?? inherited.effect,
    secret: own.secret ?? inherited.secret,
    untrusted: own.untrusted ?? inherited.untrusted,
    destinations: own.destinations ?? inherited.destinations,
    trusted_fields: own.trustedFields ?? inherited.trustedFields,
    private_fields: own.privateFields ?? inherited.privateFields,
  };
}

/** @internal Catches a mistake now. A misspelt `key` would otherwise go unseen until a second payment. */
export function checkOptions(tool: string, options: object): void {
  const stray = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (stray !== undefined) throw new TypeError(`The tool ${tool} has no option \`${stray}\`.`);
}

/** @internal The key that the tool gives a call, if the tool has keys. */
export function businessKey<Args>(tool: string, options: ToolOptions<Args>, args: Args): string | undefined {
  if (!options.key) return undefined;
  const key: unknown = options.key(args);
  if (typeof key === "string" && key !== "") return exactCopy(key, `The key of ${tool}`);
  if (typeof key === "bigint" || Number.isSafeInteger(key)) return String(key);
  const found = key === null || key === undefined || key === "" ? "missing" : "neither a string nor an exact integer";
  throw new TypeError(
    `The key of ${tool} is ${found}, so the call was not made. Its \`key\` must name each call's effect.`,
  );
}

/** @internal The caller's own input, or an approver's edit. If the tool must not start after all, the gate is told. */
export async function inputToRun(
  call: Started,
  own: unknown,
  parse: (edit: unknown) => Promise<unknown>,
  signal: AbortSignal | undefined,
): Promise<unknown> {
  try {
    const input = call.edited ? await parse(call.args) : own;
    signal?.throwIfAborted();
    return input;
  } catch (error) {
    await call.failed(error);
    throw error;
  }
}

/** @internal */
export function describeCall({ id, idempotency_key, edited }: Started, signal: AbortSignal | undefined): ToolCall {
  return { id, idempotencyKey: idempotency_key, edited, signal };
}

/** When each `NothingHappened` was last reported. */
const reportedAt = new WeakMap<NothingHappened, number>();

/** @internal Reports what a tool threw, and gives the error that its caller should get. */
export async function reportThrow(call: Started, error: unknown, failures: Failures = []): Promise<unknown> {
  // An error that was reported while this call ran came from a call inside it, and says nothing of this tool's work.
  const isOwn = error instanceof NothingHappened && (reportedAt.get(error) ?? -Infinity) < call.startedAt;
  if (error instanceof NothingHappened) reportedAt.set(error, performance.now());
  if (!isOwn && !isFailure(error, failures)) return call.threw(error);
  await call.failed(error);
  return error;
}

function isFailure(error: unknown, failures: Failures): boolean {
  try {
    if (typeof failures !== "function") return failures.some((kind) => error instanceof kind);
    // Only `true` counts, or the promise of an async test would let every error be retried.
    return (failures(error) as unknown) === true;
  } catch {
    return false;
  }
}
