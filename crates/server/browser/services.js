// The services around a team's gate, each on loopback and gone when its test ends.

import { execFileSync, spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";

import Provider from "oidc-provider";

import { listen } from "./project.js";

export const SECRET = "the client's secret, which is long";

/** A user other than root, for a program that must not run as that. */
export function otherUser() {
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : { uid: process.getuid(), gid: process.getgid() };
}

export async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Runs a program until the test ends, and waits until it has printed `ready`. */
export async function service(test, [program, ...args], ready, options = {}) {
  const child = spawn(program, args, options);
  test.after(async () => child.exitCode === null && child.signalCode === null && child.kill("SIGINT") && once(child, "exit"));
  let log = "";
  await new Promise((resolve, reject) => {
    child.stderr.on("data", (text) => (log += text).includes(ready) && resolve());
    child.on("error", reject).on("exit", () => reject(new Error(log)));
  });
  return child;
}

const folders = [];
process.on("exit", () => folders.forEach((folder) => fs.rmSync(folder, { recursive: true, force: true })));

export function scratch() {
  folders.push(fs.mkdtempSync(path.join(os.tmpdir(), "service-")));
  return folders.at(-1);
}

/** Gives the URL of a new PostgreSQL. */
export async function postgres(test) {
  const [folder, port, user] = [scratch(), await freePort(), otherUser()];
  const [programs] = fs.globSync("/usr/lib/postgresql/*/bin");
  const program = (name) => (programs ? path.join(programs, name) : name);
  fs.chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  execFileSync(program("initdb"), ["-D", "data", "-U", "gate", "-A", "trust", "-E", "UTF8", "--no-sync"], options);
  await service(test, [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""], "ready to accept connections", options);
  return `postgres://gate@127.0.0.1:${port}/postgres?sslmode=disable`;
}

/** Serves TLS at `port` with the manual's `location`, and gives each request to the next of `ports`. */
export async function nginx(test, port, location, ports) {
  const folder = scratch();
  const certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem -out cert.pem";
  execFileSync("openssl", certificate.split(" "), { cwd: folder, stdio: "ignore" });
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path .;`);
  fs.writeFileSync(
    path.join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}
    http {
      access_log off; ${temporary.join(" ")}
      upstream stepgate { ${ports.map((one) => `server 127.0.0.1:${one};`).join(" ")} }
      server { listen 127.0.0.1:${port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; ${location} }
    }`,
  );
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  await service(test, ["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"], "getrlimit", { env });
}

/** Gives the issuer of an OpenID provider at which each of `people` is in their groups. */
export async function identityProvider(test, redirect, people) {
  let answer = null;
  const issuer = await listen(test, (request, response) => answer(request, response));
  const provider = new Provider(issuer, {
    clients: [{ client_id: "stepgate", client_secret: SECRET, redirect_uris: [redirect] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    cookies: { keys: ["a key for this test"] },
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@example.com`, email_verified: sub !== "unverified", groups: people[sub] }),
    }),
  });
  answer = provider.callback();
  return issuer;
}

/** The first block of this language in a page of the manual. */
export function fromManual(page, language) {
  const text = fs.readFileSync(new URL(`../../../docs/${page}`, import.meta.url), "utf8");
  return text.split(`\`\`\`${language}\n`)[1].split("```")[0];
}
