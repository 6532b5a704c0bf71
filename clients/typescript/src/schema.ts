/** Reads a tool's schema, whichever library wrote it. */

import { invalidArguments } from "./errors.js";

/** A JSON Schema, as a literal or as another library's interface. */
export type JsonSchema = (Readonly<Record<string, unknown>> | object) & { readonly "~standard"?: never };

/** The part of a [Standard Schema](https://standardschema.dev) with JSON Schema support that the gate uses. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly validate: (value: unknown) => Validation<Output> | Promise<Validation<Output>>;
    readonly jsonSchema: { readonly input: (options: { readonly target: "draft-2020-12" }) => object };
  };
}

type Validation<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** @internal */
export interface Parser {
  /** What the gate validates arguments against. */
  jsonSchema: object | undefined;
  /** Turns arguments into what the tool takes, or throws `Refused`. */
  parse(args: unknown, callId?: string): Promise<unknown>;
}

/** @internal */
export function parserFor(tool: string, schema: JsonSchema | StandardSchema | undefined): Parser {
  const standard = schema?.["~standard"];
  if (standard === undefined) return { jsonSchema: schema, parse: (args) => Promise.resolve(args) };
  if (!(standard as Partial<typeof standard>).jsonSchema) {
    throw new TypeError(
      `The schema of ${tool} cannot give a JSON Schema. Use one that can, such as zod 4, or a JSON Schema.`,
    );
  }
  return {
    jsonSchema: standard.jsonSchema.input({ target: "draft-2020-12" }),
    async parse(args, callId) {
      const validation = await standard.validate(args);
      if (validation.issues) throw invalidArguments(validation.issues.map(describe).join("; "), callId);
      return validation.value;
    },
  };
}

function describe({ message, path = [] }: Issue): string {
  const names = path.map((step) => String(typeof step === "object" ? step.key : step));
  return names.length > 0 ? `${names.join(".")}: ${message}` : message;
}
