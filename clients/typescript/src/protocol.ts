/** The bodies of the calls API, as they are sent. */

/** What a tool can do. */
export type Effect = "read_only" | "local_mutation" | "remote_mutation" | "destructive";

/** The fields that place a call in its conversation. */
export interface Scope {
  conversation?: string | undefined;
  user?: string | undefined;
  labels?: Readonly<Record<string, string>> | undefined;
  context?: unknown;
  task_tools?: readonly string[] | undefined;
}

/** A call, with its tool's declaration. */
export interface CallRequest extends Scope {
  tool: string;
  args: unknown;
  key?: string | undefined;
  effect?: Effect | undefined;
  description?: string | undefined;
  schema?: unknown;
  untrusted?: boolean | undefined;
  secret?: readonly string[] | undefined;
  destinations?: readonly string[] | false | undefined;
  trusted_fields?: readonly string[] | undefined;
  private_fields?: readonly string[] | undefined;
}

/** Leave to run a call once. */
export interface Go {
  state: "go";
  id: string;
  ticket: string;
  args: unknown;
  edited: boolean;
  idempotency_key: string;
  lease_seconds: number;
  message?: string;
}

/** Where a call stands, if it is not ours to run. */
export interface Status {
  state: "pending" | "approved" | "refused" | "in_progress" | "done" | "unknown";
  id: string | null;
  code?: string;
  reason?: string;
  message?: string;
  result?: unknown;
}

/** What came of running a tool. */
export interface Report {
  ticket: string;
  outcome: "succeeded" | "failed" | "unknown";
  result: unknown;
}

/** The path of a call, under the API's root. */
export function callPath(id: string): string {
  return `calls/${encodeURIComponent(id)}`;
}
