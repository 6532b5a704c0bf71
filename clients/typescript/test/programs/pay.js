// Makes one gated payment, never closes its gate, and prints what came of it.

import cluster from "node:cluster";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread, Worker } from "node:worker_threads";

import { Gate } from "stepgate-sdk";

const { gate: options, inside, untilSignal } = JSON.parse(process.argv[2]);

if (inside === "worker" && isMainThread) {
  new Worker(new URL(import.meta.url), { argv: process.argv.slice(2) });
} else if (inside === "cluster" && cluster.isPrimary) {
  cluster.fork();
} else {
  const refund = new Gate(options).tool({ name: "refund", key: ({ order }) => order }, async ({ order }) => {
    const interrupted = untilSignal && once(process, "SIGINT");
    const busy = setInterval(() => undefined, 1000);
    appendFileSync("ledger", `${order}\n`);
    await (interrupted || sleep(100));
    clearInterval(busy);
    return "Refunded.";
  });
  console.log(JSON.stringify(await refund({ order: "A17" }).catch((error) => error.name)));
  cluster.worker?.disconnect();
}
