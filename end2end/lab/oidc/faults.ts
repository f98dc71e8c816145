// Lets a test spoil the next ID token: `POST /lab/next-token` with the claims to change, where null removes one.
// The token is signed again with the real key, unless `forged` is among them.
import { generateKeyPairSync, type KeyObject, sign } from "node:crypto";
import { json } from "node:stream/consumers";
import type Provider from "oidc-provider";

type Claims = Record<string, unknown>;

function rewrite(token: string, changes: Claims, key: KeyObject): string {
  const [header, payload = ""] = token.split(".");
  const claims = Object.entries({ ...JSON.parse(Buffer.from(payload, "base64url").toString()), ...changes });
  const changed = JSON.stringify(Object.fromEntries(claims.filter(([, value]) => value !== null)));
  const signed = `${header}.${Buffer.from(changed).toString("base64url")}`;
  const signer = changes.forged ? generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey : key;
  return `${signed}.${sign("sha256", Buffer.from(signed), signer).toString("base64url")}`;
}

export function faults(key: KeyObject): Parameters<Provider["use"]>[0] {
  let changes: Claims | undefined;
  return async (ctx, next) => {
    if (ctx.method === "POST" && ctx.path === "/lab/next-token") {
      changes = (await json(ctx.req)) as Claims;
      ctx.status = 204;
      return;
    }
    await next();
    const reply = ctx.body as { id_token?: string } | undefined;
    if (changes && ctx.path === "/token" && reply?.id_token) {
      reply.id_token = rewrite(reply.id_token, changes, key);
      changes = undefined;
    }
  };
}
