// A reverse proxy in front of a test's own server, which can lose, refuse or hold what passes.

import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";

/** Serves `target` under the path `/gate`. `fault` may give a status, `"lose"`, or a function to call before answering. */
export async function relay(t, target, { fault = () => undefined, tls } = {}) {
  const seen = [];
  const handle = async (request, response) => {
    const body = await text(request);
    const entry = {
      path: request.url.replace("/gate/api/v1/", ""),
      headers: request.headers,
      body: body && JSON.parse(body),
    };
    seen.push(entry);
    const action = fault(entry);
    if (typeof action === "number") return response.writeHead(action, { location: "/gate/elsewhere" }).end();
    const headers = { ...request.headers, host: new URL(target).host };
    const upstream = http.request(
      `${target}/api/v1/${entry.path}`,
      { method: request.method, headers },
      async (answer) => {
        const answered = await text(answer).catch(() => "");
        if (action === "lose") return response.destroy();
        action?.();
        response.writeHead(answer.statusCode).end(answered);
      },
    );
    upstream.on("error", () => response.destroy()).end(body);
  };
  const server = tls ? https.createServer(tls, handle) : http.createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}/gate/`, seen };
}
