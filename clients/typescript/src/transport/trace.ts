/** Makes a call's spans part of the program's trace, if the program uses OpenTelemetry. */

let loading: Promise<typeof import("@opentelemetry/api") | undefined> | undefined;

/** The active span's `traceparent`, as the program's own propagator writes it. Baggage is not the gate's to see. */
export async function traceHeaders(): Promise<Record<string, string>> {
  const api = await (loading ??= import("@opentelemetry/api").catch(() => undefined));
  const carrier: Record<string, string> = {};
  api?.propagation.inject(api.context.active(), carrier);
  return carrier.traceparent ? { traceparent: carrier.traceparent } : {};
}
