/** Where requests go, and the server at a URL. */

import type { RequestOptions } from "node:http";
import { urlToHttpOptions } from "node:url";

/** A server of the calls API. */
export interface Endpoint {
  /** What errors call it. */
  readonly name: string;
  readonly isSecure: boolean;
  /** The command line that reaches its database, if we know one. */
  readonly command?: string | undefined;
  /** How to reach it now. */
  locate(): Promise<Address>;
  close(): Promise<void>;
}

export interface Address {
  options: RequestOptions;
  /** The path that the API's own paths are appended to. */
  root: string;
  headers?: Record<string, string>;
  /** Hears that nothing listens at this address. */
  onMissing?(): void;
}

export const API_ROOT = "/api/v1/";

/** A `stepgate serve` that somebody else runs. The token stays in this closure, out of reach of `inspect`. */
export function remoteEndpoint(location: string | URL, token: string | undefined): Endpoint {
  const url = URL.canParse(String(location)) ? new URL(location) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new TypeError("The gate's `url` must begin with http:// or https://.");
  }
  if (url.username || url.password || url.search) {
    throw new TypeError("The gate's `url` may have no user, password or query. Give the token as `token`.");
  }
  const bearer = token?.trim() ?? "";
  if (!/^[!-~]+$/.test(bearer)) {
    throw new TypeError("A gate with a `url` needs a `token`. Make one with `stepgate token NAME --role caller`.");
  }
  const { protocol, hostname, port } = urlToHttpOptions(url);
  const prefix = url.pathname.replace(/\/+$/, "");
  const address = {
    options: { protocol, hostname, port },
    root: prefix + API_ROOT,
    headers: { authorization: `Bearer ${bearer}` },
  };
  return {
    name: `The gate at ${url.origin}${prefix}`,
    isSecure: protocol === "https:",
    locate: () => Promise.resolve(address),
    close: () => Promise.resolve(),
  };
}
