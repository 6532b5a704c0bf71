// Runs the TypeScript SDK's OAuth example, whose provider leaves refresh and revocation to the reader.
// This adds the two to it. The SDK's own routes serve them.
import { randomUUID } from "node:crypto";

const sdk = `${process.env.NODE_MODULES}/@modelcontextprotocol/sdk/dist/esm`;
const { DemoInMemoryAuthProvider } = await import(`${sdk}/examples/server/demoInMemoryOAuthProvider.js`);
const { InvalidGrantError } = await import(`${sdk}/server/auth/errors.js`);

const LIFE_SECONDS = 2;
const provider = DemoInMemoryAuthProvider.prototype;
const exchangeCode = provider.exchangeAuthorizationCode;
const grants = new Map();

// Each refresh token is good once.
function issue(tokens, grant) {
  const [access, refresh] = [randomUUID(), randomUUID()];
  tokens.set(access, { ...grant, token: access, expiresAt: Date.now() + (LIFE_SECONDS + 1) * 1000 });
  grants.set(refresh, grant);
  console.log(`issued ${access} ${refresh}`);
  return { access_token: access, refresh_token: refresh, token_type: "bearer", expires_in: LIFE_SECONDS };
}

provider.exchangeAuthorizationCode = async function (...args) {
  const { access_token } = await exchangeCode.apply(this, args);
  return issue(this.tokens, this.tokens.get(access_token));
};

provider.exchangeRefreshToken = async function (client, token, _scopes, resource) {
  const grant = grants.get(token);
  if (!grants.delete(token) || grant.clientId !== client.client_id || `${resource}` !== `${grant.resource}`) {
    throw new InvalidGrantError(`${token} is no good`);
  }
  return issue(this.tokens, grant);
};

provider.revokeToken = async function (_client, { token }) {
  grants.delete(token);
  this.tokens.delete(token);
};

await import(`${sdk}/examples/server/simpleStreamableHttp.js`);
