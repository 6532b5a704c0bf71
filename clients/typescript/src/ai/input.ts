/** Keeps track of the arguments that a model wrote, which the SDK hands on only after the schema has transformed them. */

import { asSchema, type FlexibleSchema, jsonSchema, type Schema, type ToolApprovalRequest } from "ai";

import { invalidArguments } from "../errors.js";
import { standIn } from "../json.js";
import { digest } from "./history.js";

export function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

/** The gate judges, and an approver edits, arguments as the JSON Schema describes them: before any transform. */
export class InputSchema {
  /** The tool's schema, made to remember what each of its outputs was made from. */
  readonly watched: Schema;
  readonly #schema: Schema;
  readonly #sources = new WeakMap<object, unknown>();

  constructor(schema: FlexibleSchema<unknown>) {
    this.#schema = asSchema(schema);
    this.watched = jsonSchema(() => this.#schema.jsonSchema, {
      validate: async (args) => {
        const source = structuredClone(args);
        const validation = await this.#validate(args);
        if (validation.success && isObject(validation.value)) this.#sources.set(validation.value, source);
        return validation;
      },
    });
  }

  /** The arguments that an input was made from. After a pause, the SDK has saved them in its approval request. */
  async sourceOf(input: unknown, request: ToolApprovalRequest | undefined): Promise<unknown> {
    const saved = request?.inputSchemaInput;
    if (saved === undefined) return isObject(input) && this.#sources.has(input) ? this.#sources.get(input) : input;
    // The saved arguments speak for the input only if they lead to it. They do not after `refineToolInput`.
    const validation = await this.#validate(structuredClone(saved));
    return validation.success && digest(standIn(validation.value)) === digest(standIn(input)) ? saved : input;
  }

  /** Turns an approver's edit into the tool's input, or throws `Refused`. */
  async parse(edit: unknown, callId: string): Promise<unknown> {
    const validation = await this.#validate(edit);
    if (validation.success) return validation.value;
    throw invalidArguments(validation.error.message, callId);
  }

  async #validate(value: unknown) {
    return (await this.#schema.validate?.(value)) ?? { success: true as const, value };
  }
}
